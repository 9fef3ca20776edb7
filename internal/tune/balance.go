package tune

import (
	"math"
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/simd"
	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

// producers returns the roles that could make a site's input in other units at no cost:
// a norm by its gain, or a matrix by its rows. At most one of them is in a layer.
func (j *job) producers(at site) []arch.Role {
	switch {
	case at.role == arch.Query, at.role == arch.QKV:
		return []arch.Role{arch.AttentionNorm}
	case at.role == arch.Output:
		return []arch.Role{arch.Value, arch.QKV}
	case j.config.Experts > 0:
		return nil
	case at.role == arch.Gate, at.role == arch.GateUp:
		return []arch.Role{arch.FeedForwardNorm}
	case j.places[arch.Place{Role: arch.Gate}] != nil:
		return []arch.Role{arch.Up}
	default:
		return []arch.Role{arch.GateUp}
	}
}

func (j *job) producer(at site, layer int) *checkpoint.Tensor {
	for _, role := range j.producers(at) {
		if t := j.places[arch.Place{Role: role, Layer: layer}]; t != nil {
			return t
		}
	}
	return nil
}

// balance returns the column scales under which a site's matrices round best, or nil.
//
// A group's step follows its weights' size σ, and a column's miss costs D. The product of
// the sums of (σ·s)² and of D/s² is least where s⁴ = D/σ².
func (c *calibrator) balance(at site, h *hessian, exposures []exposure) []float32 {
	if !c.Rescale || h.rows == 0 || c.producer(at, exposures[0].tensor.Layer) == nil {
		return nil
	}
	var sizes []float32
	for _, e := range exposures {
		sizes = added(sizes, e.columnEnergies(c.workers[0]))
	}
	coupling, costs := c.coupling(h, quant.Nesting{1, 1}), make([]float32, h.rows)
	for i, col := range coupling.Order {
		costs[col] = coupling.Weights[i]
	}
	if at.role == arch.Output {
		c.poolHeads(sizes)
		c.poolHeads(costs)
	}
	const most = 8
	usualCost, usualSize := typical(costs), typical(sizes)
	for col, cost := range costs {
		ratio := cost / usualCost / (sizes[col]/usualSize + 0.01)
		costs[col] = min(max(float32(math.Pow(float64(ratio), float64(balancePower))), 1.0/most), most)
	}
	return costs
}

// poolHeads gives the heads that share their values the sum of their figures.
func (j *job) poolHeads(figures []float32) {
	for group := range slices.Chunk(figures, len(figures)/j.config.KVHeads) {
		var sum []float32
		for head := range slices.Chunk(group, j.config.HeadDim) {
			sum = added(sum, head)
		}
		for head := range slices.Chunk(group, j.config.HeadDim) {
			copy(head, sum)
		}
	}
}

// balanced returns a layer's values, with every scaling folded in that touches only tensors which are to be
// encoded anew. The layer computes the same. Those that are neither scaled nor encoded are left out.
func (r *refiner) balanced(layer int) changes {
	values, tensors := changes{}, r.matrices(layer)
	for _, t := range tensors {
		if r.encodes(t) {
			values.open(t)
		}
		at, scales := siteOf(t.Role, 0), r.Tensors[t.Name].Scales
		elsewhere := func(other *checkpoint.Tensor) bool { return siteOf(other.Role, 0) != at }
		readers, producer := slices.DeleteFunc(slices.Clone(tensors), elsewhere), r.producer(at, layer)
		if scales == nil || r.resistsScaling(producer) || slices.ContainsFunc(readers, r.resistsScaling) {
			continue
		}
		if values.scaleColumns(t, r.Tensors[t.Name]); t != readers[0] {
			continue
		}
		if at.role == arch.Output {
			scales = r.valueScales(scales)
		}
		r.divideOutputs(values, producer, scales)
	}
	return values
}

// resistsScaling is true of a matrix that is to keep its values, or whose rows all share a scale.
func (r *refiner) resistsScaling(t *checkpoint.Tensor) bool {
	return len(t.Shape) > 1 && (!r.encodes(t) || r.schemes[t.Index].NeedsSurvey())
}

// valueScales keeps one head of each that share their values.
func (j *job) valueScales(scales []float32) (kept []float32) {
	for group := range slices.Chunk(scales, len(scales)/j.config.KVHeads) {
		kept = append(kept, group[:j.config.HeadDim]...)
	}
	return kept
}

// divideOutputs divides what a norm or a matrix gives, bias and all. A fused matrix has the values or the up projection last.
func (j *job) divideOutputs(values changes, t *checkpoint.Tensor, scales []float32) {
	if m := values.open(t); t.Role.IsNorm() {
		simd.Offset(m.Values, m.Values, j.config.GainOffset)
		simd.Divide(m.Values, m.Values, scales)
		simd.Offset(m.Values, m.Values, -j.config.GainOffset)
	} else {
		for i, scale := range scales {
			row := m.row(m.rows - len(scales) + i)
			simd.DivideBy(row, row, scale)
		}
	}
	if bias := j.places[arch.Place{Role: t.Role, Layer: t.Layer, Bias: true}]; bias != nil {
		entries := values.open(bias).Values[bias.Cols()-len(scales):]
		simd.Divide(entries, entries, scales)
	}
}

// changes holds tensors' new values.
type changes map[*checkpoint.Tensor][]float32

func (c changes) open(t *checkpoint.Tensor) matrix {
	if c[t] == nil {
		c[t] = decoded(t.Weights)
	}
	return flat(c[t], t.Cols())
}

func (c changes) scaleColumns(t *checkpoint.Tensor, p *Profile) {
	m := c.open(t)
	for i := range m.rows {
		scaleAbout(m.row(i), p.Scales, p.Centers)
	}
}

func (c changes) source(t *checkpoint.Tensor) quant.Source {
	if c[t] == nil {
		return t.Weights
	}
	return floats(c[t], t.Cols())
}
