package tui

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/quant"
	"gqtui/views"
)

// A picker is the schemes that the selection might take.
type picker struct {
	request   int // tells the latest from those still being worked out
	selection []int
	options   []plan.Option
	keys      [][]backend.Key // by option, for a sample of the selection
	effects   []views.Effect  // by option, once the model is calibrated
	current   int             // the option that every tensor has, or -1
	cursor    int
	stale     bool
	waiting   bool // for an earlier request to end
}

// followSelection refills the picker. For many tensors that takes longer than a frame, so it is done aside.
func (m *model) followSelection() tea.Cmd {
	const quickEnough = 256
	selection := m.list.selection()
	if !m.picker.stale && slices.Equal(selection, m.picker.selection) {
		return nil
	}
	m.picker = picker{request: m.picker.request + 1, selection: selection}
	m.derived.selection = nil
	blank, p := m.picker, m.plan
	switch {
	case len(selection) <= quickEnough:
		m.takePicker(blank.filled(p))
	case m.pickerBusy: // one at a time, so that a held key starts no crowd of them
		m.picker.waiting = true
	default:
		m.pickerBusy = true
		return func() tea.Msg { return blank.filled(p) }
	}
	return nil
}

func (m *model) takePicker(filled picker) {
	if filled.request == m.picker.request {
		m.picker, m.watching.stale = filled, true
		for _, option := range filled.options {
			would := func(i int) *quant.Scheme { return m.plan.Would(i, option.Name).Scheme }
			m.picker.effects = append(m.picker.effects, m.effectOf(filled.selection, would))
		}
	}
}

func (k picker) filled(p plan.Plan) picker {
	if len(k.selection) == 0 {
		return k
	}
	k.options = p.Options(k.selection)
	slices.SortStableFunc(k.options, func(a, b plan.Option) int { // those that do not fit go last
		return min(len(a.Reason), 1) - min(len(b.Reason), 1)
	})
	sampled := sample(k.selection, sampledMembers)
	for _, option := range k.options {
		var keys []backend.Key
		for i := 0; option.Reason == "" && i < len(sampled); i++ {
			keys = append(keys, keyOf(p, sampled[i], p.Would(sampled[i], option.Name).Scheme))
		}
		k.keys = append(k.keys, keys)
	}
	find := func(tensors []int) int {
		name := common(tensors, func(i int) string { return optionName(p.Choice(i)) })
		return slices.IndexFunc(k.options, func(o plan.Option) bool { return o.Name == name })
	}
	k.current, k.cursor = find(k.selection), max(find(k.selection[:1]), 0)
	return k
}

func optionName(choice plan.Choice) string {
	if choice.Scheme == nil || choice.Requested == plan.KeepName {
		return plan.KeepName
	}
	return choice.Scheme.Name
}

// candidates returns the legal schemes, those nearest to the cursor first.
func (k picker) candidates() []string {
	var names []string
	for distance := range 2 * len(k.options) {
		i := k.cursor + (distance+1)/2*(distance%2*2-1)
		if i >= 0 && i < len(k.options) && k.options[i].Reason == "" {
			names = append(names, k.options[i].Name)
		}
	}
	return names
}

func (m *model) drawPicker(size views.Size) views.Block { return m.pickerPane().Draw(size) }

func (m *model) pickerPane() views.Picker {
	k := m.picker
	rows := make([]views.SchemeRow, len(k.options))
	for i, option := range k.options {
		rows[i] = views.SchemeRow{
			Name: option.Name, BitsPerWeight: option.BitsPerWeight, Bytes: option.Bytes,
			Current: i == k.current, Reason: option.Reason, Signal: m.optionSignal(i), Effect: k.effects[i],
		}
	}
	return views.Picker{
		Subject: m.subject(), Rows: rows, Cursor: k.cursor,
		CurrentBytes: m.describeSelection().Bytes, Focused: m.focus == schemePane,
	}
}

func (m *model) optionSignal(option int) views.Signal {
	keys := m.picker.keys[option]
	signal := m.figures.under(keys).signal()
	if signal.Certainty == views.Measured && len(keys) < len(m.picker.selection) {
		signal.Certainty = views.Estimated
	}
	return signal
}
