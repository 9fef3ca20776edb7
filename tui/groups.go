package tui

import (
	"cmp"
	"strconv"
	"strings"

	"gqtui/internal/arch"
	"gqtui/internal/plan"
	"gqtui/ioformats"
)

// A grouping is a way to gather tensors into rows.
type grouping int

const (
	byRole grouping = iota
	byLayer
	flat
	groupingCount
)

func (g grouping) String() string { return [...]string{"by role", "by layer", "flat"}[g] }

// A label is a tensor's displayed name, with the parts that group it.
type label struct {
	name   string // layers.7.mlp.up_proj
	stack  string // layers
	layer  string // layers.7
	module string // mlp.up_proj
	role   string // the module with a star for any number, such as an expert's
	kind   string // "norms" or "biases", which are gathered whatever their module
	search string
	place  arch.Place
}

func newLabel(t *ioformats.Tensor) label {
	l := label{name: plan.DisplayName(t.Name), search: strings.ToLower(t.Name), place: t.Place}
	number := "." + strconv.Itoa(t.Layer) + "."
	if at := strings.Index(l.name, number); at >= 0 && t.Layer != arch.NoLayer {
		l.stack, l.layer, l.module = l.name[:at], l.name[:at+len(number)-1], l.name[at+len(number):]
		l.role = withoutNumbers(l.module)
	}
	switch {
	case t.Role.IsNorm():
		l.kind = "norms"
	case t.Bias:
		l.kind = "biases"
	}
	return l
}

func withoutNumbers(module string) string {
	starred := make([]byte, 0, 64)
	for word := range strings.SplitSeq(module, ".") {
		if word != "" && !strings.ContainsFunc(word, func(r rune) bool { return r < '0' || r > '9' }) {
			word = "*"
		}
		starred = append(append(starred, word...), '.')
	}
	return string(starred[:len(starred)-1])
}

// groupKey tells groups apart. It is zero for a tensor that stands alone.
type groupKey struct{ stack, name string }

func (l label) group(by grouping) groupKey {
	switch {
	case by == byLayer:
		return groupKey{name: l.layer}
	case by == flat:
		return groupKey{}
	case l.kind != "":
		return groupKey{name: l.kind}
	default:
		return groupKey{l.stack, l.role}
	}
}

// asMember returns what tells the tensor from the rest of its group.
func (l label) asMember(by grouping) string {
	if by == byLayer {
		return l.module
	}
	if l.kind != "" || l.role != l.module {
		return l.name
	}
	return l.layer
}

// A group is a row of the list and the tensors that it stands for.
type group struct {
	name    string
	all     []int // in the model's order, or as sorted
	tensors []int // those that pass the filter
	open    bool
}

// gather groups the tensors, in the order of each group's first.
func gather(labels []label, by grouping) []*group {
	var groups []*group
	found := map[groupKey]*group{}
	namesakes := map[string]int{}
	for i, l := range labels {
		key := l.group(by)
		g := found[key]
		if g == nil {
			g = &group{name: cmp.Or(key.name, l.name)}
			groups = append(groups, g)
			if key != (groupKey{}) {
				found[key] = g
				namesakes[key.name]++
			}
		}
		g.all = append(g.all, i)
	}
	for key, g := range found {
		if len(g.all) == 1 {
			g.name = labels[g.all[0]].name
		} else if namesakes[key.name] > 1 {
			g.name = key.stack + ".*." + key.name
		}
	}
	return groups
}
