package tune

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"gqtui/internal/dense"
	"gqtui/internal/llm"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
	"gqtui/internal/tape"
	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

// A part is one layer on the device, or the ends: what comes before and after the layers.
type part struct {
	layer   int
	weights map[string]nn.Weights // by path; each is a *tape.Weight
	source  func(*checkpoint.Tensor) quant.Source
}

func experts(t *checkpoint.Tensor) int {
	if len(t.Shape) == 3 {
		return t.Shape[0]
	}
	return 1
}

// tensors returns those of a layer, or of the ends, in the checkpoint's order.
func (j *job) tensors(layer int) []*checkpoint.Tensor {
	all := slices.DeleteFunc(slices.Collect(maps.Values(j.byPath)), func(t *checkpoint.Tensor) bool { return t.Entry.Layer != layer })
	slices.SortFunc(all, func(a, b *checkpoint.Tensor) int { return a.Index - b.Index })
	return all
}

// matrices returns a layer's tensors that can be quantized.
func (j *job) matrices(layer int) []*checkpoint.Tensor {
	return slices.DeleteFunc(j.tensors(layer), func(t *checkpoint.Tensor) bool { return !t.Entry.CanBeQuantized() })
}

// release lets the system take back the pages of a layer's files.
func (j *job) release(layer int) {
	for _, t := range j.tensors(layer) {
		t.Release(0, t.Rows())
	}
}

// multiplies reports whether the forward pass multiplies by a tensor.
func multiplies(t *checkpoint.Tensor) bool { return t.Entry.Kind == nn.Matrix }

// isLast reports whether a tensor is the head's matrix, or one of a projector's.
func (j *job) isLast(t *checkpoint.Tensor) bool {
	return slices.ContainsFunc(j.tower.LastMatrices(), func(w *nn.Param) bool { return w.Path == t.Entry.Path })
}

func isGain(t *checkpoint.Tensor) bool { return t.Entry.Kind == nn.Gain }

func stored(t *checkpoint.Tensor) quant.Source { return t.Weights }

// load puts a layer on the device, with each tensor's values from a source.
func (j *job) load(layer int, source func(*checkpoint.Tensor) quant.Source) (*part, error) {
	return j.loadAs(layer, source, func(*checkpoint.Tensor) *quant.Scheme { return nil })
}

func (j *job) loadStored(layer int) (*part, error) { return j.load(layer, stored) }

// loadRounded loads the original in 8 bits, which is faster to multiply by and shows much the same inputs
// and gradients. Small matrices cost little as they are, and routers and gates are among them.
func (j *job) loadRounded(layer int) (*part, error) {
	const small = 1 << 19
	defer j.release(layer)
	return j.loadAs(layer, stored, func(t *checkpoint.Tensor) *quant.Scheme {
		if t.IsQuantized() || !multiplies(t) || t.Rows()*t.Cols() <= small {
			return nil
		}
		return fastest(t.Cols())
	})
}

func fastest(cols int) *quant.Scheme {
	if quant.Q8_0.Fits(cols) {
		return quant.Q8_0
	}
	return quant.BF16
}

// loadAs rounds each tensor to a scheme, unless that is nil.
func (j *job) loadAs(layer int, source func(*checkpoint.Tensor) quant.Source, scheme func(*checkpoint.Tensor) *quant.Scheme) (*part, error) {
	for _, w := range j.workers {
		w.pass.Weights = nil // so that the last layer can be freed
	}
	p, tensors := &part{layer, map[string]nn.Weights{}, source}, j.tensors(layer)
	for _, t := range tensors {
		w := &tape.Weight{Param: &t.Entry.Param, Matrices: make([]nn.Weights, experts(t))}
		if p.weights[w.Path] = w; !t.Entry.CanBeQuantized() {
			w.Vector = decoded(source(t))
		}
	}
	return p, j.eachExpert(p, tensors, func(w *worker, t *checkpoint.Tensor, rows window, into *tape.Weight) (err error) {
		into.Matrices[rows.first/rows.count], err = j.loadMatrix(w, rows, scheme(t))
		return err
	})
}

