package tui

import (
	"slices"

	"gqtui/views"
)

// A pane is a part of the screen that can have the focus.
type pane int

const (
	tensorsPane pane = iota
	schemePane
	statsPane
	planPane
	promptPane
	paneCount
)

var smallestWindow = views.Size{W: 40, H: 10}

// shortestList is the rows that a list keeps when another pane takes what it does not use.
const shortestList = 8

// A layout gives each pane its size, which is zero for one that is hidden.
// Tensors and plan share the left, scheme and stats the right, and the prompt lies below.
type layout [paneCount]views.Size

func (l layout) draw(p pane, draw func(views.Size) views.Block) views.Block {
	if l[p].H == 0 {
		return nil
	}
	return draw(l[p])
}

// room is what the header and the footer leave.
func (m *model) room() views.Size { return views.Size{W: m.size.W, H: m.size.H - 2} }

func (m *model) layout() layout {
	var l layout
	room := m.room()
	if m.zoomed || room.W < 76 || room.H < 16 {
		l[m.focus] = room
		return l
	}
	if m.prompt.shown || m.focus == promptPane {
		l[promptPane] = views.Size{W: room.W, H: min(max(room.H/4, 10), room.H/2)}
		room.H -= l[promptPane].H
	}
	right := min(max(room.W*3/8, 34), 84)
	left := room.W - right

	summary := min(room.H*2/5, 14)
	if room.H < 27 {
		summary = m.onlyIfFocused(planPane, min(15, room.H))
		if unused := room.H - max(m.list.height(), shortestList) - 3; unused >= 6 {
			summary = max(summary, min(unused, 10))
		}
	}
	l[tensorsPane], l[planPane] = stack(left, room.H, summary)

	stats := min(max(room.H*2/5, room.H-len(m.picker.options)-3, 9), room.H*3/5)
	if room.H < 16 {
		stats = m.onlyIfFocused(statsPane, room.H)
	}
	l[schemePane], l[statsPane] = stack(right, room.H, stats)
	return l
}

func (m *model) onlyIfFocused(p pane, height int) int {
	if m.focus == p {
		return height
	}
	return 0
}

// stack shares a column between two panes. The upper gives way if too little is left of it.
func stack(width, height, lower int) (top, bottom views.Size) {
	if height-lower < 5 {
		lower = height
	}
	return views.Size{W: width, H: height - lower}, views.Size{W: width, H: lower}
}

func isTooSmall(size views.Size) bool { return size.W < smallestWindow.W || size.H < smallestWindow.H }

func (m *model) tooSmall() bool { return isTooSmall(m.size) }

func (m *model) draw() views.Block {
	if m.tooSmall() {
		return views.TooSmall(m.size, smallestWindow, m.naming("{quit}")).Fit(m.size)
	}
	l := m.layout()
	left := append(l.draw(tensorsPane, m.drawTensors), l.draw(planPane, m.drawPlan)...)
	screen := append(views.Beside(left, m.drawSide(l)), l.draw(promptPane, m.drawPrompt)...)
	if m.dialog != nil {
		screen = views.Overlay(screen, m.dialogBox().Draw(m.room()))
	}
	return slices.Concat(views.Block{m.header().Draw(m.size.W)}, screen, views.Block{m.footer()})
}

func (m *model) cycleFocus(by int) {
	m.prompt.typing = false
	m.focus = (m.focus + paneCount + pane(by)) % paneCount
}
