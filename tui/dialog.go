package tui

import (
	"slices"

	tea "charm.land/bubbletea/v2"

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
}

// A choice is an entry of a menu.
type choice struct {
	views.Item
	take func() tea.Cmd
}

func newChoice(name, about string, take func() tea.Cmd) choice {
	return choice{views.Item{Name: name, About: about}, take}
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

// body returns the dialog's lines, and the one to keep in sight.
func (d *dialog) body(width int) (body views.Block, row int) {
	for i, f := range d.fields {
		ink := views.Faint
		if i == d.cursor {
			ink = views.Key
		}
		value := f.draw(i == d.cursor, width-fieldLabelWidth)
		body = append(body, views.Labelled(ink.Text(f.label), fieldLabelWidth, views.Block{value})...)
	}
	body = separated(body, paragraph(views.Bad, d.problem)(width), d.text(width))
	if len(d.choices) == 0 {
		return body, d.cursor
	}
	items := make([]views.Item, len(d.choices))
	for i, c := range d.choices {
		items[i] = c.Item
	}
	body = separated(body, views.Menu(items, d.cursor, width))
	return body, len(body) - len(items) + d.cursor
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

func (m *model) drawDialog() views.Block {
	d := m.dialog
	body, row := d.body(views.DialogWidth(m.size))
	if d.scope == inNote {
		body, row = body[min(d.cursor, m.hiddenLines(body)):], 0
	}
	return views.Dialog{Title: d.title, Body: body, Row: row, Hints: m.hints()}.Draw(m.room())
}

func (m *model) hiddenLines(body views.Block) int { return max(len(body)-(m.room().H-2), 0) }

func (m *model) moveInDialog(by int) {
	d := m.dialog
	count := len(d.choices) + len(d.fields)
	if d.scope == inNote {
		count = m.hiddenLines(d.text(views.DialogWidth(m.size))) + 1
	}
	d.cursor = moved(d.cursor, by, count)
}

func (m *model) nextField() { m.dialog.cursor = (m.dialog.cursor + 1) % len(m.dialog.fields) }

func (m *model) showing(d *dialog) bool { return d != nil && m.dialog == d }

func (m *model) closeDialog() { m.dialog = nil }

func (m *model) takeChoice() tea.Cmd {
	chosen := m.dialog.choices[m.dialog.cursor]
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
