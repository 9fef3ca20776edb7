package tui

import (
	"iter"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gqtui/views"
)

// scope returns the place where keys go now.
func (m *model) scope() scope {
	switch {
	case m.dialog != nil:
		return m.dialog.scope
	case m.filtering:
		return inFilter
	case m.prompt.typing:
		return inQuestion
	default:
		return [paneCount]scope{inTensors, inScheme, inFigures, inFigures, inAnswer}[m.focus]
	}
}

// available yields the actions of the present scope.
func (m *model) available() iter.Seq[action] {
	return func(yield func(action) bool) {
		for _, s := range m.sections {
			for i := 0; s.scope&m.scope() != 0 && i < len(s.actions); i++ {
				if !yield(s.actions[i]) {
					return
				}
			}
		}
	}
}

func (a action) whyOff(m *model) string {
	if a.off == nil {
		return ""
	}
	return a.off(m)
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	m.notice = views.Notice{}
	name := key.String()
	if m.tooSmall() && name == "q" {
		return m.interrupt()
	}
	for a := range m.available() {
		if !slices.Contains(a.keys, name) {
			continue
		}
		if reason := a.whyOff(m); reason != "" {
			m.warn(reason)
			return nil
		}
		return a.run(m)
	}
	m.typeText(key)
	return nil
}

// typeText hands a key or pasted text to the field that has the caret, if one does.
func (m *model) typeText(msg tea.Msg) {
	switch m.scope() {
	case inForm:
		m.dialog.fields[m.dialog.cursor].edit(msg)
	case inQuestion:
		m.prompt.input.edit(msg)
	case inFilter:
		m.filter.edit(msg)
		m.applyFilter()
	default:
	}
}

func (m *model) move(by int) {
	switch m.scope() {
	case inTensors:
		m.list.move(by)
	case inScheme:
		m.picker.cursor = moved(m.picker.cursor, by, len(m.picker.options))
	case inAnswer:
		const tokensPerLine = 8
		m.prompt.moveToken(by * tokensPerLine)
	default:
		m.moveInDialog(by)
	}
}

// hints returns the keys that work now.
func (m *model) hints() []views.Hint {
	var hints []views.Hint
	for a := range m.available() {
		if a.hint.Label != "" && a.whyOff(m) == "" {
			hints = append(hints, a.hint)
		}
	}
	return hints
}

func (m *model) footer() views.Line {
	var hints []views.Hint
	if m.dialog == nil {
		hints = m.hints()
	}
	if m.notice.Text != "" {
		return m.notice.Draw(hints, m.size.W)
	}
	if m.export != nil && m.dialog == nil {
		progress := views.Join(views.Faint.Text(" exporting "), views.Progress(m.export.done, 15), views.Plain.Text(" "))
		return views.Join(progress, views.Footer(hints, m.size.W-progress.Width()))
	}
	return views.Footer(hints, m.size.W)
}

var keySymbols = map[string]string{"up": "↑", "down": "↓", "left": "←", "right": "→"}

// keyNames returns the action's keys as people know them.
func (a action) keyNames() []string {
	names := slices.Clone(a.keys)
	for i, name := range names {
		if symbol, ok := keySymbols[name]; ok {
			names[i] = symbol
		}
	}
	return names
}

const legend = "~ is an estimate that an exact figure will replace. * is a substitute for a scheme that does not fit; " +
	"Stats says why. SQNR is signal over error in dB: higher is better, by about 6 for each bit. " +
	"KL is how far the model's predictions moved, in nats: lower is better."

// openHelp lists every key, beginning with those of the pane that has the focus.
func (m *model) openHelp() {
	here := m.scope()
	var first, rest []section
	for _, s := range m.sections[1:] {
		if s.scope&here != 0 && s.scope != everywhere {
			first = append(first, s)
		} else {
			rest = append(rest, s)
		}
	}
	m.dialog = newNote("Help", func(width int) views.Block {
		blocks := []views.Block{views.Faint.Wrap(legend, width)}
		for _, s := range slices.Concat(first, m.sections[:1], rest) {
			blocks = append(blocks, s.help(width))
		}
		return separated(blocks...)
	})
}

func (s section) help(width int) views.Block {
	const keysWidth = 16
	block := views.Block{views.Strong.Text(s.title)}
	for _, a := range s.actions {
		keys := views.Key.Text(" " + strings.Join(a.keyNames(), " "))
		block = append(block, views.Labelled(keys, keysWidth, views.Plain.Wrap(a.about, width-keysWidth))...)
	}
	return block
}
