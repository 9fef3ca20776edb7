package views

import (
	"image/color"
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
type Theme struct{ styles, selected [inkCount]string }

type palette [inkCount]color.Color

// DarkTheme suits a dark background.
func DarkTheme() Theme {
	hex := lipgloss.Color
	return newTheme(hex("#2c3650"), palette{
		Faint: hex("#8a93a8"), Border: hex("#4d566b"), Accent: hex("#7ab0ff"), Key: hex("#7ab0ff"),
		Good: hex("#6fd0a0"), Fair: hex("#b5d476"), Warn: hex("#ebc86a"), Poor: hex("#f59e63"), Bad: hex("#f7707d"),
	})
}

// LightTheme suits a light background.
func LightTheme() Theme {
	hex := lipgloss.Color
	return newTheme(hex("#dce6fa"), palette{
		Faint: hex("#646c7e"), Border: hex("#aab1c0"), Accent: hex("#1f5fd0"), Key: hex("#1f5fd0"),
		Good: hex("#13805a"), Fair: hex("#5c7f12"), Warn: hex("#977000"), Poor: hex("#bf5400"), Bad: hex("#cc2440"),
	})
}

// BasicTheme uses the terminal's own 16 colours, which suit any background.
func BasicTheme() Theme {
	return newTheme(nil, palette{
		Accent: ansi.Cyan, Key: ansi.Cyan,
		Good: ansi.Green, Fair: ansi.Green, Warn: ansi.Yellow, Poor: ansi.Yellow, Bad: ansi.Red,
	})
}

func newTheme(selection color.Color, colors palette) Theme {
	var theme Theme
	for ink := range inkCount {
		style := inkStyle(ink, colors[ink])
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
