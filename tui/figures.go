package tui

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gqtui/backend"
	"gqtui/quant"
	"gqtui/views"
)

// figures keeps what the worker has measured. It sends each result only once.
type figures struct {
	measured map[backend.Key]backend.Measured
	details  map[backend.Key]*views.Detail
}

func newFigures() figures {
	return figures{map[backend.Key]backend.Measured{}, map[backend.Key]*views.Detail{}}
}

// take keeps a report if it is a measurement, whichever job made it.
func (f figures) take(report backend.Report) bool {
	switch r := report.(type) {
	case backend.Measured:
		if _, known := f.measured[r.Key]; !known || !r.Estimate {
			f.measured[r.Key] = r
		}
	case backend.Detail:
		f.details[r.Key] = views.NewDetail(r.Histogram, r.Limit, r.RowError)
	default:
		return false
	}
	return true
}

// A reading is the figures of several tensors together.
type reading struct {
	quant.Figures
	found, rough bool
	problem      string
}

func (r reading) signal() views.Signal {
	db, defined := r.SQNR()
	switch {
	case r.problem != "":
		return views.Signal{Certainty: views.Failed}
	case !r.found && r.rough:
		return views.Signal{Certainty: views.Pending}
	case r.found && r.Lossless() && r.rough:
		return views.Signal{Certainty: views.Pending}
	case r.found && r.Lossless():
		return views.Signal{Certainty: views.Lossless}
	case !r.found || !defined:
		return views.Signal{Certainty: views.Undefined}
	case r.rough:
		return views.Signal{Decibels: db, Certainty: views.Estimated}
	default:
		return views.Signal{Decibels: db, Certainty: views.Measured}
	}
}

// read adds up the figures of tensors, each under the scheme given for it.
func (m *model) read(tensors []int, scheme func(tensor int) *quant.Scheme) reading {
	var r reading
	for _, i := range tensors {
		s := scheme(i)
		if s == nil || m.leftOut(i) != "" {
			continue
		}
		measured, known := m.figures.measured[backend.KeyOf(m.plan, i, s)]
		switch {
		case !known:
			r.rough = true
		case measured.Err != nil:
			r.problem = measured.Err.Error()
		default:
			r.Add(measured.Figures)
			r.found, r.rough = true, r.rough || measured.Estimate
		}
	}
	return r
}

// measured returns the figures of tensors under the plan.
func (m *model) measured(tensors []int) reading {
	return m.read(tensors, func(i int) *quant.Scheme { return m.plan.Choice(i).Scheme })
}

func (m *model) leftOut(tensor int) string {
	return m.plan.Target().LeftOut(m.Checkpoint.Tensors[tensor])
}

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
}

func (m *model) askSize() {
	s := &m.fileSize
	path := m.pathInExportForm()
	if !s.stale && path == s.path {
		return
	}
	if s.bytes == 0 {
		s.bytes = m.plan.Export("").Estimate()
	} else {
		s.bytes += m.totals.TensorBytes - s.tensorBytes // the headers hardly change
	}
	m.Worker.Cancel(s.job)
	*s = fileSize{job: m.Worker.Submit(backend.Size{Plan: m.plan, Path: path}), path: path, bytes: s.bytes, tensorBytes: m.totals.TensorBytes}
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
	stale bool
	views.Damage
}

func (m *model) askDamage() {
	if d := &m.damage; d.stale {
		d.job, d.stale, d.Stale = m.Worker.Submit(backend.LiveKL{Plan: m.plan}), false, true
	}
}

func (d *damage) take(report backend.Report) {
	switch r := report.(type) {
	case backend.PlanKL:
		if d.Stale {
			d.ByLayer, d.Ends = nil, 0
		}
		d.KL, d.Error, d.Stale, d.Certainty = r.KL.Value, r.KL.StdErr, false, views.Estimated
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
		d.Certainty, d.Problem = views.Failed, fmt.Sprint(err)
	}
}
