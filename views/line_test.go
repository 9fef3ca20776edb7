package views

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func text(block Block) string {
	lines := make([]string, len(block))
	for i, line := range block {
		lines[i] = strings.TrimRight(line.String(), " ")
	}
	return strings.Join(lines, "|")
}

func TestShaping(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Plain.Text("layers.12.mlp.down_proj").shorten(11).String(), "layer…_proj"},
		{tensorName("layers.12.mlp.down_proj", 18).String(), "l.12.mlp.down_proj"},
		{Plain.Text("模型模型").Fit(6).String(), "模型 …"},
		{Plain.Text("a👩‍👩‍👧b").String(), "a👩b"},
		{text(Plain.Wrap("one two three\n\nfour", 7)), "one two|three||four"},
		{text(Plain.Wrap("模型模型模型", 5)), "模型|模型|模型"},
		{Field([]rune("abcdefgh"), 8, 4).String(), "fgh "},
		{text(columnChart([]float64{0, 1, 8, 16}, 16, 2, decibelInk)), "   █| ▁██"},
		{hintLine([]Hint{{"a", "one", 2}, {"b", "two", 0}, {"c", "six", 1}}, 12).String(), "b two  c six"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestOnlySchemesThatNoOtherBeatsAreMarked(t *testing.T) {
	measured := func(db float64) Signal { return Signal{Decibels: db, Certainty: Measured} }
	p := Picker{Rows: []SchemeRow{
		{Name: "f32", Bytes: 40, Signal: Signal{Certainty: Lossless}},
		{Name: "keep", Bytes: 20, Signal: Signal{Certainty: Lossless}},
		{Name: "q4_k", Bytes: 5, Signal: measured(23)},
		{Name: "q4_0", Bytes: 5, Signal: measured(21)},
		{Name: "q2_k", Bytes: 3, Reason: "does not fit"},
	}}
	var best []string
	for _, row := range p.Rows {
		if p.bestForItsSize(row) {
			best = append(best, row.Name)
		}
	}
	if got := strings.Join(best, " "); got != "keep q4_k" {
		t.Errorf("marked %s", got)
	}
}

func FuzzTextKeepsToItsWidth(f *testing.F) {
	for _, seed := range []string{"plain words", "模型 名字", "\x1b[2J\r\n\t\u009b", "👩‍👩‍👧❤️🇫🇷e\u0301", "\xff\xfe"} {
		f.Add(seed, uint8(7))
	}
	f.Fuzz(func(t *testing.T, input string, cells uint8) {
		width := int(cells) + 2
		for _, line := range append(Plain.Wrap(input, width), Plain.Text(input).shorten(width)) {
			shown := line.Fit(width).String()
			if line.Width() > width || ansi.StringWidthWc(shown) != width || shown != Safe(shown) {
				t.Errorf("%q at width %d gave %q", input, width, shown)
			}
		}
	})
}
