package views

import (
	"slices"
	"strings"
)

// A flow fills lines with running text, breaking them between words.
type flow struct {
	width int
	done  Block
	line  Line
	mark  int // a line that the caller wants to find again
}

// Wrap returns running text in this ink, broken to a width.
func (ink Ink) Wrap(text string, width int) Block {
	f := flow{width: width}
	f.add(text, ink.Text)
	return f.lines()
}

func (f *flow) add(text string, draw func(string) Line) {
	for i, paragraph := range strings.Split(strings.ReplaceAll(text, "\t", "  "), "\n") {
		if i > 0 {
			f.breakAt(len(f.line))
		}
		for j, word := range strings.Split(paragraph, " ") {
			if j > 0 && f.line.Width() >= f.width {
				f.breakAt(len(f.line))
			} else if j > 0 {
				f.line = append(f.line, draw(" ")...)
			}
			f.addWord(draw(word))
		}
	}
}

func (f *flow) addWord(word Line) {
	f.line = append(f.line, word...)
	if f.line.Width() <= f.width {
		return
	}
	for i, span := range slices.Backward(f.line) {
		if span.text == " " {
			f.breakAt(i + 1)
			break
		}
	}
	for width := f.line.Width(); width > f.width && f.width > 1; width = f.line.Width() {
		at := f.width
		if strings.HasSuffix(f.line.cut(0, at).String(), " ") {
			at-- // a wide character lies across the edge
		}
		f.done = append(f.done, f.line.cut(0, at))
		f.line = f.line.cut(at, width)
	}
}

func (f *flow) breakAt(span int) {
	f.done = append(f.done, f.line[:span:span])
	f.line = f.line[span:]
}

func (f *flow) lines() Block { return append(f.done, f.line) }
