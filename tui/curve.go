package tui

import (
	"slices"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/views"
)

// A curve is the chart of KL against size, for fits that start from a plan.
type curve struct {
	views.Curve
	job      backend.JobID
	plan     plan.Plan
	pinned   []int
	overhead int64
}

func (m *model) openCurve() {
	if m.calibrated() == nil {
		m.openFit()
	} else {
		m.askCurve(m.plan)
	}
}

func (m *model) askCurve(p plan.Plan) {
	m.curve = curve{job: m.Worker.Submit(backend.Chart{Plan: p, Pinned: m.list.marks}), plan: p, pinned: m.list.marks}
}

func (m *model) curveReport(report backend.Report) {
	if err := failure(report); err != nil {
		m.tell("There is no curve", []string{err.Error()})
	}
	charted, ok := report.(backend.Charted)
	if !ok {
		return
	}
	const floatBits = 12 // presets of floats would stretch the chart over sizes where nothing is gained
	presets := slices.DeleteFunc(slices.Clone(charted.Presets), func(p plan.Point) bool { return 8*p.TensorBytes > floatBits*m.totals.Weights })
	c := &m.curve
	c.overhead, c.Best, c.Presets = charted.Overhead, points(charted.Curve, charted.Overhead), points(presets, charted.Overhead)
	if r := m.rival; r != nil && r.damage.KL > 0 {
		c.Presets = append(c.Presets, views.Point{Name: r.name(), Bytes: r.Bytes, KL: r.damage.KL})
	}
	calibrated := m.calibrations[calibrationOf(c.plan)]
	c.Present = views.Point{Name: "this plan", Bytes: m.totals.TensorBytes + c.overhead, KL: calibrated.Effects.KL(m.plan)}
	c.Cursor, c.Estimated = c.Present.Bytes, calibrated.Estimated
	c.slide(0)
	chart := &dialog{scope: inCurve, title: views.Measure + " against size", wide: true, text: func(width int) views.Block {
		bits := plan.Totals{TensorBytes: c.Cursor - c.overhead, Weights: m.totals.Weights}.BitsPerWeight()
		return c.Draw(views.Size{W: width, H: m.room().H - 2}, bits)
	}}
	switch {
	case m.dialog == nil:
		m.dialog = chart
	case m.dialog.scope == inNote && m.dialog.back == nil:
		m.dialog.back = chart
	default:
		m.say(m.naming("Calibrated; {curve} shows the curve"))
	}
}

func points(list []plan.Point, overhead int64) (converted []views.Point) {
	for _, p := range list {
		converted = append(converted, views.Point{Name: p.Name, Bytes: p.TensorBytes + overhead, KL: p.KL})
	}
	return converted
}

func (c *curve) slide(by int) { c.Cursor = c.Slid(by) }

func (m *model) fitAtCursor() {
	if c := m.curve; !m.busyTuning() {
		// The overhead is only close, so the smallest size asks for a little more.
		const margin = 1 << 12
		m.closeDialog()
		m.startFit(c.plan, c.pinned, plan.Budget{Bytes: max(c.Cursor, c.Best[0].Bytes+margin), RunOn: m.runOn()}, nil)
	}
}
