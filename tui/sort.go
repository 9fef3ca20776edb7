package tui

import (
	"cmp"
	"math"
	"slices"

	"gqtui/views"
)

// An order is a way to sort the list.
type order int

const (
	asModel order = iota
	largestFirst
	worstFirst
	fewestBitsFirst
	mostKLFirst
	orderCount
)

func (o order) String() string {
	return [...]string{"model order", "largest first", "lowest SQNR first", "fewest bits first", "most " + views.Measure + " first"}[o]
}

func (m *model) openSort() {
	var choices []choice
	for o := range orderCount {
		if o == mostKLFirst && m.effects() == nil {
			continue
		}
		c := doing(o.String(), "", func() {
			m.order = o
			m.sortList()
		})
		c.Current = o == m.order
		choices = append(choices, c)
	}
	m.dialog = newMenu("Sort", "Rows keep their places while you edit; sort again to move them.", choices...)
}

func (m *model) sortList() {
	m.derived.rows, m.list.sorted = nil, m.order != asModel
	m.list.sort(func(tensors []int) float64 {
		switch m.order {
		case largestFirst:
			return -float64(m.plan.TotalsOf(tensors).TensorBytes)
		case fewestBitsFirst:
			return m.plan.TotalsOf(tensors).BitsPerWeight()
		case mostKLFirst:
			return -m.plannedEffect(tensors).KL
		case worstFirst:
			return severity(m.figures.of(tensors).signal())
		default:
			return float64(tensors[0])
		}
	})
}

// severity orders signals from worst to best.
func severity(s views.Signal) float64 {
	switch s.Certainty {
	case views.Failed:
		return math.Inf(-1)
	case views.Estimated, views.Measured:
		return s.Decibels
	default:
		return math.Inf(1)
	}
}

// sort orders the groups, and each one's members, by a rising key. It leaves the cursor at the top.
func (l *list) sort(key func(tensors []int) float64) {
	groups := make([]group, len(l.groups))
	for to, from := range ranked(len(groups), func(i int) (float64, int) { return key(l.groups[i].all), slices.Min(l.groups[i].all) }) {
		if groups[to] = l.groups[from]; len(groups[to].all) == 1 {
			continue
		}
		members := groups[to].all
		groups[to].all = ranked(len(members), func(i int) (float64, int) { return key(members[i : i+1]), members[i] })
		for i, member := range groups[to].all {
			groups[to].all[i] = members[member]
		}
	}
	l.groups, l.rows = groups, l.rows[:0]
	l.rebuild()
}

// ranked returns the numbers below count, by a rising key and then by a tensor's place in the model.
func ranked(count int, key func(i int) (key float64, tensor int)) []int {
	type entry struct {
		key        float64
		tensor, at int32
	}
	entries, order := make([]entry, count), make([]int, count)
	for i := range entries {
		key, tensor := key(i)
		entries[i] = entry{key, int32(tensor), int32(i)}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if a.key == b.key {
			return int(a.tensor - b.tensor)
		}
		return cmp.Compare(a.key, b.key)
	})
	for i, e := range entries {
		order[i] = int(e.at)
	}
	return order
}
