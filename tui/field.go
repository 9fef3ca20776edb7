package tui

import (
	"os"
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"gqtui/views"
)

// A field is a line of text that can be edited.
type field struct {
	label, hint string // the hint shows while the field is empty
	input       textinput.Model
}

func newField(label, text, hint string) *field {
	f := &field{label: label, hint: hint, input: textinput.New()}
	f.input.SetVirtualCursor(false) // a blinking one would redraw an idle screen
	f.input.Focus()
	f.set(text)
	return f
}

func (f *field) set(text string) {
	f.input.SetValue(text)
	f.input.CursorEnd()
}

func (f *field) text() string { return strings.TrimSpace(f.input.Value()) }

// path returns the text as a shell would read a path that starts with ~.
func (f *field) path() string {
	if rest, ok := strings.CutPrefix(f.text(), "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return home + "/" + rest
		}
	}
	return f.text()
}

// edit takes a key or pasted text. The input's only command reads the clipboard
// of the machine that we run on, which is not wanted.
func (f *field) edit(msg tea.Msg) { f.input, _ = f.input.Update(msg) }

func (f *field) draw(active bool, width int) views.Line {
	caret := -1
	if active {
		caret = f.input.Position()
	}
	line := views.Field([]rune(f.input.Value()), caret, width)
	if f.input.Value() == "" {
		return views.Join(line, views.Faint.Text(f.hint))
	}
	return line
}
