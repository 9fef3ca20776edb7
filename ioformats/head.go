package ioformats

import (
	"slices"

	"gqtui/internal/arch"
)

// settleHead reads a tied config as transformers does. A stored head that differs from the
// embedding unties them, and one that is stored alone is the embedding.
func (c *Checkpoint) settleHead() {
	if !c.Config.TiedHead {
		return
	}
	find := func(role arch.Role) *Tensor {
		i := slices.IndexFunc(c.Tensors, func(t *Tensor) bool { return t.entry != nil && t.Role == role && !t.Bias && t.Weights != nil })
		if i < 0 {
			return nil
		}
		return c.Tensors[i]
	}
	switch head, embedding := find(arch.Head), find(arch.Embedding); {
	case head == nil:
	case embedding == nil:
		head.assign(c.Config.Entry(arch.Embedding))
	case differ(head, embedding):
		c.Config.TiedHead = false
		entry, _ := c.Config.Lookup(head.Name)
		head.assign(entry)
	}
}

// differ compares evenly spaced rows of two tensors of floats. Reading them whole would slow down
// opening, and training a head moves every row of it.
func differ(a, b *Tensor) bool {
	const samples = 16
	if a.IsQuantized() || b.IsQuantized() || !slices.Equal(a.Shape, b.Shape) || a.parts[0].data == nil {
		return false
	}
	x, y := make([]float32, a.Cols()), make([]float32, a.Cols())
	for i := range samples + 1 {
		row := i * (a.Rows() - 1) / samples
		a.Weights.Slice(row, row+1).Decode(x)
		b.Weights.Slice(row, row+1).Decode(y)
		if slices.Compare(x, y) != 0 {
			return true
		}
	}
	return false
}
