package views

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// A Size is a rectangle of terminal cells.
type Size struct{ W, H int }

// A Span is harmless text in one ink. Only Ink.Text makes one, so nothing
// reaches the screen unchecked.
type Span struct {
	text     string
	width    int
	ink      Ink
	selected bool
}

// A Line is one row of the screen, or a part of one.
type Line []Span

// Text returns a line of text in this ink.
func (ink Ink) Text(text string) Line {
	if text == "" {
		return nil
	}
	text, width := steady(Safe(text))
	return Line{{text: text, width: width, ink: ink}}
}

// Textf is Text with a format.
func (ink Ink) Textf(format string, args ...any) Line { return ink.Text(fmt.Sprintf(format, args...)) }

// steady cuts each cluster whose width terminals disagree on, such as a joined
// emoji, to its first character, so that borders stay aligned on all of them.
func steady(text string) (string, int) {
	if !strings.ContainsFunc(text, func(r rune) bool { return r > '~' }) {
		return text, len(text)
	}
	var kept strings.Builder
	total := 0
	for text != "" {
		cluster, width := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
		text = text[len(cluster):]
		if width != ansi.StringWidthWc(cluster) {
			cluster = string([]rune(cluster)[0])
			if width = ansi.StringWidth(cluster); width != ansi.StringWidthWc(cluster) {
				cluster, width = "\ufffd", 1
			}
		}
		if width > 0 {
			kept.WriteString(cluster)
			total += width
		}
	}
	return kept.String(), total
}

// repeat draws a one-cell glyph of ours n times.
func (ink Ink) repeat(glyph string, n int) Line {
	if n <= 0 {
		return nil
	}
	return Line{{text: strings.Repeat(glyph, n), width: n, ink: ink}}
}

func gap(n int) Line { return Plain.repeat(" ", n) }

// Join puts the parts on one line.
func Join(parts ...Line) Line { return slices.Concat(parts...) }

// spaced joins the parts that are not empty, with n cells between them.
func spaced(n int, parts ...Line) Line {
	var line Line
	for _, part := range parts {
		if len(line) > 0 && len(part) > 0 {
			line = append(line, gap(n)...)
		}
		line = append(line, part...)
	}
	return line
}

// Width returns the cells that the line takes.
func (l Line) Width() int {
	width := 0
	for _, span := range l {
		width += span.width
	}
	return width
}

// String returns the line's text without its inks.
func (l Line) String() string {
	var text strings.Builder
	for _, span := range l {
		text.WriteString(span.text)
	}
	return text.String()
}

// cut returns cells [from, to). Half of a wide character becomes a space.
func (l Line) cut(from, to int) Line {
	var line Line
	for _, span := range l {
		switch {
		case from <= 0 && span.width <= to:
			line = append(line, span)
		case max(from, 0) < min(to, span.width):
			line = append(line, span.cut(max(from, 0), min(to, span.width)))
		}
		from, to = from-span.width, to-span.width
	}
	return line
}

func (s Span) cut(from, to int) Span {
	var kept strings.Builder
	for at, text := 0, s.text; text != "" && at < to; {
		cluster, width := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
		if inside := min(at+width, to) - max(at, from); inside == width {
			kept.WriteString(cluster)
		} else if inside > 0 {
			kept.WriteString(strings.Repeat(" ", inside))
		}
		at, text = at+width, text[len(cluster):]
	}
	s.text, s.width = kept.String(), to-from
	return s
}

// clip shortens a line that is too long at its end.
func (l Line) clip(width int) Line {
	if l.Width() <= width {
		return l
	}
	return Join(l.cut(0, width-1), Faint.repeat("…", min(width, 1)))
}

// shorten shortens a name that is too long in its middle.
func (l Line) shorten(width int) Line {
	excess := l.Width() - width
	if excess <= 0 || width < 3 {
		return l.clip(width)
	}
	head := width / 2
	return Join(l.cut(0, head), Faint.repeat("…", 1), l.cut(head+excess+1, l.Width()))
}

// Fit pads or clips the line to exactly this width.
func (l Line) Fit(width int) Line {
	l = l.clip(width)
	return Join(l, gap(width-l.Width()))
}

// fitRight is Fit for numbers, which align right.
func (l Line) fitRight(width int) Line { return Join(gap(width-l.Width()), l.clip(width)) }

func (l Line) highlight() Line {
	l = slices.Clone(l)
	for i := range l {
		l[i].selected = true
	}
	return l
}

// apart puts one part at each end of a line. The right one keeps its room.
func apart(left, right Line, width int) Line {
	right = right.clip(width)
	return Join(left.clip(width-right.Width()-1).Fit(width-right.Width()), right)
}

// firstFitting returns the first wording that fits, or else the last.
func firstFitting(width int, wordings ...Line) Line {
	for _, line := range wordings {
		if line.Width() <= width {
			return line
		}
	}
	return wordings[len(wordings)-1]
}
