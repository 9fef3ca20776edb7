package checkpoint

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"gqtui/internal/arch"
)

// Adopt makes the checkpoint the model of its tensors.
func (c *Checkpoint) Adopt() {
	for _, t := range c.Tensors {
		t.Model = c
	}
}

// Index orders the tensors and fills in what depends on all of them.
func (c *Checkpoint) Index() error {
	c.Adopt()
	if c.Config != nil {
		c.audit()
	}
	var aside sync.WaitGroup
	defer aside.Wait()
	unsorted := slices.Clone(c.Tensors)
	aside.Go(func() { c.place(unsorted) })
	c.sortTensors()
	aside.Wait()

	aside.Go(c.link)
	c.byName = make(map[string]*Tensor, len(c.Tensors))
	for i, t := range c.Tensors {
		if other := c.byName[t.Name]; other != nil {
			return fmt.Errorf("%s: %q and %q are the same tensor", c.Path, other.StoredName, t.StoredName)
		}
		t.Index, c.byName[t.Name] = i, t
	}
	return nil
}

// place finds the roles and layers of the tensors that no family's table has.
func (c *Checkpoint) place(tensors []*Tensor) {
	for _, t := range tensors {
		if t.Entry == nil && c.Config == nil {
			t.Place = arch.Classify(t.Name)
		} else if t.Entry == nil {
			t.Place = arch.Place{Layer: arch.NoLayer} // a vision tower has queries and layers too
		}
	}
}

// sortTensors puts a family's tensors in the order of a forward pass, and the rest by name and number.
// Saved work goes by this order; see Unassembled.
func (c *Checkpoint) sortTensors() {
	type keyed struct {
		key string
		*Tensor
	}
	all := make([]keyed, len(c.Tensors))
	for i, t := range c.Tensors {
		all[i] = keyed{t.sortKey(), t}
	}
	slices.SortFunc(all, func(a, b keyed) int {
		if order := strings.Compare(a.key, b.key); order != 0 {
			return order
		}
		return strings.Compare(a.StoredName, b.StoredName)
	})
	for i, t := range all {
		c.Tensors[i] = t.Tensor
	}
}

func (t *Tensor) sortKey() string {
	switch {
	case t.IsImplied():
		return "4" + t.Name
	case t.Sees():
		return keyOfName(t.Origin.Name)
	case t.Entry == nil || t.Entry.HF.Name == "":
		return keyOfName(t.Name)
	case t.Role == arch.Embedding && arch.Classify(t.StoredName).Role == arch.Head: // see SettleHead
		return "2"
	}
	return fmt.Sprintf("1%07d%t", t.Entry.Order, t.Bias)
}

func keyOfName(name string) string {
	return string(appendByNumbers(append(make([]byte, 0, 128), '3'), name))
}

// appendByNumbers makes names sort by the values of their numbers, by putting each one's length before it.
func appendByNumbers(key []byte, name string) []byte {
	const longest = 11 // more digits are a hash
	for at := 0; at < len(name); {
		end := at
		for end < len(name) && '0' <= name[end] && name[end] <= '9' {
			end++
		}
		if end == at {
			key, at = append(key, name[at]), at+1
			continue
		}
		number := name[at:end]
		if len(number) <= longest {
			number = strings.TrimLeft(number, "0")
			key = append(key, '0', byte(len(number)))
		}
		key, at = append(key, number...), end
	}
	return key
}

// link groups the weights that a runtime fuses: siblings whose roles go together.
func (c *Checkpoint) link() {
	type group struct {
		parent string
		role   arch.Role
	}
	groups := make(map[group][]*Tensor, len(c.Tensors)/3)
	for _, t := range c.Tensors {
		if roles := t.linkedRoles(); roles != nil && !t.Bias && len(t.Shape) > 1 {
			module := ModuleOf(t.Name)
			key := group{module[:strings.LastIndexByte(module, '.')+1], roles[0]}
			groups[key] = append(groups[key], t)
		}
	}
	for _, members := range groups {
		for _, t := range members {
			if len(members) > 1 {
				t.Linked = members
			}
		}
	}
}

// linkedRoles adds the down projection for experts, since vLLM takes one format for all three stacks.
func (t *Tensor) linkedRoles() []arch.Role {
	if t.Role == arch.Down && strings.Contains(t.Name, ".experts.") {
		return arch.Gate.Linked()
	}
	return t.Role.Linked()
}
