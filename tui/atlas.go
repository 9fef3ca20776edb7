package tui

import (
	"maps"
	"slices"

	"gqtui/views"
)

// An atlas is the model's matrices as a map of roles by layers, with a cursor.
type atlas struct {
	rows     []atlasRow
	layers   []int
	row, col int
}

type atlasRow struct {
	name  string
	cells [][]int // one for a tensor outside the layers
}

// newAtlas is nil for a model that has no layers.
func newAtlas(labels []label, all []int) *atlas {
	const mostLoose = 8
	columns := map[int]int{}
	for i := range labels {
		if l := &labels[i]; l.inLayer() && l.isMatrix {
			columns[l.place.Layer] = 0
		}
	}
	if len(columns) == 0 {
		return nil
	}
	a := &atlas{layers: slices.Sorted(maps.Keys(columns))}
	for column, layer := range a.layers {
		columns[layer] = column
	}
	loose := 0
	for _, g := range gather(labels, all, byRole) {
		row := atlasRow{g.name, make([][]int, len(a.layers))}
		switch first := &labels[g.all[0]]; {
		case !first.isMatrix || first.kin() != first.role:
			continue
		case !first.inLayer():
			if row.cells, loose = [][]int{g.all}, loose+1; loose > mostLoose {
				continue
			}
		default:
			for _, i := range g.all {
				column := columns[labels[i].place.Layer]
				row.cells[column] = append(row.cells[column], i)
			}
		}
		a.rows = append(a.rows, row)
	}
	if a.rows == nil {
		return nil
	}
	return a
}

func (a *atlas) here() []int {
	cells := a.rows[a.row].cells
	return cells[min(a.col, len(cells)-1)]
}

func (a *atlas) slide(by int) { a.col = moved(a.col, by, len(a.layers)) }

// goTo moves the cursor to a tensor, if it is on the map.
func (a *atlas) goTo(tensor int) {
	for r, row := range a.rows {
		if c := slices.IndexFunc(row.cells, func(cell []int) bool { return slices.Contains(cell, tensor) }); c >= 0 {
			a.row, a.col = r, c
		}
	}
}

// toggleMap swaps the list and the map, and keeps the cursor on its tensor.
func (m *model) toggleMap() {
	l, here := m.list, m.list.here()
	m.focusTensors()
	if l.atlas != nil {
		l.atlas = nil
	} else if l.atlas = l.layered(); l.atlas == nil {
		m.warn("This model has no layers to map")
		return
	}
	if len(here) > 0 {
		l.reveal(here[0])
	}
}

func (m *model) leaveMap() {
	if len(m.list.marks) > 0 {
		m.list.toggleMarks(m.list.marks)
	} else {
		m.toggleMap()
	}
}

func (m *model) nextShade() {
	if m.shade = (m.shade + 1) % views.ShadeCount; m.shade == views.ByEffect && m.effects() == nil {
		m.shade = views.ByBits
		m.warn(m.naming("To colour by effect on " + views.Measure + ", calibrate first with {curve}"))
	}
}

func (m *model) mapPane(a *atlas) views.Map {
	if m.derived.cells == nil {
		for _, row := range a.rows {
			cells := make([]views.Cell, len(row.cells))
			for i, tensors := range row.cells {
				cells[i] = views.Cell{Present: tensors != nil, BitsPerWeight: m.plan.TotalsOf(tensors).BitsPerWeight(), Effect: m.plannedEffect(tensors)}
			}
			m.derived.cells = append(m.derived.cells, views.MapRow{Name: row.name, Cells: cells})
		}
	}
	for r, row := range a.rows {
		for c, tensors := range row.cells {
			cell := &m.derived.cells[r].Cells[c]
			cell.Signal, cell.Marked = m.figures.of(tensors).signal(), m.list.countMarked(tensors) > 0
		}
	}
	return views.Map{
		Rows: m.derived.cells, Layers: a.layers, Row: a.row, Col: a.col, Shade: m.shade,
		Marked: len(m.list.marks), Focused: m.focus == tensorsPane,
	}
}

func (m *model) drawMap(size views.Size) views.Block {
	pane := m.mapPane(m.list.atlas)
	if here := m.list.here(); here != nil {
		row := m.describe(here)
		row.Name, row.Signal = m.list.nameHere(), m.figures.of(here).signal()
		pane.Subject = &row
	}
	return pane.Draw(size)
}

// drawOverview fills the room that a short list leaves with a map of where the damage lies. It may return nothing.
func (m *model) drawOverview(room views.Size) views.Block {
	if len(m.list.all) > manyTensors || m.list.layered() == nil {
		return nil
	}
	if room.H = views.MapHeight(len(m.list.layered().rows), room.H); room.H == 0 {
		return nil
	}
	pane := m.mapPane(m.list.layered())
	if pane.Row, pane.Col, pane.Shade, pane.Marked, pane.Focused = -1, 0, views.ByError, 0, false; m.effects() != nil {
		pane.Shade = views.ByEffect
	}
	return pane.Draw(room)
}
