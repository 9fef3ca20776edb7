package tui

import (
	"slices"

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
	case m.focus == tensorsPane && m.list.atlas != nil:
		return inMap
	default:
		return [paneCount]scope{inTensors, inScheme, inFigures, inFigures, inAnswer}[m.focus]
	}
}

// actionFor returns what a key does in a place.
func (s *Settings) actionFor(place scope, key string) (action, bool) {
	for _, section := range s.sections {
		if i := slices.IndexFunc(section.actions, func(a action) bool { return slices.Contains(a.keys, key) }); i >= 0 && section.scope&place != 0 {
			return section.actions[i], true
		}
	}
	return action{}, false
}

// sectionsHere returns those that are particular to the present place.
func (m *model) sectionsHere() []section {
	return slices.DeleteFunc(slices.Clone(m.sections[1:]), func(s section) bool { return s.scope&m.scope() == 0 || s.scope == everywhere })
}

func (a action) whyOff(m *model) string {
	if a.off == nil {
		return ""
	}
	return a.off(m)
}

func (a action) isApt(m *model) bool { return a.whyOff(m) == "" && (a.apt == nil || a.apt(m)) }

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	m.notice = views.Notice{}
	m.work.Seen()
	m.makeWay()
	if a, _ := m.actionFor(inTensors, key.String()); a.name == "quit" && m.tooSmall() {
		return m.interrupt()
	}
	if a, found := m.actionFor(m.scope(), key.String()); found {
		return m.perform(a)
	}
	m.typeText(key)
	return nil
}

func (m *model) perform(a action) tea.Cmd {
	if reason := a.whyOff(m); reason != "" {
		m.warn(reason)
		return nil
	}
	return a.run(m)
}

// typeText hands a key or pasted text to the field that has the caret, if one does.
func (m *model) typeText(msg tea.Msg) {
	switch m.scope() {
	case inForm:
		m.dialog.fields[m.dialog.cursor].edit(msg)
	case inFinder:
		m.dialog.finder.edit(msg)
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
	case inTensors, inMap:
		m.list.move(by)
	case inScheme:
		m.picker.cursor = moved(m.picker.cursor, by, len(m.picker.options))
	case inAnswer, inQuestion:
		const tokensPerLine = 8
		m.prompt.moveToken(by * tokensPerLine)
	default:
		m.moveInDialog(by)
	}
}
