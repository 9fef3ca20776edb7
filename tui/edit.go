package tui

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gqtui/internal/plan"
	"gqtui/ioformats"
	"gqtui/quant"
	"gqtui/views"
)

// An edit is a plan on the other side of a change, and what the change was.
type edit struct {
	plan  plan.Plan
	about string
}

// change makes a plan the current one, as one step to undo.
func (m *model) change(next plan.Plan, about string) {
	if next.Equal(m.plan) {
		m.warn("No change: the plan already has " + about)
		return
	}
	m.past, m.future = append(m.past, edit{m.plan, about}), nil
	m.moveTo(next, about)
}

func (m *model) undo() { m.travel(&m.past, &m.future, "Undid ") }
func (m *model) redo() { m.travel(&m.future, &m.past, "Redid ") }

func (m *model) travel(from, to *[]edit, verb string) {
	last := (*from)[len(*from)-1]
	*from, *to = (*from)[:len(*from)-1], append(*to, edit{m.plan, last.about})
	m.moveTo(last.plan, verb+last.about)
}

func (m *model) moveTo(next plan.Plan, about string) {
	before := m.totals.TensorBytes
	m.adopt(next)
	if growth := m.totals.TensorBytes - before; growth != 0 {
		about += ": " + views.Change(growth)
	}
	m.say(about)
}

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
				lines = append(lines, fmt.Sprintf("%s → %s: %s", m.list.labels[i].name, schemeOf(m.plan, []int{i}), choice.Reason))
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

// alternative is a menu's entry for another plan, with its size.
func (m *model) alternative(name, about string, next plan.Plan, change string) choice {
	totals := next.Totals()
	figures := fmt.Sprintf("%8s %5s bpw  ", "~"+views.Bytes(m.fileSize.bytes+totals.TensorBytes-m.totals.TensorBytes), views.Bits(totals.BitsPerWeight()))
	c := newChoice(name, figures+about, func() tea.Cmd {
		m.change(next, change)
		return nil
	})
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
		m.warn("Target " + m.plan.Target().Name + " has no presets; a marks every tensor, and enter gives them one scheme")
		return
	}
	m.dialog = newMenu("Preset", "Every tensor starts again from the preset. u undoes it.", choices...)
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
	m.dialog = newMenu("Target", "Each tensor moves to the target's nearest scheme. u undoes it.", choices...)
}

func (m *model) openMethods() {
	method := func(method quant.Method, about string) choice {
		c := newChoice(method.String(), about, func() tea.Cmd {
			m.change(m.plan.WithMethod(method), "method "+method.String())
			return nil
		})
		c.Current = method == m.plan.Method()
		return c
	}
	m.dialog = newMenu("Method", "How each scheme's codes are chosen. The size stays the same.",
		method(quant.Search, "tries several scales for each group, and keeps the best"),
		method(quant.Nearest, "rounds plainly, by the upstream rule"))
}
