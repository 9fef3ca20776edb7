package tune

import (
	"maps"
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/llm"
	"gqtui/internal/simd"
	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

// A part is one layer on the device, or the ends: what comes before and after the layers.
type part struct {
	*llm.Model
	layer   int
	weights map[arch.Place]*weight
}

// A weight is a tensor on the device, in some version.
type weight struct {
	*checkpoint.Tensor
	source quant.Source
	// One matrix for each expert, or just one. The transposes are there for a backward pass.
	matrices, transposes []llm.Weights
	vector               []float32 // the values of a tensor of one row
}

// Free implements llm.Weights. The CPU leaves its memory to the collector.
func (*weight) Free() {}

func experts(t *checkpoint.Tensor) int {
	if len(t.Shape) == 3 {
		return t.Shape[0]
	}
	return 1
}

// tensors returns those of a layer, or of the ends, in the checkpoint's order.
func (j *job) tensors(layer int) []*checkpoint.Tensor {
	all := slices.DeleteFunc(slices.Collect(maps.Values(j.places)), func(t *checkpoint.Tensor) bool { return t.Layer != layer })
	slices.SortFunc(all, func(a, b *checkpoint.Tensor) int { return a.Index - b.Index })
	return all
}

// load puts a layer on the device, with each tensor's values from a source.
func (j *job) load(layer int, source func(*checkpoint.Tensor) quant.Source) *part {
	tensors := j.tensors(layer)
	weights := make([]*weight, len(tensors))
	j.each(len(tensors), func(_ *worker, i int) { weights[i] = j.newWeight(tensors[i], source(tensors[i])) })
	return j.with(&part{layer: layer}, weights...)
}

func stored(t *checkpoint.Tensor) quant.Source { return t.Weights }

// with returns a part in which some weights are new.
func (j *job) with(p *part, weights ...*weight) *part {
	result, tensors := &part{layer: p.layer, weights: map[arch.Place]*weight{}}, map[arch.Place]llm.Tensor{}
	maps.Copy(result.weights, p.weights)
	for _, w := range weights {
		result.weights[w.Place] = w
	}
	for place, w := range result.weights {
		tensors[place] = llm.Tensor{Weights: w}
	}
	result.Model = llm.NewModel(j.config, tensors)
	return result
}

func (p *part) weight(role arch.Role) *weight {
	return p.weights[arch.Place{Role: role, Layer: p.layer}]
}

func (j *job) newWeight(t *checkpoint.Tensor, source quant.Source) *weight {
	w := &weight{Tensor: t, source: source}
	if t.Rows() == 1 {
		w.vector = decoded(source)
	}
	for expert, rows := 0, t.Rows()/experts(t); expert < experts(t); expert++ {
		m := source.Slice(expert*rows, (expert+1)*rows)
		if rows > 1 && t.Role != arch.Positions && m.Scheme.IsFloat() && m.Scheme != quant.BF16 && simd.HasBF16() && j.stage != Sampling {
			m = converted(m, quant.BF16)
		}
		w.matrices = append(w.matrices, must(j.Device.Load(m)))
	}
	return w
}

// multiplies reports whether the forward pass multiplies by a tensor.
func (j *job) multiplies(t *checkpoint.Tensor) bool {
	return len(t.Shape) > 1 && t.Role != arch.Positions && (t.Role != arch.Embedding || j.config.TiedHead)
}

// transpose readies a part's matrices for a backward pass.
func (j *job) transpose(p *part) {
	weights := slices.Collect(maps.Values(p.weights))
	j.each(len(weights), func(w *worker, i int) {
		t := weights[i]
		if !j.multiplies(t.Tensor) {
			return
		}
		rows, cols := t.Rows()/experts(t.Tensor), t.Cols()
		for expert := range experts(t.Tensor) {
			m := quant.NewMatrix(quant.BF16, cols, rows)
			for first := 0; first < rows; first += edge {
				w.weighted.set(flat(w.decode(t.source, expert*rows+first, expert*rows+min(first+edge, rows)), cols))
				w.strip.transpose(w.weighted)
				for col := range cols {
					simd.NarrowBF16(m.Data[2*(col*rows+first):][:2*w.strip.cols], w.strip.row(col))
				}
			}
			t.transposes = append(t.transposes, must(j.Device.Load(m)))
		}
	})
}

func decoded(source quant.Source) []float32 {
	_, rows, _ := source.Form()
	return new(worker).decode(source, 0, rows)
}

// decode returns some rows, which are valid until the next call.
func (w *worker) decode(source quant.Source, from, to int) []float32 {
	m := source.Slice(from, to)
	w.values = simd.Resize(w.values, m.Rows*m.Cols)
	m.Decode(w.values)
	return w.values
}

// floats sees values as a matrix of F32.
func floats(values []float32, cols int) quant.Matrix {
	return quant.Matrix{Scheme: quant.F32, Rows: len(values) / cols, Cols: cols, Data: simd.Bytes(values)}
}

// converted rounds a source plainly to a scheme.
func converted(source quant.Source, scheme *quant.Scheme) quant.Matrix {
	_, rows, cols := source.Form()
	m, w := quant.NewMatrix(scheme, rows, cols), &worker{encoder: quant.NewEncoder(quant.Native)}
	for first := 0; first < rows; first += edge {
		dst := m.Slice(first, min(first+edge, rows))
		if _, err := w.encoder.Encode(&dst, w.decode(source, first, first+dst.Rows), quant.Options{Method: quant.Nearest}); err != nil {
			check(llm.ErrNonFinite)
		}
	}
	return m
}

// matrices returns a layer's tensors that are not vectors.
func (j *job) matrices(layer int) []*checkpoint.Tensor {
	return slices.DeleteFunc(j.tensors(layer), func(t *checkpoint.Tensor) bool { return len(t.Shape) < 2 })
}
