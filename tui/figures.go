package tui

import (
	"errors"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/quant"
	"gqtui/views"
)

// figures keeps what the worker has measured. It sends each result only once.
type figures struct {
	results  []result // the first stands for all that are awaited
	problems map[int32]string
	places   backend.KeyTable[int32] // in results
	details  map[backend.Key]detail

	// planned has each tensor's column of places under the plan, or nil where there is nothing to measure.
	planned       []*[]int32
	exact, wanted int // counts of tensors
}

// A result holds no pointer, so that the collector skips all of them.
type result struct {
	quant.Figures
	found, rough, failed bool
	refused              bool // an export would fail too
}

type detail struct {
	*views.Detail
	exact bool
}

func newFigures(tensors int) figures {
	return figures{
		results: append(make([]result, 0, 2*tensors), result{rough: true}), problems: map[int32]string{},
		places: backend.NewKeyTable[int32](tensors), details: map[backend.Key]detail{}, planned: make([]*[]int32, tensors),
	}
}

func (f *figures) isEmpty() bool { return len(f.results) == 1 }

// keyOf is zero for a tensor that has no weights, or that the target leaves out.
func keyOf(p plan.Plan, tensor int, choice *plan.Choice) backend.Key {
	if choice.Scheme == nil || choice.LeftOut != "" {
		return backend.Key{}
	}
	return backend.KeyOf(p, tensor, choice.Scheme)
}

// follow points the tensors that have changed at their figures under a plan.
func (f *figures) follow(p plan.Plan, changed []int) {
	columns := map[*plan.Choice]*[]int32{}
	for _, i := range changed {
		choice := p.Choice(i)
		column, known := columns[choice]
		if !known {
			if key := keyOf(p, i, choice); key.Scheme != nil {
				column = new(f.places.Column(key))
			}
			columns[choice] = column
		}
		f.count(i, -1)
		f.planned[i] = column
		f.count(i, 1)
	}
}

func (f *figures) count(tensor, by int) {
	if column := f.planned[tensor]; column != nil {
		if f.wanted += by; !f.results[(*column)[tensor]].rough {
			f.exact += by
		}
	}
}

// take keeps a report if it is a measurement, whichever job made it.
func (f *figures) take(report backend.Report) bool {
	switch r := report.(type) {
	case backend.Measured:
		f.keep(r)
	case backend.Detail:
		f.details[r.Key] = detail{views.NewDetail(r.Histogram, r.Limit, r.RowError, r.Estimate), !r.Estimate}
	default:
		return false
	}
	return true
}

func (f *figures) keep(measured backend.Measured) {
	place := f.places.At(measured.Key)
	if !f.results[*place].rough {
		return
	}
	f.count(measured.Key.Tensor, -1)
	if *place == 0 {
		*place, f.results = int32(len(f.results)), append(f.results, result{})
	}
	f.results[*place] = result{Figures: measured.Figures, found: measured.Err == nil, rough: measured.Estimate, failed: measured.Err != nil}
	if measured.Err != nil {
		_, nonFinite := errors.AsType[*quant.NonFiniteError](measured.Err)
		f.problems[*place], f.results[*place].refused = measured.Err.Error(), !nonFinite || !measured.Key.Scheme.IsFloat()
	}
	f.count(measured.Key.Tensor, 1)
}

// of returns the figures of tensors under the plan.
func (f *figures) of(tensors []int) (sum reading) {
	for _, i := range tensors {
		if column := f.planned[i]; column != nil {
			f.add(&sum, (*column)[i])
		}
	}
	return sum
}

// under returns the figures of some keys together.
func (f *figures) under(keys []backend.Key) (sum reading) {
	for _, key := range keys {
		if key.Scheme != nil {
			f.add(&sum, *f.places.At(key))
		}
	}
	return sum
}

func (f *figures) add(sum *reading, place int32) {
	r := &f.results[place]
	if r.found {
		sum.Add(r.Figures)
	} else if r.failed {
		sum.problem, sum.refused = f.problems[place], sum.refused || r.refused
	}
	sum.found, sum.rough = sum.found || r.found, sum.rough || r.rough
}

// A reading is the figures of several tensors together.
type reading struct {
	quant.Figures
	found, rough, refused bool
	problem               string
}

func (r reading) signal() views.Signal {
	db, defined := r.SQNR()
	switch {
	case r.problem != "":
		return views.Signal{Certainty: views.Failed, Storable: !r.refused}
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
