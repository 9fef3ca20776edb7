package tui

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gqtui/views"
)

// A finder is a list that narrows as you type.
type finder struct {
	query  *field
	find   func(query string) []choice
	found  []choice
	cursor int
}

func newFinder(hint string, find func(query string) []choice) *finder {
	return &finder{query: newField("", "", hint), find: find, found: find("")}
}

// among finds the choices that hold every word. One that is named exactly comes first.
func among(choices []choice) func(query string) []choice {
	return func(query string) []choice {
		words := parseWords(query)
		found := slices.DeleteFunc(slices.Clone(choices), func(c choice) bool { return !words.pass(strings.ToLower(c.Name + " " + c.About)) })
		rank := func(c choice) int {
			if !words.pass(strings.ToLower(c.Name)) {
				return 2
			}
			return min(len(c.Name)-len(query), 1)
		}
		slices.SortStableFunc(found, func(a, b choice) int { return cmp.Compare(rank(a), rank(b)) })
		return found
	}
}

func (f *finder) edit(msg tea.Msg) {
	f.query.edit(msg)
	f.search(f.query.input.Value())
}

func (f *finder) search(query string) {
	if query != f.query.input.Value() {
		f.query.set(query)
	}
	f.found, f.cursor = f.find(f.query.text()), 0
}

func (f *finder) move(by int) { f.cursor = moved(f.cursor, by, len(f.found)) }

func (f *finder) complete() {
	if len(f.found) > 0 {
		f.search(f.found[f.cursor].Name)
	}
}

// finderTop is the line of a finder on which its list begins.
const finderTop = 2

func (f *finder) first(height int) int {
	return views.Centred(f.cursor, len(f.found), height-finderTop)
}

// draw fills the size whatever is found, so that the box keeps still.
func (f *finder) draw(size views.Size) views.Block {
	first := f.first(size.H)
	list := views.Menu(items(f.found[first:min(first+size.H-finderTop, len(f.found))]), f.cursor-first, size.W)
	if len(f.found) == 0 {
		list = views.Faint.Wrap("  Nothing matches.", size.W)
	}
	return append(views.Block{views.Join(views.Key.Text("/ "), f.query.draw(true, size.W-2)), nil}, list...).Fit(size)
}

// openPalette offers the actions of the pane that has the focus.
func (m *model) openPalette() {
	var choices []choice
	sections := m.sectionsHere()
	shared := slices.IndexFunc(sections, func(s section) bool { return s.scope == inPanes })
	for _, s := range slices.Concat(sections[shared:], sections[:shared]) {
		for _, a := range s.actions {
			key := strings.Join(a.keyNames()[:min(len(a.keys), 1)], "")
			choices = append(choices, newChoice(a.name, views.Plain.Text(key).Fit(11).String()+a.about, func() tea.Cmd { return m.perform(a) }))
		}
	}
	m.dialog = &dialog{scope: inFinder, title: "Actions", finder: newFinder("type a few letters", among(choices))}
}
