package tui

import (
	tea "charm.land/bubbletea/v2"

	"gqtui/views"
)

// wheelStep returns how many rows a turn of the wheel moves a cursor.
func wheelStep(wheel tea.MouseWheelMsg) int {
	return map[tea.MouseButton]int{tea.MouseWheelUp: -1, tea.MouseWheelDown: 1}[wheel.Button]
}

// paneAt returns the pane at a place on the screen, and the place within it.
func (m *model) paneAt(mouse tea.Mouse) (p pane, x, y int, found bool) {
	l, x, y := m.layout(), mouse.X, mouse.Y-1
	if y < 0 || y >= m.room().H || m.tooSmall() {
		return 0, 0, 0, false
	}
	if top := m.room().H - l[promptPane].H; y >= top {
		return promptPane, x, y - top, true
	}
	upper, lower := tensorsPane, planPane
	if left := max(l[tensorsPane].W, l[planPane].W); x >= left {
		upper, lower, x = schemePane, statsPane, x-left
	}
	if y >= l[upper].H {
		return lower, x, y - l[upper].H, true
	}
	return upper, x, y, true
}

// pointAt gives the focus to a pane, as the keys that leave a field would.
func (m *model) pointAt(p pane) {
	m.notice, m.filtering = views.Notice{}, false
	m.focus, m.prompt.typing = p, m.prompt.typing && p == promptPane
}

func (m *model) scroll(wheel tea.MouseWheelMsg) {
	if m.dialog == nil {
		p, _, _, found := m.paneAt(wheel.Mouse())
		if !found || p == statsPane || p == planPane {
			return
		}
		m.pointAt(p)
	}
	m.move(wheelStep(wheel))
}

// click moves the cursor. On the row that has it already, it opens or applies that row.
func (m *model) click(mouse tea.Mouse) tea.Cmd {
	if mouse.Button != tea.MouseLeft || m.tooSmall() {
		return nil
	}
	if m.dialog != nil {
		return m.clickInDialog(mouse.Y - 1)
	}
	p, x, y, found := m.paneAt(mouse)
	if !found {
		return nil
	}
	size, focused := m.layout()[p], m.focus == p
	onRows := y >= views.TableTop && y < size.H-1
	switch a := m.list.atlas; {
	case p == tensorsPane && onRows && a != nil:
		row, col := m.mapPane(a).CellAt(size, x, y)
		a.row, a.col = moved(row, 0, len(a.rows)), moved(col, 0, len(a.layers))
	case p == tensorsPane && onRows:
		m.list.click(m.list.top + y - views.TableTop)
	case p == schemePane && onRows:
		if row := m.pickerPane().RowAt(size, y); row == m.picker.cursor && focused {
			m.applyOption()
			return nil
		} else if row < len(m.picker.options) {
			m.picker.cursor = row
		}
	}
	m.pointAt(p)
	return nil
}

func (m *model) clickInDialog(y int) tea.Cmd {
	d, box := m.dialog, m.dialogBox()
	line := box.LineAt(m.room(), y)
	cursor, count, row := &d.cursor, len(d.choices), line-box.Row+d.cursor
	if f := d.finder; f != nil && line >= finderTop && line < len(box.Body) {
		cursor, count, row = &f.cursor, len(f.found), f.first(len(box.Body))+line-finderTop
	}
	switch {
	case row < 0 || row >= count:
	case row == *cursor:
		return m.takeChoice()
	default:
		*cursor = row
	}
	return nil
}
