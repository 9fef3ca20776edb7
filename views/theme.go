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

// DarkTheme suits a dark background.
func DarkTheme(own Colors) Theme {
	hex := lipgloss.Color
	return own.theme(hex("#2c3650"), palette{
		Faint: hex("#8a93a8"), Border: hex("#4d566b"), Accent: hex("#7ab0ff"), Key: hex("#7ab0ff"),
		Good: hex("#6fd0a0"), Fair: hex("#b5d476"), Warn: hex("#ebc86a"), Poor: hex("#f59e63"), Bad: hex("#f7707d"),
	})
}

// LightTheme suits a light background.
func LightTheme(own Colors) Theme {
	hex := lipgloss.Color
	return own.theme(hex("#dce6fa"), palette{
		Faint: hex("#646c7e"), Border: hex("#aab1c0"), Accent: hex("#1f5fd0"), Key: hex("#1f5fd0"),
		Good: hex("#13805a"), Fair: hex("#47820c"), Warn: hex("#a36800"), Poor: hex("#c4480a"), Bad: hex("#cc2440"),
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
		for _, span := range line {
			style := t.styles[span.ink]
			if span.selected {
				style = t.selected[span.ink]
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
