package tui

import (
	"errors"
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"gqtui/internal/plan"
	"gqtui/internal/saved"
	"gqtui/views"
)

// A snapshot is a plan with a name.
type snapshot struct {
	name string
	plan plan.Plan
	own  bool // as opposed to another explorer's latest plan
}

// snapshots leaves out any that do not suit the model.
func (m *model) snapshots() (list []snapshot) {
	for i, step := range slices.Concat(m.work.Snapshots, m.work.Others) {
		if p, err := step.Plan.Restore(m.Checkpoint); err == nil {
			list = append(list, snapshot{step.Name, p, i < len(m.work.Snapshots)})
		}
	}
	return list
}

func (m *model) openSnapshots() {
	var entries []alternative
	all := m.snapshots()
	for _, s := range all {
		item := views.Item{Name: s.name, About: s.plan.Target().Name + " " + s.plan.Name()}
		entries = append(entries, alternative{item, func() plan.Plan { return s.plan }, func(plan.Plan) { m.openSnapshot(s, all) }})
	}
	take := doing("Take a snapshot…", "of the present plan", m.openNewSnapshot)
	m.dialog = m.sized(newMenu("Snapshots", "A snapshot is a plan with a name, to return to or compare with.", take), entries)
}

func (m *model) openNewSnapshot() {
	usual := fmt.Sprintf("%s, %s", m.plan.Name(), views.Bytes(m.fileSize.bytes))
	field := newField("Name", "", usual)
	m.dialog = newForm("Take a snapshot", "", func() (tea.Cmd, error) {
		name := field.text()
		if name == "" {
			name = usual
		}
		if slices.ContainsFunc(m.work.Snapshots, func(s saved.Step) bool { return s.Name == name }) {
			return nil, errors.New("a snapshot has that name already; type another")
		}
		m.record(saved.Change{Snapshot: &saved.Step{Name: name, Plan: m.plan.State()}})
		m.say("Took the snapshot " + name)
		return nil, nil
	}, field)
}

func (m *model) openSnapshot(s snapshot, all []snapshot) {
	choices := []choice{
		doing("Compare with the present plan", "", func() { m.compare(s, snapshot{name: "the present plan", plan: m.plan}) }),
		doing("Restore", m.naming("{undo} undoes it"), func() { m.change(s.plan, "snapshot "+s.name) }),
	}
	for _, other := range all {
		if other.name != s.name {
			choices = append(choices, doing("Compare with "+other.name, "", func() { m.compare(s, other) }))
		}
	}
	if s.own {
		choices = append(choices, doing("Delete", "", func() {
			m.record(saved.Change{Forget: s.name})
			m.say("Deleted the snapshot " + s.name)
		}))
	}
	m.dialog = newMenu(s.name, "", choices...)
}
