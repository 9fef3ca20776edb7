package conformance

import (
	"gqtui/internal/llm"
	"gqtui/quant"
)

// referenceDevice runs whole models on the float64 operations.
type referenceDevice struct{}

func (referenceDevice) Load(source quant.Source) (llm.Weights, error) {
	_, rows, _ := source.Form()
	return decoded(source.Slice(0, rows)), nil
}

func (grid) Free() {}

func valuesOf(weights llm.Weights) grid {
	values, _ := weights.(grid)
	return values
}

func (referenceDevice) NewStream(bool) llm.Stream {
	return &referenceStream{keys: map[int]grid{}, values: map[int]grid{}}
}

type referenceStream struct {
	arrays       []grid
	keys, values map[int]grid
}

func (s *referenceStream) put(g grid) llm.Array {
	s.arrays = append(s.arrays, g)
	return llm.Array(len(s.arrays) - 1)
}

func (s *referenceStream) Activations() string        { return "f32" }
func (s *referenceStream) Keep(x llm.Array) llm.Array { return x }
func (s *referenceStream) Close()                     {}

func (s *referenceStream) Eval(x llm.Array, dst []float32) error {
	copy(dst, s.arrays[x].floats())
	return nil
}

func (s *referenceStream) Input(values []float32, width int) llm.Array {
	return s.put(fromFloats(values, width))
}

func (s *referenceStream) Embed(table llm.Weights, ids []int32) llm.Array {
	return s.put(valuesOf(table).gather(ids))
}

func (s *referenceStream) Linear(x llm.Array, w llm.Weights) llm.Array {
	return s.put(s.arrays[x].linear(valuesOf(w)))
}

func (s *referenceStream) Experts(x llm.Array, m llm.Mixture) llm.Array {
	return s.put(s.arrays[x].experts(valuesOf(m.Router), valuesOf(m.Gate), valuesOf(m.Up), valuesOf(m.Down), m))
}

func (s *referenceStream) Norm(x llm.Array, norm llm.Norm) llm.Array {
	return s.put(s.arrays[x].norm(valuesOf(norm.Gain), valuesOf(norm.Bias), norm))
}

func (s *referenceStream) Rope(x llm.Array, rope *llm.Rope, position int) llm.Array {
	return s.put(s.arrays[x].rope(rope, position))
}

func (s *referenceStream) Attention(q, k, v llm.Array, a llm.Attention, layer, position int) llm.Array {
	s.keys[layer] = append(s.keys[layer][:position], s.arrays[k]...)
	s.values[layer] = append(s.values[layer][:position], s.arrays[v]...)
	return s.put(s.arrays[q].attend(s.keys[layer], s.values[layer], a))
}

func (s *referenceStream) Add(a, b llm.Array) llm.Array { return s.put(s.arrays[a].plus(s.arrays[b])) }

func (s *referenceStream) AddBias(x llm.Array, bias llm.Weights) llm.Array {
	return s.put(s.arrays[x].plus(valuesOf(bias)))
}

func (s *referenceStream) Scale(x llm.Array, factor float32) llm.Array {
	return s.put(s.arrays[x].scaled(float64(factor)))
}

func (s *referenceStream) Activate(x llm.Array, activation llm.Activation) llm.Array {
	return s.put(s.arrays[x].activate(activation))
}

func (s *referenceStream) Gate(gate, up llm.Array, activation llm.Activation) llm.Array {
	return s.put(s.arrays[gate].activate(activation).times(s.arrays[up]))
}

func (s *referenceStream) Softcap(x llm.Array, limit float32) llm.Array {
	return s.put(s.arrays[x].softcap(float64(limit)))
}

func (s *referenceStream) Rows(x llm.Array, from, to int) llm.Array {
	return s.put(s.arrays[x][from:to])
}

func (s *referenceStream) Columns(x llm.Array, from, to int) llm.Array {
	return s.put(s.arrays[x].columns(from, to))
}
