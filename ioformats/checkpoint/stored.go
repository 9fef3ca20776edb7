package checkpoint

import (
	"cmp"
	"slices"
	"strings"
)

// AsStored returns the tensors of the files that this one is made from, or is part of.
func (t *Tensor) AsStored() []*Tensor {
	if t.experts != nil {
		return t.experts
	}
	return []*Tensor{cmp.Or(t.Origin, t)}
}

// IsOfLaterFamily reports whether a family has assembled the tensors that the first release listed as they are stored.
func (c *Checkpoint) IsOfLaterFamily() bool {
	return c.Config != nil && !c.Config.IsInFirstRelease()
}

// Unassembled lists the tensors as they would be if the model's family were unknown, which work that was saved then goes by.
func (c *Checkpoint) Unassembled() (stored []*Tensor) {
	for _, t := range c.Tensors {
		if !t.IsImplied() {
			stored = append(stored, t.AsStored()...)
		}
	}
	slices.SortFunc(stored, func(a, b *Tensor) int {
		return cmp.Or(strings.Compare(keyOfName(a.Name), keyOfName(b.Name)), strings.Compare(a.StoredName, b.StoredName))
	})
	return slices.CompactFunc(stored, func(a, b *Tensor) bool { return a.StoredName == b.StoredName })
}

// WrappedOrder lists the tensors' positions in the order that they have if no wrapper is taken out of
// their names, which the first release's saved work goes by. It is nil where no name was wrapped.
func (c *Checkpoint) WrappedOrder() []int {
	tensors, keyOf := c.Tensors, (*Tensor).sortKey
	if c.IsOfLaterFamily() {
		tensors, keyOf = c.Unassembled(), func(t *Tensor) string { return keyOfName(t.Name) }
	}
	order, keys, wrapped := make([]int, len(tensors)), make([]string, len(tensors)), false
	for i, t := range tensors {
		if order[i], keys[i] = i, keyOf(t); t.Wrapped {
			keys[i], wrapped = keyOfName(t.StoredName), true
		}
	}
	if !wrapped {
		return nil
	}
	slices.SortStableFunc(order, func(a, b int) int { return strings.Compare(keys[a], keys[b]) })
	return order
}
