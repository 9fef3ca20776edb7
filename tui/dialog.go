package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/ioformats/target"
	"gqtui/views"
)

// A dialog is a box over the panes: a menu, a form or text to read, by its scope.
type dialog struct {
	scope   scope
	title   string
	text    func(width int) views.Block // above a menu, below a form
	choices []choice
	fields  []*field
	submit  func() (tea.Cmd, error) // a form's; an error keeps it open
	problem string
	cursor  int
	wide    bool
	back    *dialog // shown again when this one closes

	filling  tea.Cmd // works out what it cannot show at once
	finder   *finder
	job      backend.JobID      // whose progress it shows
	commands []target.Command   // that can be copied
	tuning   func() plan.Tuning // that it needs a forecast for
}

// fillIn returns a dialog's filling, the first time that it is asked. The dialog may be nil.
func (d *dialog) fillIn() (cmd tea.Cmd) {
	if d != nil {
		cmd, d.filling = d.filling, nil
	}
	return cmd
}

// A choice is an entry of a menu.
type choice struct {
	views.Item
	take func() tea.Cmd
}

func newChoice(name, about string, take func() tea.Cmd) choice {
	return choice{views.Item{Name: name, About: about}, take}
}

// doing is newChoice for one that starts no command.
func doing(name, about string, take func()) choice {
	return newChoice(name, about, func() tea.Cmd { take(); return nil })
}

func items(choices []choice) []views.Item {
	list := make([]views.Item, len(choices))
	for i, c := range choices {
		list[i] = c.Item
	}
	return list
}

func newMenu(title, text string, choices ...choice) *dialog {
	current := slices.IndexFunc(choices, func(c choice) bool { return c.Current })
	return &dialog{scope: inMenu, title: title, text: paragraph(views.Plain, text), choices: choices, cursor: max(current, 0)}
}

func newForm(title, text string, submit func() (tea.Cmd, error), fields ...*field) *dialog {
	return &dialog{scope: inForm, title: title, text: paragraph(views.Faint, text), submit: submit, fields: fields}
}

func newNote(title string, text func(width int) views.Block) *dialog {
	return &dialog{scope: inNote, title: title, text: text}
}

func paragraph(ink views.Ink, text string) func(width int) views.Block {
	return func(width int) views.Block {
		if text == "" {
			return nil
		}
		return ink.Wrap(text, width)
	}
}

const fieldLabelWidth = 14

func labelled(label string, ink views.Ink, text string, width int) views.Block {
	return views.Labelled(views.Faint.Text(label), fieldLabelWidth, ink.Wrap(text, width-fieldLabelWidth))
}

// body returns the dialog's lines, and the one to keep in sight.
func (d *dialog) body(width int) (body views.Block, row int) {
	for i, f := range d.fields {
		ink := views.Faint
		if i == d.cursor {
			ink = views.Key
		}
		value := f.draw(i == d.cursor, width-fieldLabelWidth)
		body = append(body, views.Labelled(ink.Text(f.label), fieldLabelWidth, views.Block{value})...)
		if i == d.cursor && f.offers != nil {
			const mostLines = 3
			offers := labelled("", views.Accent, strings.Join(f.offers[:min(len(f.offers), width)], "  "), width)
			body = append(body, offers[:min(len(offers), mostLines)]...)
		}
	}
	body = separated(body, paragraph(views.Bad, d.problem)(width), d.text(width))
	if len(d.choices) == 0 {
		return body, d.cursor
	}
	body = separated(body, views.Menu(items(d.choices), d.cursor, width))
	return body, len(body) - len(d.choices) + d.cursor
}

// separated stacks the blocks that are not empty, with a blank line between them.
func separated(blocks ...views.Block) views.Block {
	var all views.Block
	for _, block := range blocks {
		if len(all) > 0 && len(block) > 0 {
			all = append(all, nil)
		}
		all = append(all, block...)
	}
	return all
}

func (m *model) dialogRoom() views.Size { return views.DialogRoom(m.room(), m.dialog.wide) }

func (m *model) dialogBox() views.Dialog {
	const tallestPalette = 18
	d, room := m.dialog, m.dialogRoom()
	box := views.Dialog{Title: d.title, Hints: m.hints(), Wide: d.wide}
	switch {
	case d.finder != nil && d.wide:
		box.Body = d.finder.draw(room)
	case d.finder != nil:
		box.Body = d.finder.draw(views.Size{W: room.W, H: min(room.H, tallestPalette)})
	case d.scrolls():
		text := d.text(room.W)
		box.Body = text[min(d.cursor, max(len(text)-room.H, 0)):]
	default:
		box.Body, box.Row = d.body(room.W)
	}
	return box
}

func (d *dialog) scrolls() bool { return d.scope&(inNote|inCloseup) != 0 }

func (m *model) hiddenLines() int {
	room := m.dialogRoom()
	return max(len(m.dialog.text(room.W))-room.H, 0)
}

func (m *model) moveInDialog(by int) {
	switch d := m.dialog; {
	case d.finder != nil:
		d.finder.move(by)
	case d.scope == inCurve:
		m.curve.slide(by)
	case d.scrolls():
		d.cursor = moved(d.cursor, by, m.hiddenLines()+1)
	default:
		d.cursor = moved(d.cursor, by, len(d.choices)+len(d.fields))
	}
}

func (m *model) nextField() { m.dialog.cursor = (m.dialog.cursor + 1) % len(m.dialog.fields) }

func (m *model) showing(d *dialog) bool { return d != nil && m.dialog == d }

// isOpen reports whether a dialog is shown, or lies under the one that is.
func (m *model) isOpen(d *dialog) bool {
	open := m.dialog
	for open != nil && open != d {
		open = open.back
	}
	return open != nil
}

// dismiss closes a dialog wherever it lies.
func (m *model) dismiss(d *dialog) {
	for open := &m.dialog; *open != nil; open = &(*open).back {
		if *open == d {
			*open = d.back
			return
		}
	}
}

func (m *model) closeDialog() { m.dismiss(m.dialog) }

func (m *model) takeChoice() tea.Cmd {
	choices, cursor := m.dialog.choices, m.dialog.cursor
	if f := m.dialog.finder; f != nil {
		choices, cursor = f.found, f.cursor
	}
	if len(choices) == 0 {
		return nil
	}
	chosen := choices[cursor]
	m.closeDialog()
	return chosen.take()
}

func (m *model) submitForm() tea.Cmd {
	form := m.dialog
	m.closeDialog()
	m.lastForm, form.problem = form, ""
	cmd, err := form.submit()
	if err != nil {
		m.dialog, form.problem = form, err.Error()
	}
	return cmd
}
