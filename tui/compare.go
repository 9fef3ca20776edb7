package tui

import (
	"cmp"
	"slices"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/ioformats/checkpoint"
	"gqtui/views"
)

// A comparison sets two plans side by side, and scores one after the other on the same text.
type comparison struct {
	dialog *dialog
	job    backend.JobID
	plans  [2]plan.Plan
	sides  [2]views.Side
	scored int
	rival  *rival // unless nil, it is the first side
}

func (m *model) compare(a, b snapshot) {
	effects := m.calibrations[calibrationOf(a.plan)].Effects
	if effects == nil {
		effects = m.calibrations[calibrationOf(b.plan)].Effects
	}
	var change func(tensor int) float64
	if effects != nil && a.plan.Target() == b.plan.Target() {
		change = func(i int) float64 {
			before, _ := effects.Of(i, a.plan.Choice(i).Scheme)
			after, _ := effects.Of(i, b.plan.Choice(i).Scheme)
			return after - before
		}
	}
	m.showComparison(comparison{plans: [2]plan.Plan{a.plan, b.plan}, sides: [2]views.Side{m.sideOf(a), m.sideOf(b)}}, m.differences(holdingOf(a.plan), holdingOf(b.plan), change))
}

func (m *model) sideOf(s snapshot) views.Side {
	totals := s.plan.Totals()
	return views.Side{Name: s.name, Plan: s.plan.Target().Name + " " + s.plan.Method().String(), Bytes: m.fileSize.expected(totals), BitsPerWeight: totals.BitsPerWeight()}
}

func (m *model) showComparison(started comparison, differences []views.Difference) {
	c := &m.comparison
	if *c = started; c.sides[0].Damage.Certainty == views.Measured {
		c.scored++
	}
	c.dialog = newNote("Comparison", func(width int) views.Block { return views.Compare(c.sides[0], c.sides[1], differences, width) })
	m.dialog = c.dialog
	m.scoreNextSide()
}

func (m *model) scoreNextSide() {
	const chunks = 2
	if c := &m.comparison; c.scored == 0 && c.rival != nil {
		c.job = m.Worker.Submit(backend.Eval{Against: []*checkpoint.Checkpoint{c.rival.Checkpoint}, Chunks: chunks})
	} else if c.scored < len(c.plans) {
		p := c.plans[c.scored]
		unrefined := p.WithMethod(p.Method())
		c.job = m.Worker.Submit(backend.Eval{Plan: unrefined, Chunks: chunks})
	}
}

func (m *model) comparisonReport(report backend.Report) {
	c := &m.comparison
	switch r := report.(type) {
	case backend.Scored:
		c.sides[c.scored].Damage = views.Damage{KL: r.KL.Value, Error: r.KL.StdErr, Certainty: views.Measured}
	case backend.Agreed:
		c.sides[c.scored].Damage = views.Damage{KL: r.Damage.Value, Error: r.Damage.StdErr, Certainty: views.Measured}
	case backend.Done:
		if err := failure(r); err != nil {
			c.sides[c.scored].Damage = views.Damage{Certainty: views.Failed, Problem: err.Error()}
		}
		if c.scored++; c.rival != nil {
			c.rival.damage = c.sides[0].Damage
		}
		m.scoreNextSide()
	}
}

// dropComparison stops the scoring once nobody is looking.
func (m *model) dropComparison() {
	if c := &m.comparison; c.dialog != nil && !m.isOpen(c.dialog) {
		m.Worker.Cancel(c.job)
		*c = comparison{}
	}
}

// A holding gives a tensor's scheme and bytes, in a plan or in a file.
type holding func(tensor int) (scheme string, bytes int64)

func holdingOf(p plan.Plan) holding {
	return func(i int) (string, int64) { return schemeName(p.Choice(i)), p.Bytes(i) }
}

// differences gathers the tensors whose schemes differ by role, the largest change in size first. The change in KL may be nil.
func (m *model) differences(a, b holding, change func(tensor int) float64) (list []views.Difference) {
	const mostListed = 500
	for _, g := range gather(m.list.labels, m.list.all, byRole) {
		first := len(list)
		for _, i := range g.all {
			from, bytesBefore := a(i)
			to, bytesAfter := b(i)
			d := views.Difference{Name: m.list.labels[i].name, From: from, To: to}
			if d.From == d.To {
				continue
			}
			at := first + slices.IndexFunc(list[first:], func(other views.Difference) bool { return other.From == d.From && other.To == d.To })
			if at < first {
				d.Effect.Known = change != nil
				at, list = len(list), append(list, d)
			} else {
				list[at].Name = g.name
			}
			list[at].Count++
			if list[at].Bytes += bytesAfter - bytesBefore; change != nil {
				list[at].Effect.KL += change(i)
			}
		}
	}
	slices.SortStableFunc(list, func(x, y views.Difference) int { return cmp.Compare(max(y.Bytes, -y.Bytes), max(x.Bytes, -x.Bytes)) })
	return list[:min(len(list), mostListed)]
}
