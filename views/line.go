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

// A Block is lines, top to bottom.
type Block []Line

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

// Fit pads or clips the block to exactly this size.
func (b Block) Fit(size Size) Block {
	fitted := make(Block, max(size.H, 0))
	for y := range fitted {
		if y < len(b) {
			fitted[y] = b[y].Fit(size.W)
		} else {
			fitted[y] = gap(size.W)
		}
	}
	return fitted
}

// Beside puts blocks of even lines side by side.
func Beside(blocks ...Block) Block {
	var joined Block
	for _, block := range blocks {
		for y, line := range block {
			if y == len(joined) {
				joined = append(joined, nil)
			}
			joined[y] = append(joined[y], line...)
		}
	}
	return joined
}

// Overlay draws top over the middle of base, which fades.
func Overlay(base, top Block) Block {
	result := make(Block, len(base))
	for y, line := range base {
		result[y] = slices.Clone(line)
		for i := range result[y] {
			result[y][i].ink, result[y][i].selected = Border, false
		}
	}
	for i, line := range top {
		y := (len(base)-len(top))/2 + i
		under := result[y]
		x := (under.Width() - line.Width()) / 2
		result[y] = Join(under.cut(0, x), line, under.cut(x+line.Width(), under.Width()))
	}
	return result
}

// Scroll returns the first of height rows to show, moving from top no further
// than it must to keep the cursor, and a row around it, in sight.
func Scroll(top, cursor, rows, height int) int {
	margin := min(1, max(height-1, 0)/2)
	top = max(min(top, cursor-margin), cursor+margin+1-height)
	return max(min(top, rows-height), 0)
}

// Centred returns the first of count things to show, so that one is as near to the middle as it can be.
func Centred(one, count, shown int) int { return max(min(one-shown/2, count-shown), 0) }

// around returns the part of the block, at most height lines, around a row.
func (b Block) around(row, height int) Block {
	top := Centred(row, len(b), height)
	return b[top:min(top+max(height, 0), len(b))]
}
