package tui

import "fmt"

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
