package tui

import (
	"strconv"
	"strings"

	"gqtui/internal/arch"
	"gqtui/internal/plan"
	"gqtui/ioformats/checkpoint"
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
	name, search string // layers.7.mlp.up_proj; the whole name in lower case
	place        arch.Place
	role         *role // nil outside the layers
	inTower      *role // stands for it in a vision tower, whose layers are not the model's
	moduleAt     int32 // where mlp.up_proj begins in the name
	isMatrix     bool
}

// A role is what a tensor shares with its counterparts in the other layers.
type role struct {
	stack string // layers
	name  string // the module, with a star for any number such as an expert's
}

func newLabels(tensors []*checkpoint.Tensor) []label {
	labels, roles := make([]label, len(tensors)), map[string]*role{}
	var number, pattern []byte
	roleOf := func(stack, module string) *role {
		pattern = appendWithoutNumbers(append(append(pattern[:0], stack...), 0), module)
		if roles[string(pattern)] == nil {
			roles[string(pattern)] = &role{stack, string(pattern[len(stack)+1:])}
		}
		return roles[string(pattern)]
	}
	for i, t := range tensors {
		l := &labels[i]
		*l = label{name: plan.DisplayName(t.Name), search: strings.ToLower(t.Name), place: t.Place, isMatrix: len(t.Shape) >= 2}
		number = append(strconv.AppendInt(append(number[:0], '.'), int64(t.Layer), 10), '.')
		stack, module, found := strings.Cut(l.name, string(number))
		switch {
		case t.Sees():
			l.inTower = roleOf("", l.name)
		case found && t.Layer != arch.NoLayer:
			l.role, l.moduleAt = roleOf(stack, module), int32(len(stack)+len(number))
		}
	}
	return labels
}

func appendWithoutNumbers(starred []byte, module string) []byte {
	for word := range strings.SplitSeq(module, ".") {
		if word != "" && !strings.ContainsFunc(word, func(r rune) bool { return r < '0' || r > '9' }) {
			word = "*"
		}
		starred = append(append(starred, word...), '.')
	}
	return starred[:len(starred)-1]
}

func (l *label) inLayer() bool  { return l.role != nil }
func (l *label) layer() string  { return l.name[:max(l.moduleAt-1, 0)] }
func (l *label) module() string { return l.name[l.moduleAt:] }

// Norms and biases are gathered whatever their module.
var norms, biases, towerVectors = &role{name: "norms"}, &role{name: "biases"}, &role{name: "the tower's norms and biases"}

// kin returns the role that the tensor is listed under, or nil if it stands alone.
func (l *label) kin() *role {
	switch {
	case l.inTower != nil && !l.isMatrix:
		return towerVectors
	case l.inTower != nil:
		return l.inTower
	case l.place.Role.IsNorm():
		return norms
	case l.place.Bias:
		return biases
	}
	return l.role
}

// asMember returns what tells the tensor from the rest of its group.
func (l *label) asMember(by grouping) string {
	switch {
	case by == byLayer:
		return l.module()
	case !l.inLayer() || l.kin() != l.role || l.role.name != l.module():
		return l.name
	}
	return l.layer()
}

// A group is a row of the list and the tensors that it stands for.
type group struct {
	name        string
	all         []int // in the model's order, or as sorted
	tensors     []int // those that pass the filter
	memberWidth int32 // of the longest name, once it has been opened
	open        bool
}

// gather groups all the tensors, in the order of each group's first.
func gather(labels []label, all []int, by grouping) []group {
	switch by {
	case byRole:
		groups := gatherBy(labels, all, (*label).kin)
		nameByRole(groups, labels)
		return groups
	case byLayer:
		groups := gatherBy(labels, all, (*label).layer)
		for i := range groups {
			if g := &groups[i]; len(g.all) > 1 {
				g.name = labels[g.all[0]].layer()
			}
		}
		return groups
	default:
		groups := make([]group, len(labels))
		for i := range groups {
			groups[i] = group{name: labels[i].name, all: all[i : i+1 : i+1]}
		}
		return groups
	}
}

// gatherBy names each group after its first tensor. One whose key is zero stands alone.
func gatherBy[K comparable](labels []label, all []int, keyOf func(*label) K) (groups []group) {
	var alone K
	places := map[K]int{}
	for i := range labels {
		key := keyOf(&labels[i])
		if at, found := places[key]; found {
			groups[at].all = append(groups[at].all, i)
			continue
		}
		if key != alone {
			places[key] = len(groups)
		}
		groups = append(groups, group{name: labels[i].name, all: all[i : i+1 : i+1]})
	}
	return groups
}

// nameByRole adds the stack where two have the same role, as a vision tower and a language model do.
func nameByRole(groups []group, labels []label) {
	namesakes := map[string]int{}
	for _, g := range groups {
		if kin := labels[g.all[0]].kin(); kin != nil {
			namesakes[kin.name]++
		}
	}
	for i, g := range groups {
		switch kin := labels[g.all[0]].kin(); {
		case len(g.all) == 1:
		case namesakes[kin.name] > 1:
			groups[i].name = kin.stack + ".*." + kin.name
		default:
			groups[i].name = kin.name
		}
	}
}
