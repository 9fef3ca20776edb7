package checkpoint

import (
	"slices"

	"gqtui/internal/arch"
)

// SettleHead reads a tied config as transformers does. A stored head that differs from the
// embedding unties them, and one that is stored alone is the embedding.
func (c *Checkpoint) SettleHead() {
	if !c.Config.TiedHead {
		return
	}
	find := func(role arch.Role) *Tensor {
		i := slices.IndexFunc(c.Tensors, func(t *Tensor) bool { return t.Entry != nil && t.Role == role && !t.Bias && t.Weights != nil })
		if i < 0 {
			return nil
		}
		return c.Tensors[i]
	}
	switch head, embedding := find(arch.Head), find(arch.Embedding); {
	case head == nil:
	case embedding == nil:
		head.Assign(c.Config.Entry(arch.Embedding))
	case differ(head, embedding):
		c.Config.TiedHead = false
		entry, _ := c.Config.Lookup(head.Name)
		head.Assign(entry)
	}
}

// differ compares evenly spaced rows of two tensors of floats. Reading them whole would slow down
// opening, and training a head moves every row of it.
func differ(a, b *Tensor) bool {
	const samples = 16
	if a.IsQuantized() || b.IsQuantized() || !slices.Equal(a.Shape, b.Shape) || a.Parts[0].Data == nil {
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
