package tui

import (
	"cmp"
	"slices"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/views"
)

// A comparison sets two plans side by side, and scores one after the other on the same text.
type comparison struct {
	dialog *dialog
	job    backend.JobID
	plans  [2]plan.Plan
	sides  [2]views.Side
	scored int
}

func (m *model) compare(a, b snapshot) {
	c := &m.comparison
	*c = comparison{plans: [2]plan.Plan{a.plan, b.plan}}
	for i, s := range []snapshot{a, b} {
		totals := s.plan.Totals()
		c.sides[i] = views.Side{
			Name: s.name, Plan: s.plan.Target().Name + " " + s.plan.Method().String(), Bytes: m.fileSize.expected(totals), BitsPerWeight: totals.BitsPerWeight(),
		}
	}
	differences := m.differences(a.plan, b.plan)
	c.dialog = newNote("Comparison", func(width int) views.Block { return views.Compare(c.sides[0], c.sides[1], differences, width) })
	m.dialog = c.dialog
	m.scoreNextSide()
}

func (m *model) scoreNextSide() {
	const chunks = 2
	if c := &m.comparison; c.scored < len(c.plans) {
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
	case backend.Done:
		if err := failure(r); err != nil {
			c.sides[c.scored].Damage = views.Damage{Certainty: views.Failed, Problem: err.Error()}
		}
		c.scored++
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

// differences gathers the tensors whose schemes differ by role, the largest change in size first.
func (m *model) differences(a, b plan.Plan) (list []views.Difference) {
	const mostListed = 500
	effects := m.calibrations[calibrationOf(a)].Effects
	if effects == nil {
		effects = m.calibrations[calibrationOf(b)].Effects
	}
	for _, g := range gather(m.list.labels, m.list.all, byRole) {
		first := len(list)
		for _, i := range g.all {
			d := views.Difference{Name: m.list.labels[i].name, From: schemeName(a.Choice(i)), To: schemeName(b.Choice(i))}
			if d.From == d.To {
				continue
			}
			at := first + slices.IndexFunc(list[first:], func(other views.Difference) bool { return other.From == d.From && other.To == d.To })
			if at < first {
				d.Effect.Known = effects != nil && a.Target() == b.Target()
				at, list = len(list), append(list, d)
			} else {
				list[at].Name = g.name
			}
			before, _ := effects.Of(i, a.Choice(i).Scheme)
			after, _ := effects.Of(i, b.Choice(i).Scheme)
			list[at].Count++
			list[at].Bytes += b.Bytes(i) - a.Bytes(i)
			list[at].Effect.KL += after - before
		}
	}
	slices.SortStableFunc(list, func(x, y views.Difference) int { return cmp.Compare(max(y.Bytes, -y.Bytes), max(x.Bytes, -x.Bytes)) })
	return list[:min(len(list), mostListed)]
}
