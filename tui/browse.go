package tui

import (
	"fmt"
	"math"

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
	return [...]string{"model order", "largest first", "lowest SQNR first", "fewest bits first", "most KL first"}[o]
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
	m.derived.rows = nil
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

func (m *model) regroup() {
	m.list.regroup((m.list.by + 1) % groupingCount)
	m.derived.rows = nil
	if m.order != asModel {
		m.sortList()
	}
}

func (m *model) applyFilter() {
	m.list.setFilter(m.filter.text())
	m.derived.rows = nil
}

func (m *model) clearFilter() {
	m.filtering = false
	m.filter.set("")
	m.applyFilter()
}

func (m *model) clearSelection() {
	if !m.list.filter.isEmpty() {
		m.clearFilter()
	} else {
		m.list.toggleMarks(m.list.marks)
	}
}

func (m *model) markRow() {
	m.list.toggleMarks(m.list.here())
	if a := m.list.atlas; a != nil {
		a.slide(1)
	} else {
		m.list.move(1)
	}
}

func (m *model) markListed() { m.list.toggleMarks(m.list.listed()) }

// subject names the selection.
func (m *model) subject() string {
	selection := m.list.selection()
	switch {
	case len(selection) == 0:
		return ""
	case len(selection) == 1:
		return m.list.labels[selection[0]].name
	case len(m.list.marks) > 0:
		return fmt.Sprintf("%d marked", len(selection))
	default:
		return m.list.nameHere()
	}
}
