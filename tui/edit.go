package tui

import (
	"fmt"
	"strings"

	"gqtui/views"
)

func (m *model) step(direction int) {
	selection := m.list.selection()
	if len(selection) == 0 {
		m.warn("No tensor is selected")
		return
	}
	next := m.calibrated().Step(m.plan, selection, direction)
	bits := "more bits"
	if direction < 0 {
		bits = "fewer bits"
	}
	if next.Equal(m.plan) {
		m.warn(fmt.Sprintf("No scheme with %s suits %s", bits, m.subject()))
		return
	}
	if scheme := schemeOf(next, selection); scheme != mixed {
		bits = scheme
	}
	m.change(next, bits+" for "+m.subject())
}

func (m *model) applyOption() {
	if len(m.picker.options) == 0 {
		return
	}
	option, selection := m.picker.options[m.picker.cursor], m.list.selection()
	if option.Reason != "" {
		m.warn(option.Reason)
		return
	}
	m.change(m.plan.Set(selection, option.Name), fmt.Sprintf("%s for %s", option.Name, m.subject()))
	m.focusTensors()
	m.reportSubstitutes(selection)
}

// reportSubstitutes lists the tensors that could not take what they were given.
func (m *model) reportSubstitutes(selection []int) {
	const mostListed = 200
	var lines []string
	count := 0
	for _, i := range selection {
		if choice := m.plan.Choice(i); choice.Reason != "" {
			if count++; count <= mostListed {
				lines = append(lines, fmt.Sprintf("%s → %s: %s", m.list.labels[i].name, schemeName(choice), choice.Reason))
			}
		}
	}
	if count > mostListed {
		lines = append(lines, fmt.Sprintf("and %d more", count-mostListed))
	}
	if count > 0 {
		title := fmt.Sprintf("Substitutes for %d of %d tensors", count, len(selection))
		m.dialog = newNote(title, paragraph(views.Plain, strings.Join(lines, "\n")))
	}
}
