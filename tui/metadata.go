package tui

import (
	"slices"

	"gqtui/ioformats/checkpoint"
	"gqtui/views"
)

func (m *model) openMetadata() {
	c := m.Checkpoint
	list := &dialog{scope: inFinder, title: "Metadata", wide: true}
	var choices []choice
	for _, entry := range slices.Concat(m.facts(), c.Settings(), c.Metadata) {
		choices = append(choices, doing(entry.Key, entry.Value, func() {
			m.dialog = list
			m.tell(entry.Key, []string{entry.Value})
		}))
	}
	m.dialog, list.finder = list, newFinder("search keys and values", among(choices))
}

// facts are what the explorer knows of the model besides its metadata.
func (m *model) facts() []checkpoint.Field {
	c := m.Checkpoint
	return []checkpoint.Field{
		{Key: "path", Value: c.Path}, {Key: "format", Value: c.Format}, {Key: "size", Value: exactSize(c.Bytes)},
		{Key: "tensors", Value: views.Integer(int64(len(c.Tensors)))}, {Key: "weights", Value: views.Integer(m.totals.Weights)},
	}
}
