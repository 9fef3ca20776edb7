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

func (m *model) awaitsFigures() bool {
	isRough := func(keys []backend.Key) bool { return m.figures.under(keys).rough }
	return len(m.picker.selection) > 0 && (!m.detailOf(m.picker.selection[0]).exact || slices.ContainsFunc(m.picker.keys, isRough))
}
