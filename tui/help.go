package tui

import (
	"slices"
	"strings"

	"gqtui/ioformats/checkpoint"
	"gqtui/views"
)

// glossary explains the words on the screen. Its values are rules of thumb.
func glossary() [][2]string {
	return [][2]string{
		{views.Measure, map[string]string{
			checkpoint.ByKL:     "How far the model's predictions moved from the original's. 0.01 is hard to notice, and 0.3 is plainly worse.",
			checkpoint.ByCosine: "How far the model's embeddings turned. At 0.001 searches hardly change, and at 0.05 they do.",
			checkpoint.ByScore:  "The squared change of the model's scores. 0 is the same, and above 1 rankings change.",
		}[views.Measure]},
		{"bpw", "Bits for each weight, with the scales. 8.5 loses next to nothing, and under 3 loses much."},
		{"SQNR", "A tensor's signal over its error, in dB: about 6 for each bit. 45 is good, and 10 is bad."},
		{"cos", "How alike a tensor is to its original. 0.9999 is good, and 0.95 is bad."},
		{"scheme", "How one tensor is stored, such as q4_k. A preset, such as q4_k_m, gives each tensor a scheme."},
		{"target", "The runtime that will load the export. It decides which schemes there are."},
		{"~", "An estimate, which an exact figure will replace."},
		{"*", "A substitute for a scheme that does not fit the tensor. Stats says why."},
	}
}

func drawGlossary(width int) views.Block {
	block := views.Block{views.Strong.Text("Words")}
	for _, entry := range glossary() {
		block = append(block, labelled(" "+entry[0], views.Plain, entry[1], width)...)
	}
	return block
}

// openHelp lists every key, beginning with those of the pane that has the focus.
func (m *model) openHelp() {
	first := m.sectionsHere()
	rest := slices.DeleteFunc(slices.Clone(m.sections[1:]), func(s section) bool { return s.scope&m.scope() != 0 && s.scope != everywhere })
	m.dialog = newNote("Help", func(width int) views.Block {
		blocks := []views.Block{views.Faint.Wrap("The words on the screen, such as "+views.Measure+" and SQNR, are explained at the end.", width)}
		for _, s := range slices.Concat(first, m.sections[:1], rest) {
			blocks = append(blocks, s.help(width))
		}
		blocks = append(blocks, drawGlossary(width))
		return separated(blocks...)
	})
}

func (s section) help(width int) views.Block {
	const keysWidth = 16
	block := views.Block{views.Strong.Text(s.title)}
	for _, a := range s.actions {
		keys := views.Key.Text(" " + strings.Join(a.keyNames(), " "))
		block = append(block, views.Labelled(keys, keysWidth, views.Plain.Wrap(a.about, width-keysWidth))...)
	}
	return block
}
