package tui

import (
	"os"
	"slices"
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"gqtui/views"
)

// A field is a line of text that can be edited.
type field struct {
	label, hint string // the hint shows while the field is empty
	input       textinput.Model
	isList      bool // of paths
	isPath      bool
	hasLines    bool     // its line ends and tabs are shown as signs
	offers      []string // the ways to complete it, until it changes
	options     []string // if it takes only one of these
}

func newField(label, text, hint string) *field {
	f := &field{label: label, hint: hint, input: textinput.New()}
	f.input.SetVirtualCursor(false) // a blinking one would redraw an idle screen
	f.input.Focus()
	f.set(text)
	return f
}

// The input would turn line ends and tabs into spaces.
var (
	toSigns   = strings.NewReplacer("\r\n", "↵", "\r", "↵", "\n", "↵", "\t", "⇥")
	fromSigns = strings.NewReplacer("↵", "\n", "⇥", "\t")
)

func newLinesField(label, text, hint string) *field {
	f := newField(label, "", hint)
	f.hasLines = true
	f.set(text)
	return f
}

func newSwitchField(label string, on bool, hint string) *field {
	return newPickedField(label, []string{"no", "yes"}, map[bool]int{true: 1}[on], hint)
}

func newPathField(label, text, hint string) *field {
	f := newField(label, text, hint)
	f.isPath = true
	return f
}

// newPickedField returns one whose text is picked and not typed.
func newPickedField(label string, options []string, picked int, hint string) *field {
	f := newField(label, options[picked], hint)
	f.options = options
	return f
}

func (f *field) picked() int { return slices.Index(f.options, f.text()) }

// pick takes a key that moves among the options, or an option's first letter.
func (f *field) pick(key string) {
	at := f.picked()
	switch key {
	case "left":
		at += len(f.options) - 1
	case "right", "space":
		at++
	default:
		if named := slices.IndexFunc(f.options, func(option string) bool { return option[:1] == strings.ToLower(key) }); named >= 0 {
			at = named
		}
	}
	f.set(f.options[at%len(f.options)])
}

// pathSeparator parts the paths of a field that takes several.
const pathSeparator = ", "

func newPathsField(label, hint string) *field {
	f := newPathField(label, "", hint)
	f.isList = true
	return f
}

// paths takes the whole text for one path if a file has that name.
func (f *field) paths() (paths []string) {
	if strings.Contains(f.text(), pathSeparator) {
		if _, err := os.Stat(f.path()); err == nil {
			return []string{f.path()}
		}
	}
	for path := range strings.SplitSeq(f.text()+" ", pathSeparator) {
		if path = strings.TrimSpace(path); path != "" {
			paths = append(paths, expanded(path))
		}
	}
	return paths
}

// lastPath cuts the text before the path that is being typed.
func (f *field) lastPath() (before, last string) {
	if at := strings.LastIndex(f.text(), pathSeparator); f.isList && at >= 0 {
		before = f.text()[:at+len(pathSeparator)]
	}
	return before, f.text()[len(before):]
}

func (f *field) set(text string) {
	if f.offers = nil; f.hasLines {
		text = toSigns.Replace(text)
	}
	f.input.SetValue(text)
	f.input.CursorEnd()
}

func (f *field) text() string {
	if !f.hasLines {
		return strings.TrimSpace(f.input.Value())
	}
	lines := fromSigns.Replace(f.input.Value())
	if strings.TrimSpace(lines) == "" {
		return ""
	}
	return strings.TrimRight(lines, " ") // code may begin with an indent
}

func (f *field) path() string { return expanded(f.text()) }

func (f *field) isYes() bool { return f.picked() == 1 }

// edit takes a key or pasted text. The input's only command reads the clipboard
// of the machine that we run on, which is not wanted.
func (f *field) edit(msg tea.Msg) {
	if paste, ok := msg.(tea.PasteMsg); ok && f.hasLines {
		msg = tea.PasteMsg{Content: toSigns.Replace(paste.Content)}
	}
	if f.options == nil {
		f.input, _ = f.input.Update(msg)
		f.offers = nil
	} else if key, ok := msg.(tea.KeyPressMsg); ok {
		f.pick(key.String())
	}
}

func (f *field) draw(active bool, width int) views.Line {
	if f.options != nil {
		return views.Join(views.PickedField(f.options, f.picked(), active), views.Faint.Text(when(active, "   "+f.hint)))
	}
	caret := -1
	if active {
		caret = f.input.Position()
	}
	if f.input.Value() == "" {
		return views.EmptyField(f.hint, active)
	}
	return views.Field([]rune(f.input.Value()), caret, width)
}