// eachExpert shares out the matrices of some tensors, the largest first.
func (j *job) eachExpert(p *part, tensors []*checkpoint.Tensor, do func(*worker, *checkpoint.Tensor, window, *tape.Weight) error) error {
	type matrix struct {
		*checkpoint.Tensor
		rows window
	}
	var all []matrix
	for _, t := range tensors {
		for expert, rows := 0, t.Rows()/experts(t); expert < experts(t); expert++ {
			all = append(all, matrix{t, window{p.source(t), expert * rows, rows}})
		}
	}
	slices.SortStableFunc(all, func(a, b matrix) int { return cmp.Compare(b.rows.count*b.Cols(), a.rows.count*a.Cols()) })
	return j.each(len(all), func(w *worker, i int) error {
		return do(w, all[i].Tensor, all[i].rows, p.weights[all[i].Entry.Path].(*tape.Weight))
	})
}

func (j *job) loadMatrix(w *worker, source quant.Source, scheme *quant.Scheme) (nn.Weights, error) {
	if own, _, _ := source.Form(); scheme == nil || scheme == own {
		return j.options.Device.Load(source)
	}
	r := &rounded{Source: source, scheme: scheme, worker: w}
	weights, err := j.options.Device.Load(r)
	return weights, cmp.Or(r.err, err)
}

// transpose readies a part's matrices for a backward pass.
func (j *job) transpose(p *part) error {
	defer j.release(p.layer)
	tensors := slices.DeleteFunc(j.tensors(p.layer), func(t *checkpoint.Tensor) bool { return !multiplies(t) && !j.isLast(t) })
	for _, t := range tensors {
		p.weights[t.Entry.Path].(*tape.Weight).Transposes = make([]nn.Weights, experts(t))
	}
	return j.eachExpert(p, tensors, func(w *worker, t *checkpoint.Tensor, rows window, into *tape.Weight) (err error) {
		m := quant.NewMatrix(quant.BF16, t.Cols(), rows.count)
		for first := 0; first < rows.count; first += dense.Edge {
			w.rows.Set(dense.Flat(w.decode(rows, first, min(first+dense.Edge, rows.count)), t.Cols()))
			w.columns.Transpose(w.rows)
			for col := range m.Rows {
				simd.NarrowBF16(m.Data[2*(col*m.Cols+first):][:2*w.columns.Cols], w.columns.Row(col))
			}
		}
		into.Transposes[rows.first/rows.count], err = j.loadMatrix(w, m, fastest(m.Cols))
		return err
	})
}

func (p *part) dropTransposes(matrices []*nn.Param) {
	for _, matrix := range matrices {
		p.weights[matrix.Path].(*tape.Weight).Transposes = nil
	}
}

// A window is some rows of a source.
type window struct {
	quant.Source
	first, count int
}

func (w window) Form() (scheme *quant.Scheme, rows, cols int) {
	scheme, _, cols = w.Source.Form()
	return scheme, w.count, cols
}

func (w window) Slice(from, to int) quant.Matrix { return w.Source.Slice(w.first+from, w.first+to) }

// A rounded source is rounded plainly as it is read, so that the whole is never held twice.
type rounded struct {
	quant.Source
	scheme *quant.Scheme

	sync.Mutex
	worker *worker
	err    error
}

func (r *rounded) Form() (scheme *quant.Scheme, rows, cols int) {
	_, rows, cols = r.Source.Form()
	return r.scheme, rows, cols
}

func (r *rounded) Slice(from, to int) quant.Matrix {
	r.Lock()
	defer r.Unlock()
	_, _, cols := r.Form()
	m := quant.NewMatrix(r.scheme, to-from, cols)
	for first := 0; first < m.Rows; first += dense.Edge {
		dst := m.Slice(first, min(first+dense.Edge, m.Rows))
		values := r.worker.decode(r.Source, from+first, from+first+dst.Rows)
		if _, err := r.worker.encoder.Encode(&dst, values, quant.Options{Method: quant.Nearest}); err != nil {
			r.err = llm.ErrNonFinite
		}
	}
	return m
}

func decoded(source quant.Source) []float32 {
	_, rows, _ := source.Form()
	return new(worker).decode(source, 0, rows)
}

// floats sees values as a matrix of F32.
func floats(values []float32, cols int) quant.Matrix {
	return quant.Matrix{Scheme: quant.F32, Rows: len(values) / cols, Cols: cols, Data: simd.Bytes(values)}
}
