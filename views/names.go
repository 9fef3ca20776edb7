package views

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// tensorName fits a dotted name by cutting its leading words to their initials,
// since it is the numbers and the last word that tell tensors apart.
func tensorName(name string, width int) Line {
	const mostWords = 16
	if Plain.Text(name).Width() > width {
		name = strings.Replace(name, "self_attn.", "attn.", 1)
	}
	words, line := strings.SplitN(name, ".", mostWords), Plain.Text(name)
	for i := 0; i < len(words)-1 && line.Width() > width; i++ {
		if initial, size := utf8.DecodeRuneInString(words[i]); unicode.IsLetter(initial) {
			words[i] = words[i][:size]
			line = Plain.Text(strings.Join(words, "."))
		}
	}
	return line.shorten(width)
}

var schemeShortener = strings.NewReplacer("_channel", "_ch", "_tensor", "_t", "affine", "aff")

// longestShortScheme is the length of int8_asym_channel as schemeName shortens it, and of affine4_g128 in full.
const longestShortScheme = 12

// schemeName shortens the longest names where they do not fit, and all of a kind alike.
func schemeName(name string, width int) string {
	if len(name) > width || width < longestShortScheme {
		return schemeShortener.Replace(name)
	}
	return name
}

// schemeWidths returns the least and the most room that a column of these schemes takes.
func schemeWidths(names []string) (least, most int) {
	least, most = len("scheme"), len("scheme")
	for _, name := range names {
		if least, most = max(least, len(schemeName(name, 0))), max(most, len(name)); strings.HasPrefix(name, "affine") {
			most = max(most, longestShortScheme)
		}
	}
	return least, most
}
