package tui

import (
	"context"
	"errors"
	"math"
	"slices"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/views"
)

// watching is what the worker was last asked to measure first.
type watching struct {
	job                backend.JobID
	selection, visible []int
	stale              bool
}

// sampledMembers bounds the tensors of one row that are measured ahead of the rest.
const sampledMembers = 64

func (m *model) watch() {
	var visible []int
	for _, r := range m.list.visible(m.listHeight()) {
		visible = append(visible, sample(r.tensors(), sampledMembers)...)
	}
	selection := sample(m.list.selection(), sampledMembers)
	if !m.watching.stale && slices.Equal(selection, m.watching.selection) && slices.Equal(visible, m.watching.visible) {
		return
	}
	job := backend.Measure{Plan: m.plan, Selection: selection, Candidates: m.picker.candidates(), Visible: visible}
	m.watching = watching{job: m.Worker.Submit(job), selection: selection, visible: visible}
}

func (m *model) watchReport(report backend.Report) {
	if err := failure(report); err != nil {
		m.warn("Measuring stopped: " + err.Error())
	}
}

// failure returns the error that a job ended with, unless it was cancelled.
func failure(report backend.Report) error {
	if done, ok := report.(backend.Done); ok && !errors.Is(done.Err, context.Canceled) {
		return done.Err
	}
	return nil
}

// fileSize is the size of the plan's export, at the path in the export form if that is open.
type fileSize struct {
	job          backend.JobID
	path         string
	bytes        int64
	tensorBytes  int64 // of the plan that it was worked out for
	exact, stale bool
	problem      string
	free         int64 // on the path's disk, or 0 if that is not known
}

// expected takes another plan's headers to be as large.
func (s *fileSize) expected(other plan.Totals) int64 {
	return s.bytes + other.TensorBytes - s.tensorBytes
}

// askSize leaves the size of very many tensors an estimate until an export is in sight, as laying them out would slow every edit.
func (m *model) askSize() {
	s, path := &m.fileSize, m.pathInExportForm()
	if !s.stale && path == s.path {
		return
	}
	if s.bytes == 0 {
		s.bytes = m.plan.Export("").Estimate()
	} else {
		s.bytes = s.expected(m.totals)
	}
	*s = fileSize{path: path, bytes: s.bytes, tensorBytes: m.totals.TensorBytes}
	if path != "" {
		s.free = freeSpace(path)
	}
	if path != "" || len(m.list.all) <= manyTensors {
		s.job = m.Worker.Submit(backend.Size{Plan: m.plan, Path: path})
	}
}

func (m *model) sizeReport(report backend.Report) {
	if sized, ok := report.(backend.Sized); ok {
		m.fileSize.bytes, m.fileSize.exact = sized.Bytes, sized.Exact
	}
	if err := failure(report); err != nil {
		m.fileSize.problem = err.Error()
	}
}

// damage is the plan's KL, which the worker refines in the background.
type damage struct {
	job   backend.JobID
	asked bool // for the present plan
	views.Damage
}

// askDamage lets the first figures go ahead, since loading the models would hold them up.
func (m *model) askDamage() {
	if d := &m.damage; !d.asked && m.Checkpoint.IsQuantized() && len(m.plan.ChangedFrom(plan.Stored(m.Checkpoint))) == 0 {
		m.Worker.Cancel(d.job)
		*d = damage{asked: true, Damage: views.Damage{Certainty: views.Failed, Problem: "this file is quantized already, and the original is not here. Measure it with gqtui eval ORIGINAL --against FILE"}}
	} else if !d.asked && (!m.figures.isEmpty() || m.figures.wanted == 0) {
		d.job, d.asked, d.Stale = m.Worker.Submit(backend.LiveKL{Plan: m.plan}), true, true
	}
}

func (d *damage) take(report backend.Report) {
	switch r := report.(type) {
	case backend.PlanKL:
		if d.Stale {
			d.ByLayer, d.Ends = nil, 0
		}
		d.KL, d.Error, d.Top1, d.Stale, d.Certainty = r.KL.Value, r.KL.StdErr, r.Top1, false, views.Estimated
		if r.Final {
			d.Certainty = views.Measured
		}
	case backend.LayerKL:
		known := func(kl float64) float64 {
			if math.IsNaN(kl) {
				return 0
			}
			return kl
		}
		d.ByLayer, d.Ends, d.LayersLeft = make([]float64, len(r.Layers)), known(r.Ends), 0
		for i, kl := range r.Layers {
			if d.ByLayer[i] = known(kl); math.IsNaN(kl) {
				d.LayersLeft++
			}
		}
	}
	if err := failure(report); err != nil {
		d.Certainty, d.Problem = views.Failed, err.Error()
	}
}
