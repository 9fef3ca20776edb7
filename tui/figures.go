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

	planned       []plannedFigures // by tensor, so that sums need no look-ups
	exact, wanted int              // counts among planned
}

type plannedFigures struct {
	key      backend.Key // zero where there is nothing to measure
	measured *backend.Measured
}

func newFigures(tensors int) figures {
	return figures{
		measured: map[backend.Key]*backend.Measured{}, details: map[backend.Key]*views.Detail{},
		planned: make([]plannedFigures, tensors),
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

// follow points each tensor at its figures under a plan.
func (f *figures) follow(p plan.Plan) {
	f.exact, f.wanted = 0, 0
	for i := range f.planned {
		tensor := &f.planned[i]
		if key := keyOf(p, i, p.Choice(i).Scheme); key != tensor.key {
			*tensor = plannedFigures{key, f.measured[key]}
		}
		if tensor.key.Scheme != nil {
			f.wanted++
		}
		if isExact(tensor.measured) {
			f.exact++
		}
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
	if tensor := &f.planned[measured.Key.Tensor]; tensor.key == measured.Key {
		if tensor.measured = measured; isExact(measured) {
			f.exact++
		}
	}
}

// of returns the figures of tensors under the plan.
func (f *figures) of(tensors []int) reading {
	var r reading
	for _, i := range tensors {
		r.include(&f.planned[i])
	}
	return r
}

// under returns the figures of some keys together.
func (f *figures) under(keys []backend.Key) reading {
	var r reading
	for _, key := range keys {
		r.include(&plannedFigures{key, f.measured[key]})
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

func (r *reading) include(tensor *plannedFigures) {
	switch measured := tensor.measured; {
	case tensor.key.Scheme == nil:
	case measured == nil:
		r.rough = true
	case measured.Err != nil:
		r.problem = measured.Err.Error()
	default:
		r.Add(measured.Figures)
		r.found, r.rough = true, r.rough || measured.Estimate
	}
}
