package export

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"

	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

// A Writer takes an export's encoded rows in any order. Nothing appears at the
// export's path until Commit.
type Writer struct {
	checkpoint *checkpoint.Checkpoint
	layout     *Layout
	staging    *staging
	rows       []atomic.Int64 // written so far, by tensor

	interleaving sync.RWMutex
}

// A Result lists what an export wrote.
type Result struct {
	Path  string // the folder, or the first file
	Files []string
	Bytes int64
}

// Check finds what would keep a layout from a destination, space apart.
func Check(l *Layout, d Destination) error {
	staged, err := stage(l.at(d), make([]int64, len(l.Files)), 0)
	if err == nil {
		staged.abort()
	}
	return err
}

// Create checks the destination and its free space, and starts the files.
func Create(c *checkpoint.Checkpoint, l *Layout, d Destination) (*Writer, error) {
	var sizes []int64
	for _, file := range l.Files {
		sizes = append(sizes, file.size)
	}
	staged, err := stage(l.at(d), sizes, l.Size()+l.FinishedSize)
	if err != nil {
		return nil, err
	}
	w := &Writer{checkpoint: c, layout: l, staging: staged, rows: make([]atomic.Int64, len(l.Tensors))}
	if err := w.writeFixed(); err != nil {
		w.Abort()
		return nil, err
	}
	return w, nil
}

func (l *Layout) at(d Destination) Destination {
	d.isFolder, d.names = l.IsFolder, nil
	for _, file := range l.Files {
		d.names = append(d.names, file.Name)
	}
	return d
}

func (w *Writer) writeFixed() error {
	for i, file := range w.layout.Files {
		if err := w.staging.write(i, 0, bytes.Join(file.head, nil)); err != nil {
			return err
		}
		for _, o := range file.outputs {
			if err := w.staging.write(i, o.Offset, o.Data); err != nil {
				return err
			}
		}
	}
	return nil
}

// RowAlign returns the number of rows that a tensor's tiles must start and end
// on multiples of. It is 0 for a tensor that needs no rows: one that is left
// out, or that has no weights.
func (w *Writer) RowAlign(tensor int) int { return w.layout.Tensors[tensor].Align }

// WriteRows writes a tile of a tensor, encoded in the export's scheme for it.
// It may be called from many goroutines, and keeps no hold on the tile.
func (w *Writer) WriteRows(tensor, firstRow int, tile quant.Matrix) error {
	l := &w.layout.Tensors[tensor]
	end := firstRow + tile.Rows
	if tile.Scheme != l.Scheme || tile.Cols != l.Cols || firstRow < 0 || end > l.Rows || firstRow%l.Align != 0 || end%l.Align != 0 {
		return fmt.Errorf("rows %d to %d in %s do not belong to tensor %q", firstRow, end, tile.Scheme, w.checkpoint.Tensors[tensor].Name)
	}
	if l.Transform != nil {
		tile = l.Transform(tile, firstRow)
	}
	for _, o := range l.outputs {
		if l.Placing != nil {
			if err := w.writePlaced(o, l.Placing, o.pick(tile), firstRow, tile.Rows, tile.Cols); err != nil {
				return err
			}
			continue
		}
		from, to := max(firstRow, o.rows.From), min(end, o.rows.To)
		if o.once {
			to = min(to, o.rows.From+1)
		}
		if from >= to {
			continue
		}
		data := o.pick(tile.Slice(from-firstRow, to-firstRow))
		if err := w.staging.write(o.file, o.Offset+int64(from-o.rows.From)*int64(len(data))/int64(to-from), data); err != nil {
			return err
		}
	}
	w.release(tensor, end-firstRow)
	return nil
}

// release lets go of the source's pages behind the rows that are written. Tiles come nearly in order.
func (w *Writer) release(tensor, rows int) {
	const stepWeights = 8 << 20
	l, done := &w.layout.Tensors[tensor], int(w.rows[tensor].Add(int64(rows)))
	if step := max(stepWeights/l.Cols, 1); done == l.Rows || done/step > (done-rows)/step {
		w.checkpoint.Tensors[tensor].Release(0, done)
	}
}

// Commit syncs the files and gives them their names. If it fails, it aborts.
func (w *Writer) Commit() (Result, error) {
	defer w.Abort()
	for i, l := range w.layout.Tensors {
		if written := w.rows[i].Load(); written != int64(l.Rows) {
			return Result{}, fmt.Errorf("tensor %q got %d of its %d rows", w.checkpoint.Tensors[i].Name, written, l.Rows)
		}
	}
	if w.layout.Finish != nil {
		if err := w.staging.rewrite(w.layout.Finish); err != nil {
			return Result{}, err
		}
	}
	return w.staging.commit()
}

// Abort removes the unfinished files. After Commit it does nothing.
func (w *Writer) Abort() { w.staging.abort() }
