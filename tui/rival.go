package tui

import (
	"path/filepath"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/ioformats"
	"gqtui/ioformats/checkpoint"
	"gqtui/views"
)

// A rival is somebody else's quantization of the model. It is never closed, since a job may still read it.
type rival struct {
	path string
	*checkpoint.Checkpoint
	damage views.Damage // once a comparison has measured it
}

func (r *rival) name() string { return filepath.Base(r.path) }

func (r *rival) side() views.Side {
	stored := plan.Stored(r.Checkpoint)
	return views.Side{Name: r.name(), Plan: stored.Target().Name + ", as stored", Bytes: r.Bytes, BitsPerWeight: stored.Totals().BitsPerWeight(), Damage: r.damage}
}

// holding gives the scheme and the bytes that its file has for each of the model's tensors.
func (r *rival) holding(tensors []*checkpoint.Tensor) holding {
	stored := plan.Stored(r.Checkpoint)
	return func(i int) (string, int64) {
		if theirs := r.Tensor(tensors[i].Name); theirs != nil {
			return theirs.Scheme, stored.Bytes(theirs.Index)
		}
		return "left out", 0
	}
}

func (m *model) openRival() {
	file := newPathField("Their file", "", "a quantization of this model, or its hub id")
	if m.rival != nil {
		file.set(m.rival.path)
	}
	const about = "Its size, tensors and checks then stand beside the plan's. It can answer prompts, and is a point on the curve."
	m.dialog = newForm("Compare with a file", about, func() (tea.Cmd, error) {
		form, path := m.lastForm, file.path()
		switch {
		case path == "":
			return nil, errNoPath
		case m.rival != nil && path == m.rival.path && m.rival.Changed() == nil:
			m.compareWithRival()
			return nil, nil
		}
		m.dialog = form
		m.say("Reading " + file.text() + "…")
		return func() tea.Msg { // it may have to come from the hub
			c, err := ioformats.Open(m.ctx, path, ioformats.Options{})
			if err == nil {
				if err = backend.CheckComparable(m.Checkpoint, c); err != nil {
					c.Close()
				}
			}
			return outcome(func() { m.takeRival(form, &rival{path: path, Checkpoint: c}, err) })
		}, nil
	}, file)
}

func (m *model) takeRival(form *dialog, r *rival, err error) {
	if m.notice = (views.Notice{}); err != nil {
		form.problem = err.Error()
		return
	}
	if m.rival = r; m.showing(form) {
		m.compareWithRival()
	}
}

func (m *model) compareWithRival() {
	m.showComparison(comparison{rival: m.rival, plans: [2]plan.Plan{1: m.plan}, sides: [2]views.Side{m.rival.side(), m.sideOf(snapshot{name: "this plan", plan: m.plan})}},
		m.differences(m.rival.holding(m.Checkpoint.Tensors), holdingOf(m.plan), nil))
}
