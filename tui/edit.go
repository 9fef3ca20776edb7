package tui

import (
	"fmt"
	"strings"

	"gqtui/internal/plan"
	"gqtui/ioformats"
	"gqtui/quant"
	"gqtui/views"
)

func (m *model) step(direction int) {
	selection := m.list.selection()
	if len(selection) == 0 {
		m.warn("No tensor is selected")
		return
	}
	next := m.plan.Step(selection, direction)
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
				lines = append(lines, fmt.Sprintf("%s → %s: %s", m.list.labels[i].name, schemeName(m.plan, i), choice.Reason))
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

// aboutFileBytes takes another plan's headers to be as large as this one's.
func (m *model) aboutFileBytes(other plan.Totals) int64 {
	return m.fileSize.bytes + other.TensorBytes - m.totals.TensorBytes
}

// sizeOf returns another plan's figures, as a column of a menu.
func (m *model) sizeOf(other plan.Plan) string {
	totals := other.Totals()
	return fmt.Sprintf("%8s %5s bpw  ", "~"+views.Bytes(m.aboutFileBytes(totals)), views.Bits(totals.BitsPerWeight()))
}

// alternative is a menu's entry for another plan, with its size.
func (m *model) alternative(name, about string, next plan.Plan, change string) choice {
	c := doing(name, m.sizeOf(next)+about, func() { m.change(next, change) })
	c.Current = next.Equal(m.plan)
	return c
}

func (m *model) openPresets() {
	var choices []choice
	for _, preset := range plan.Presets(m.plan.Target()) {
		if next, err := m.plan.WithPreset(preset.Name); err == nil {
			choices = append(choices, m.alternative(preset.Name, preset.About, next, "preset "+preset.Name))
		}
	}
	if len(choices) == 0 {
		m.warn("Target " + m.plan.Target().Name + m.naming(" has no presets; {mark-all} marks every tensor, and {scheme} gives them one scheme"))
		return
	}
	m.dialog = newMenu("Preset", m.naming("Every tensor starts again from the preset. {undo} undoes it."), choices...)
}

var targetUsers = map[*ioformats.Target]string{
	ioformats.GGUF:              "llama.cpp, Ollama",
	ioformats.MLX:               "mlx-lm",
	ioformats.CompressedTensors: "vLLM, transformers",
	ioformats.Safetensors:       "floats, plain integers, ternary",
	ioformats.JSON:              "plain integers as text",
}

func (m *model) openTargets() {
	var choices []choice
	for _, target := range ioformats.Targets() {
		choices = append(choices, m.alternative(target.Name, targetUsers[target], m.plan.WithTarget(target), "target "+target.Name))
	}
	m.dialog = newMenu("Target", m.naming("Each tensor moves to the target's nearest scheme. {undo} undoes it."), choices...)
}

func (m *model) openMethods() {
	method := func(method quant.Method, about string) choice {
		c := doing(method.String(), about, func() { m.change(m.plan.WithMethod(method), "method "+method.String()) })
		c.Current = method == m.plan.Method()
		return c
	}
	choices := []choice{
		method(quant.Search, "tries several scales for each group, and keeps the best"),
		method(quant.Nearest, "rounds plainly, by the upstream rule"),
	}
	if cannotRun(m) == "" {
		choices = append(choices, method(quant.Calibrated, "runs the model first, to learn which errors matter"))
	}
	m.dialog = newMenu("Method", "How each scheme's codes are chosen. The size stays the same.", choices...)
}
