package views

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// standIns pairs each glyph that we draw with one of ASCII.
var standIns = func() map[rune]byte {
	const (
		glyphs = "─━│┤╭╮╰╯▁▂▃▄▅▆▇█▸▾▲❯◆●○✓×→←↑↓…·−–—±"
		ascii  = "-=|+++++__..::##>v^>#*o*x><^v~.---~"
	)
	pairs := map[rune]byte{}
	for i, glyph := range []rune(glyphs) {
		pairs[glyph] = ascii[i]
	}
	return pairs
}()

// inASCII returns text of the same width that any terminal can show.
func inASCII(text string) string {
	var plain strings.Builder
	for text != "" {
		cluster, width := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
		text = text[len(cluster):]
		switch first := []rune(cluster)[0]; {
		case first <= '~':
			plain.WriteRune(first)
		case standIns[first] != 0:
			plain.WriteByte(standIns[first])
		case first&^0xff == braille:
			plain.WriteByte('.')
		default:
			plain.WriteString(strings.Repeat("?", width))
		}
	}
	return plain.String()
}
