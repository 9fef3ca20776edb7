package tui

import (
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
	"gqtui/views"
)

// sidePanes are Scheme and Stats as they were last drawn. After a cursor move they stay so for a
// moment, since drawing blanks, then estimates, then exact figures would flicker and treble the bytes.
type sidePanes struct {
	drawn   views.Block
	sizes   [2]views.Size
	holding bool
	cursor  int // the list's, when last seen
}

// hold does not extend a moment that has begun, so the panes keep up with a key that is held down.
func (s *sidePanes) hold() tea.Cmd {
	const moment = 40 * time.Millisecond
	if s.holding {
		return nil
	}
	s.holding = true
	return tea.Tick(moment, func(time.Time) tea.Msg { return outcome(func() { s.holding = false }) })
}

func (m *model) drawSide(l layout) views.Block {
	s, sizes := &m.side, [2]views.Size{l[schemePane], l[statsPane]}
	if !s.holding || s.sizes != sizes || m.focus != tensorsPane || !m.awaitsFigures() {
		s.drawn, s.sizes = append(l.draw(schemePane, m.drawPicker), l.draw(statsPane, m.drawStats)...), sizes
	}
	return s.drawn
}

// awaitsFigures settles for estimates where exact figures would take more than the moment.
func (m *model) awaitsFigures() bool {
	const quickWeights = 1 << 20
	k := m.picker
	if len(k.selection) == 0 {
		return false
	}
	exact, detail := m.plan.TotalsOf(k.selection).Weights <= quickWeights, m.detailOf(k.selection[0])
	return detail.Detail == nil || exact && !detail.exact || slices.ContainsFunc(k.keys, func(keys []backend.Key) bool {
		r := m.figures.under(keys)
		return r.rough && (exact || !r.found)
	})
}
