package views

import (
	"cmp"
	"fmt"
	"image/color"
	"maps"
	"regexp"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// An Ink is the role of a piece of text. A Theme gives it a look.
type Ink uint8

// The inks. Good, Fair, Warn, Poor and Bad are a scale of damage.
const (
	Plain Ink = iota
	Strong
	Faint
	Border
	Accent
	Key
	Caret
	Good
	Fair
	Warn
	Poor
	Bad
	inkCount
)

// A Theme turns blocks into a terminal's text. It never paints the
// background, except under the cursor.
type Theme struct {
	ASCII            bool
	styles, selected [inkCount]string
}

// Colors replace some of a theme's.
type Colors struct {
	inks      palette
	selection color.Color
}

var (
	inkNames = map[string]Ink{
		"text": Plain, "strong": Strong, "faint": Faint, "border": Border, "accent": Accent, "key": Key,
		"good": Good, "fair": Fair, "warn": Warn, "poor": Poor, "bad": Bad,
	}
	colorForm = regexp.MustCompile(`^(#[[:xdigit:]]{6}|#[[:xdigit:]]{3}|1?\d?\d|2[0-4]\d|25[0-5])$`)
)

// ParseColors reads colours by role, each as "#rrggbb" or the number of one of the terminal's.
func ParseColors(byRole map[string]string) (c Colors, err error) {
	for _, role := range slices.Sorted(maps.Keys(byRole)) {
		switch ink, isInk := inkNames[role]; {
		case !colorForm.MatchString(byRole[role]):
			return c, fmt.Errorf(`%s takes a colour such as "#7ab0ff", or "0" to "255", not %q`, role, byRole[role])
		case isInk:
			c.inks[ink] = lipgloss.Color(byRole[role])
		case role == "selection":
			c.selection = lipgloss.Color(byRole[role])
		default:
			return c, fmt.Errorf("unknown colour %q: there are selection, %s", role, strings.Join(slices.Sorted(maps.Keys(inkNames)), ", "))
		}
	}
	return c, nil
}

type palette [inkCount]color.Color

// An ink of the 256 takes 11 bytes to switch to, and one of true colour 19. Switching is half of what a frame sends.
type indexed = ansi.IndexedColor

// DarkTheme suits a dark background.
func DarkTheme(own Colors) Theme {
	return own.theme(lipgloss.Color("#2c3650"), palette{
		Faint: indexed(246), Border: indexed(240), Accent: indexed(111), Key: indexed(111),
		Good: indexed(79), Fair: indexed(149), Warn: indexed(221), Poor: indexed(215), Bad: indexed(204),
	})
}

// LightTheme suits a light background.
func LightTheme(own Colors) Theme {
	return own.theme(lipgloss.Color("#dce6fa"), palette{
		Faint: indexed(242), Border: indexed(249), Accent: indexed(26), Key: indexed(26),
		Good: indexed(29), Fair: indexed(64), Warn: indexed(130), Poor: indexed(166), Bad: indexed(161),
	})
}

// BasicTheme uses the terminal's own 16 colours, which suit any background.
func BasicTheme(own Colors) Theme {
	return own.theme(nil, palette{
		Accent: ansi.Cyan, Key: ansi.Cyan,
		Good: ansi.Green, Fair: ansi.Green, Warn: ansi.Yellow, Poor: ansi.Yellow, Bad: ansi.Red,
	})
}

func (c Colors) theme(selection color.Color, colors palette) Theme {
	selection = cmp.Or(c.selection, selection)
	var theme Theme
	for ink := range inkCount {
		style := inkStyle(ink, cmp.Or(c.inks[ink], colors[ink]))
		if len(style) > 0 {
			theme.styles[ink] = style.String()
		}
		if selection == nil {
			theme.selected[ink] = style.Bold().String()
		} else {
			theme.selected[ink] = style.BackgroundColor(selection).String()
		}
	}
	return theme
}

func inkStyle(ink Ink, foreground color.Color) ansi.Style {
	var style ansi.Style
	switch {
	case foreground != nil:
		style = style.ForegroundColor(foreground)
	case ink == Faint || ink == Border:
		style = style.Faint()
	case ink == Caret:
		style = style.Reverse(true)
	}
	if ink == Strong || ink == Key {
		style = style.Bold()
	}
	return style
}

// Render returns the block as text with the terminal's styles.
func (t *Theme) Render(block Block) string {
	var out strings.Builder
	for y, line := range block {
		if y > 0 {
			out.WriteByte('\n')
		}
		current := ""
		for i, span := range line {
			style := t.style(span)
			if span.isGap() && t.bridges(line[i:], current) {
				style = current
			} else if span.isGap() {
				style = t.style(Span{selected: span.selected})
			}
			current = restyle(&out, current, style)
			if t.ASCII {
				span.text = inASCII(span.text)
			}
			out.WriteString(span.text)
		}
		restyle(&out, current, "")
	}
	return out.String()
}

func (t *Theme) style(span Span) string {
	if span.selected {
		return t.selected[span.ink]
	}
	return t.styles[span.ink]
}

func (s Span) isGap() bool { return s.ink != Caret && strings.TrimLeft(s.text, " ") == "" }

// bridges reports whether a gap leads to more of the present style, in which it is then cheaper to send.
func (t *Theme) bridges(line Line, style string) bool {
	end := slices.IndexFunc(line, func(s Span) bool { return !s.isGap() || s.selected != line[0].selected })
	return end > 0 && line[end].selected == line[0].selected && line[end].ink != Caret && t.style(line[end]) == style
}

func restyle(out *strings.Builder, from, to string) string {
	if from != to {
		if from != "" {
			out.WriteString(ansi.ResetStyle)
		}
		out.WriteString(to)
	}
	return to
}

// grade returns the ink of a value on a scale where higher is better.
func grade(value float64, thresholds [Bad - Good]float64) Ink {
	ink := Good
	for _, threshold := range thresholds {
		if value < threshold {
			ink++
		}
	}
	return ink
}

// outlierInk colours values by how far they stand above the typical one.
func outlierInk(typical float64) func(value float64) Ink {
	return func(value float64) Ink { return grade(-value/typical, [...]float64{-1.25, -1.6, -2.2, -3}) }
}

func decibelInk(db float64) Ink { return grade(db, [...]float64{32, 25, 19, 13}) }
func bitsInk(bits float64) Ink  { return grade(bits, [...]float64{6.5, 5, 4, 3}) }
func klInk(nats float64) Ink    { return grade(-nats, [...]float64{-0.01, -0.05, -0.2, -0.6}) }
