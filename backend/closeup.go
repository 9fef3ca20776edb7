package backend

import (
	"context"
	"math"
	"slices"

	"gqtui/internal/plan"
	"gqtui/quant"
)

// Magnify looks closely at one tensor under a plan, and reports a Closeup. Submitting one cancels the last.
type Magnify struct {
	Plan     plan.Plan
	Tensor   int
	Row, Col int // of a weight in the block to show
}

// A Closeup shows how a tensor is quantized. All but the block comes from evenly spaced rows.
type Closeup struct {
	Rows int // how many were looked at
	// Errors counts the errors in equal bins from -ErrorLimit to ErrorLimit. The outer bins take all beyond.
	Errors     []int
	ErrorLimit float32
	// Columns is the root mean square of each column's weights.
	Columns []float32

	// The block, whose Levels are nil for floats.
	quant.Group
	Original, Decoded []float32
}

func (Closeup) isReport() {}

const (
	closeupWeights = 1 << 21
	floatBlock     = 32 // floats have no blocks, so this many are shown
)

func (job Magnify) run(ctx context.Context, w *Worker, report func(Report)) error {
	if err := w.tunings.await(ctx, job.Plan); err != nil {
		return err
	}
	s := w.scratches.Get().(*scratch)
	defer w.scratches.Put(s)
	key := plannedKey(job.Plan, job.Tensor)
	key.Refinement = plan.Digest{} // refining rescales, so its values cannot be set against the stored ones
	e := w.encoding(key, 1)
	c := Closeup{Rows: min(max(closeupWeights/e.cols, 1), e.rows)}
	sample := e.sampled(c.Rows).tile(s, 0)
	if sample.err != nil {
		return sample.err
	}
	c.describe(sample)
	t := e.tile(s, job.Row/e.tileRows)
	if t.err != nil {
		return t.err
	}
	c.takeBlock(t, job.Row-t.firstRow, job.Col)
	report(c)
	return ctx.Err()
}

func (c *Closeup) describe(t tile) {
	errors, squares := make([]float32, len(t.original)), make([]float64, t.Cols)
	t.Decode(errors)
	for i, value := range t.original {
		errors[i] -= value
		squares[i%t.Cols] += float64(value) * float64(value)
	}
	c.ErrorLimit = reach(errors)
	counts := histogram(errors, c.ErrorLimit)
	c.Errors = counts[:]
	for _, sum := range squares {
		c.Columns = append(c.Columns, float32(math.Sqrt(sum/float64(t.Rows))))
	}
}

func (c *Closeup) takeBlock(t tile, row, col int) {
	encoded, decoded := t.Slice(row, row+1), make([]float32, t.Cols)
	encoded.Decode(decoded)
	c.First = col / floatBlock * floatBlock
	end := min(c.First+floatBlock, t.Cols)
	if !t.Scheme.IsFloat() {
		c.Group = encoded.GroupAt(col)
		end = c.First + len(c.Levels)
	}
	c.Original, c.Decoded = slices.Clone(t.original[row*t.Cols:][c.First:end]), decoded[c.First:end]
}
