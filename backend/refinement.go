package backend

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"gqtui/internal/plan"
	"gqtui/internal/store"
	"gqtui/internal/tune"
	"gqtui/quant"
)

// A refinement is the tensors that were encoded together for one plan, mapped
// from the store. The plan's other tensors are encoded each on its own.
type refinement struct {
	tensors  map[int]tune.Encoded
	mappings []store.Mapping
}

func (r *refinement) close() {
	for _, m := range r.mappings {
		m.Close()
	}
	*r = refinement{}
}

// refined returns the tensor that a key's refinement has for it, if any.
func (w *Worker) refined(key Key) (tune.Encoded, bool) {
	if key.Refinement == (plan.Digest{}) {
		return tune.Encoded{}, false
	}
	_, r, _ := w.tunings.find(plan.Digest{}, key.Refinement)
	encoded, ok := r.tensors[key.Tensor]
	return encoded, ok
}

func (w *Worker) refine(ctx context.Context, p plan.Plan, report func(Report)) error {
	known := func() bool {
		_, r, _ := w.tunings.find(plan.Digest{}, p.Refinement())
		return r != nil
	}
	if known() {
		return nil
	}
	c, err := w.calibrate(ctx, p, false, report)
	if err != nil {
		return err
	}
	return w.inLongRun(ctx, p, report, func(r *longRun) error {
		if known() {
			return nil
		}
		result := &refinement{tensors: map[int]tune.Encoded{}}
		if r.refines() && c.measured != nil {
			if err := r.refine(ctx, c.measured, result); err != nil {
				// Parts make up for one another, so some are no use without the rest.
				if result.close(); !errors.Is(err, tune.ErrMemory) {
					return err
				}
				r.notice(fmt.Sprintf("refining is skipped: %v", err))
			}
		}
		w.tunings.add(func() { w.tunings.refinements[p.Refinement()] = result })
		return nil
	})
}

// An outline is saved once a refinement is whole.
type outline struct {
	Parts   []int
	Notices []string
}

func (r *longRun) refine(ctx context.Context, measured *tune.Calibration, result *refinement) error {
	entry, err := r.open(ctx, "refinement", r.plan.Refinement())
	if err != nil {
		return err
	}
	defer entry.Close()
	s := &shelf{entry: entry, schemes: r.plan.Schemes(), result: result, parts: map[int][]tune.Encoded{}}
	var whole outline
	if entry.Load("outline", &whole) && s.hasAll(whole.Parts) {
		for _, notice := range whole.Notices {
			r.notice(notice)
		}
		return nil
	}
	if isSummary(measured) {
		if measured, err = r.measure(ctx, wholeFile); err != nil {
			return err
		}
	}
	r.store.Trim(r.plan.Totals().TensorBytes)
	r.forecast(tune.Refining)
	whole = outline{}
	r.Notice = func(text string) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		whole.Notices = append(whole.Notices, text)
		r.notice(text)
	}
	if err := r.Refine(ctx, measured, s.schemes, s); err != nil {
		return err
	}
	for part := range s.parts {
		whole.Parts = append(whole.Parts, part)
	}
	err = entry.Save("outline", whole)
	entry.Close() // so that one which is over the cap by itself goes too
	r.store.Trim(0)
	return err
}

// A shelf keeps a refinement's parts in an entry: each as a file of bytes and a list of what they are.
type shelf struct {
	entry   *store.Entry
	schemes []*quant.Scheme

	mutex  sync.Mutex
	result *refinement
	parts  map[int][]tune.Encoded
}

type shelved struct {
	Tensor, Rows, Cols int
	Global             []float32
	Figures            quant.Figures
}

// planeAlignment lets kernels read a plane as wider numbers.
const planeAlignment = 64

func padding(length int) int { return -length & (planeAlignment - 1) }

func partNames(part int) (list, data string) {
	name := "part" + strconv.Itoa(part)
	return name + ".list", name + ".data"
}

// Save implements the tuner's store.
func (s *shelf) Save(part int, tensors []tune.Encoded) error {
	var list []shelved
	var pieces [][]byte
	for _, t := range tensors {
		list = append(list, shelved{t.Tensor, t.Matrix.Rows, t.Matrix.Cols, t.Matrix.Global, t.Figures})
		for _, plane := range [][]byte{t.Matrix.Data, t.Matrix.Scales, t.Matrix.Biases} {
			pieces = append(pieces, plane, make([]byte, padding(len(plane))))
		}
	}
	listName, dataName := partNames(part)
	if err := s.entry.Write(dataName, pieces...); err != nil {
		return err
	}
	if err := s.entry.Save(listName, list); err != nil {
		return err
	}
	if _, ok := s.read(part); !ok {
		return errors.New("the cache lost what was just written to it; set " + store.DirVariable + " to another folder")
	}
	return nil
}

// Load implements the tuner's store.
func (s *shelf) Load(part int) ([]tune.Encoded, bool) {
	s.mutex.Lock()
	tensors, ok := s.parts[part]
	s.mutex.Unlock()
	if ok {
		return tensors, true
	}
	return s.read(part)
}

func (s *shelf) read(part int) (tensors []tune.Encoded, ok bool) {
	var list []shelved
	listName, dataName := partNames(part)
	if !s.entry.Load(listName, &list) {
		return nil, false
	}
	mapping, ok := s.entry.Map(dataName)
	if !ok {
		return nil, false
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.result.mappings = append(s.result.mappings, mapping)
	rest := mapping.Data
	take := func(length int) []byte {
		plane := rest[:length:length]
		rest = rest[length+padding(length):]
		return plane
	}
	for _, t := range list {
		m := quant.Matrix{Scheme: s.schemes[t.Tensor], Rows: t.Rows, Cols: t.Cols, Global: t.Global}
		data, scales, biases := m.Scheme.RowBytes(m.Cols)
		m.Data, m.Scales, m.Biases = take(m.Rows*data), take(m.Rows*scales), take(m.Rows*biases)
		s.result.tensors[t.Tensor] = tune.Encoded{Tensor: t.Tensor, Matrix: m, Figures: t.Figures}
		tensors = append(tensors, s.result.tensors[t.Tensor])
	}
	s.parts[part] = tensors
	return tensors, true
}

func (s *shelf) hasAll(parts []int) bool {
	for _, part := range parts {
		if _, ok := s.Load(part); !ok {
			return false
		}
	}
	return true
}
