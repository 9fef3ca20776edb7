package tui

import (
	"fmt"
	"sync"

	tea "charm.land/bubbletea/v2"

	"gqtui/internal/plan"
	"gqtui/ioformats/target"
	"gqtui/quant"
	"gqtui/views"
)

// An alternative is a menu's entry for another plan, which is made only once it is needed.
type alternative struct {
	views.Item
	plan func() plan.Plan
	take func(plan.Plan)
}

// sized adds alternatives to a menu. Their sizes follow, as many large plans take longer than a frame.
func (m *model) sized(menu *dialog, alternatives []alternative) *dialog {
	const column = "%8s %5s bpw  %s"
	first := len(menu.choices)
	for i, a := range alternatives {
		c := doing(a.Name, fmt.Sprintf(column, "…", "…", a.About), func() { a.take(a.plan()) })
		if c.Current = a.Current; a.Current {
			menu.cursor = first + i
		}
		menu.choices = append(menu.choices, c)
	}
	menu.filling = func() tea.Msg {
		var sizes []plan.Totals
		for _, a := range alternatives {
			sizes = append(sizes, a.plan().Totals())
		}
		return outcome(func() {
			for i, totals := range sizes {
				menu.choices[first+i].About = fmt.Sprintf(column, "~"+views.Bytes(m.fileSize.expected(totals)), views.Bits(totals.BitsPerWeight()), alternatives[i].About)
			}
		})
	}
	return menu
}

func (m *model) changeTo(item views.Item, kind string, next func() plan.Plan) alternative {
	return alternative{item, sync.OnceValue(next), func(p plan.Plan) { m.change(p, kind+" "+item.Name) }}
}

func (m *model) openPresets() {
	var presets []alternative
	now, name := m.plan, m.plan.Name()
	for _, preset := range plan.Presets(now.Target()) {
		item := views.Item{Name: preset.Name, About: preset.About, Current: preset.Name == name}
		presets = append(presets, m.changeTo(item, "preset", func() plan.Plan { return now.WithPreset(preset) }))
	}
	if len(presets) == 0 {
		m.warn("Target " + m.plan.Target().Name + m.naming(" has no presets; {mark-all} marks every tensor, and {scheme} gives them one scheme"))
		return
	}
	m.dialog = m.sized(newMenu("Preset", m.naming("Every tensor starts again from the preset. {undo} undoes it.")), presets)
}

func (m *model) openTargets() {
	var targets []alternative
	now := m.plan
	for _, target := range target.All() {
		item := views.Item{Name: target.Name, About: target.Users, Current: target == now.Target()}
		targets = append(targets, m.changeTo(item, "target", func() plan.Plan { return now.WithTarget(target) }))
	}
	m.dialog = m.sized(newMenu("Target", m.naming("Each tensor moves to the target's nearest scheme. {undo} undoes it.")), targets)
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
