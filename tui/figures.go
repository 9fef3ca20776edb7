package tui

import (
	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/quant"
	"gqtui/views"
)

// figures keeps what the worker has measured. It sends each result only once.
type figures struct {
	measured map[backend.Key]*backend.Measured
	details  map[backend.Key]*views.Detail

	// By tensor, under the plan, so that sums need no look-ups.
	keys          []backend.Key // zero where there is nothing to measure
	readings      []reading
	exact, wanted int // counts of tensors
}

func newFigures(tensors int) figures {
	return figures{
		measured: map[backend.Key]*backend.Measured{}, details: map[backend.Key]*views.Detail{},
		keys: make([]backend.Key, tensors), readings: make([]reading, tensors),
	}
}

func isExact(measured *backend.Measured) bool { return measured != nil && !measured.Estimate }

// keyOf is zero for a tensor that has no weights, or that the target leaves out.
func keyOf(p plan.Plan, tensor int, scheme *quant.Scheme) backend.Key {
	if scheme == nil || p.Target().LeftOut(p.Checkpoint().Tensors[tensor]) != "" {
		return backend.Key{}
	}
	return backend.KeyOf(p, tensor, scheme)
}

// follow points the tensors that have changed at their figures under a plan.
func (f *figures) follow(p plan.Plan, changed []int) {
	for _, i := range changed {
		f.set(i, keyOf(p, i, p.Choice(i).Scheme))
	}
}

func (f *figures) set(tensor int, key backend.Key) {
	f.count(tensor, -1)
	f.keys[tensor], f.readings[tensor] = key, f.reading(key)
	f.count(tensor, 1)
}

func (f *figures) count(tensor, by int) {
	if f.keys[tensor].Scheme != nil {
		if f.wanted += by; !f.readings[tensor].rough {
			f.exact += by
		}
	}
}

func (f *figures) reading(key backend.Key) reading {
	switch measured := f.measured[key]; {
	case key.Scheme == nil:
		return reading{}
	case measured == nil:
		return reading{rough: true}
	case measured.Err != nil:
		return reading{problem: measured.Err.Error()}
	default:
		return reading{Figures: measured.Figures, found: true, rough: measured.Estimate}
	}
}

// take keeps a report if it is a measurement, whichever job made it.
func (f *figures) take(report backend.Report) bool {
	switch r := report.(type) {
	case backend.Measured:
		f.keep(&r)
	case backend.Detail:
		f.details[r.Key] = views.NewDetail(r.Histogram, r.Limit, r.RowError)
	default:
		return false
	}
	return true
}

func (f *figures) keep(measured *backend.Measured) {
	if isExact(f.measured[measured.Key]) {
		return
	}
	f.measured[measured.Key] = measured
	if key := measured.Key; f.keys[key.Tensor] == key {
		f.set(key.Tensor, key)
	}
}

// of returns the figures of tensors under the plan.
func (f *figures) of(tensors []int) reading {
	var r reading
	for _, i := range tensors {
		r.include(&f.readings[i])
	}
	return r
}

// under returns the figures of some keys together.
func (f *figures) under(keys []backend.Key) reading {
	var r reading
	for _, key := range keys {
		r.include(new(f.reading(key)))
	}
	return r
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
	case r.rough && (!r.found || r.Lossless()):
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

func (r *reading) include(other *reading) {
	if other.found {
		r.Add(other.Figures)
	}
	if other.problem != "" {
		r.problem = other.problem
	}
	r.found, r.rough = r.found || other.found, r.rough || other.rough
}
