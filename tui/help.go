package tui

import (
	"slices"
	"strings"

	"gqtui/ioformats/checkpoint"
	"gqtui/views"
)

const legend = "~ is an estimate that an exact figure will replace. * is a substitute for a scheme that does not fit; " +
	"Stats says why. SQNR is signal over error in dB: higher is better, by about 6 for each bit. "

var measures = map[string]string{
	checkpoint.ByKL:     "how far the model's predictions moved, in nats",
	checkpoint.ByCosine: "how far the model's embeddings turned",
	checkpoint.ByScore:  "the squared change of the model's scores",
}

// openHelp lists every key, beginning with those of the pane that has the focus.
func (m *model) openHelp() {
	first := m.sectionsHere()
	rest := slices.DeleteFunc(slices.Clone(m.sections[1:]), func(s section) bool { return s.scope&m.scope() != 0 && s.scope != everywhere })
	m.dialog = newNote("Help", func(width int) views.Block {
		blocks := []views.Block{views.Faint.Wrap(legend+views.Measure+" is "+measures[views.Measure]+": lower is better.", width)}
		for _, s := range slices.Concat(first, m.sections[:1], rest) {
			blocks = append(blocks, s.help(width))
		}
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
