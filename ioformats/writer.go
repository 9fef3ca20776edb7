package ioformats

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"

	"gqtui/quant"
)

// A Writer takes an export's encoded rows in any order. Nothing appears at the
// export's path until Commit.
type Writer struct {
	checkpoint *Checkpoint
	layout     *layout
	staging    *staging
	rows       []atomic.Int64 // written so far, by tensor
}

// A Result lists what an export wrote.
type Result struct {
	Files []string
	Bytes int64
}

func (e Export) place() (*layout, destination, error) {
	if e.Path == "" {
		return nil, destination{}, errors.New("the export needs a path")
	}
	l, err := e.layOut()
	if err != nil {
		return nil, destination{}, err
	}
	d := destination{path: e.Path, isFolder: l.isFolder, force: e.Force, sources: &e.Checkpoint.sources}
	for _, file := range l.files {
		d.names = append(d.names, file.name)
	}
	return l, d, nil
}

// Check finds what would keep the export from its path, space apart, ahead of long work.
func (e Export) Check() error {
	_, d, err := e.place()
	if err != nil {
		return err
	}
	staged, err := stage(d, make([]int64, len(d.names)), 0)
	if err == nil {
		staged.abort()
	}
	return err
}

// Create checks the destination and its free space, and starts the files.
func (e Export) Create() (*Writer, error) {
	l, d, err := e.place()
	if err != nil {
		return nil, err
	}
	var sizes []int64
	for _, file := range l.files {
		sizes = append(sizes, file.size)
	}
	staged, err := stage(d, sizes, l.size()+l.finishedSize)
	if err != nil {
		return nil, err
	}
	w := &Writer{e.Checkpoint, l, staged, make([]atomic.Int64, len(l.tensors))}
	if err := w.writeFixed(); err != nil {
		w.Abort()
		return nil, err
	}
	return w, nil
}

func (w *Writer) writeFixed() error {
	for i, file := range w.layout.files {
		if err := w.staging.write(i, 0, bytes.Join(file.head, nil)); err != nil {
			return err
		}
		for _, o := range file.outputs {
			if err := w.staging.write(i, o.offset, o.data); err != nil {
				return err
			}
		}
	}
	return nil
}

// RowAlign returns the number of rows that a tensor's tiles must start and end
// on multiples of. It is 0 for a tensor that needs no rows: one that is left
// out, or that has no weights.
func (w *Writer) RowAlign(tensor int) int { return w.layout.tensors[tensor].align }

// WriteRows writes a tile of a tensor, encoded in the export's scheme for it.
// It may be called from many goroutines, and keeps no hold on the tile.
func (w *Writer) WriteRows(tensor, firstRow int, tile quant.Matrix) error {
	l := &w.layout.tensors[tensor]
	end := firstRow + tile.Rows
	if tile.Scheme != l.scheme || tile.Cols != l.cols || firstRow < 0 || end > l.rows || firstRow%l.align != 0 || end%l.align != 0 {
		return fmt.Errorf("rows %d to %d in %s do not belong to tensor %q", firstRow, end, tile.Scheme, w.checkpoint.Tensors[tensor].Name)
	}
	if l.transform != nil {
		tile = l.transform(tile, firstRow)
	}
	for _, o := range l.outputs {
		from, to := max(firstRow, o.rows.from), min(end, o.rows.to)
		if o.once {
			to = min(to, o.rows.from+1)
		}
		if from >= to {
			continue
		}
		data := o.pick(tile.Slice(from-firstRow, to-firstRow))
		if err := w.staging.write(o.file, o.offset+int64(from-o.rows.from)*int64(len(data)/(to-from)), data); err != nil {
			return err
		}
	}
	if w.rows[tensor].Add(int64(end-firstRow)) == int64(l.rows) {
		w.checkpoint.Tensors[tensor].Release(0, l.rows)
	}
	return nil
}

// Commit syncs the files and gives them their names. If it fails, it aborts.
func (w *Writer) Commit() (Result, error) {
	defer w.Abort()
	for i, l := range w.layout.tensors {
		if written := w.rows[i].Load(); written != int64(l.rows) {
			return Result{}, fmt.Errorf("tensor %q got %d of its %d rows", w.checkpoint.Tensors[i].Name, written, l.rows)
		}
	}
	if w.layout.finish != nil {
		if err := w.staging.rewrite(w.layout.finish); err != nil {
			return Result{}, err
		}
	}
	return w.staging.commit()
}

// Abort removes the unfinished files. After Commit it does nothing.
func (w *Writer) Abort() { w.staging.abort() }
