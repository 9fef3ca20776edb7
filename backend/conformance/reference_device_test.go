package conformance

import (
	"gqtui/internal/nn"
	"gqtui/quant"
)

// referenceDevice runs whole models on the float64 operations.
type referenceDevice struct{}

func (referenceDevice) Name() string { return "reference" }

func (referenceDevice) Load(source quant.Source) (nn.Weights, error) {
	_, rows, _ := source.Form()
	return decoded(source.Slice(0, rows)), nil
}

func (grid) Free() {}

func valuesOf(weights nn.Weights) grid {
	values, _ := weights.(grid)
	return values
}

func (referenceDevice) NewStream(bool) nn.Stream {
	return &referenceStream{memories: map[memoryKey]*memory{}}
}

type referenceStream struct {
	arrays   []grid
	memories map[memoryKey]*memory
}

type memoryKey struct {
	operation string
	slot      int
}

// remember adds any operands to an operation's memory, and returns that.
func (s *referenceStream) remember(operation string, at nn.Cursor, operands ...nn.Array) memory {
	key := memoryKey{operation, at.Slot}
	if s.memories[key] == nil {
		s.memories[key] = new(memory)
	}
	var grids []grid
	for _, operand := range operands {
		if operand != nn.None {
			grids = append(grids, s.arrays[operand])
		}
	}
	s.memories[key].write(at.Position, grids...)
	return *s.memories[key]
}

func (s *referenceStream) put(g grid) nn.Array {
	s.arrays = append(s.arrays, g)
	return nn.Array(len(s.arrays) - 1)
}

func (s *referenceStream) Activations() string      { return "f32" }
func (s *referenceStream) Keep(x nn.Array) nn.Array { return x }
func (s *referenceStream) Close()                   {}

func (s *referenceStream) Eval(x nn.Array, dst []float32) error {
	copy(dst, s.arrays[x].floats())
	return nil
}

func (s *referenceStream) Input(values []float32, width int) nn.Array {
	return s.put(fromFloats(values, width))
}

func (s *referenceStream) Embed(table nn.Weights, ids []int32) nn.Array {
	return s.put(valuesOf(table).gather(ids))
}

func (s *referenceStream) Linear(x nn.Array, w nn.Weights) nn.Array {
	return s.put(s.arrays[x].linear(valuesOf(w)))
}

func (s *referenceStream) Norm(x nn.Array, norm nn.Normalization) nn.Array {
	return s.put(s.arrays[x].norm(valuesOf(norm.Gain), valuesOf(norm.Bias), norm))
}

func (s *referenceStream) Rope(x nn.Array, rope *nn.Rope, position int) nn.Array {
	return s.put(s.arrays[x].rope(rope, position))
}

func (s *referenceStream) Add(a, b nn.Array) nn.Array { return s.put(s.arrays[a].plus(s.arrays[b])) }

func (s *referenceStream) AddBias(x nn.Array, bias nn.Weights) nn.Array {
	return s.put(s.arrays[x].plus(valuesOf(bias)))
}

func (s *referenceStream) Activate(x nn.Array, activation nn.Activation) nn.Array {
	return s.put(s.arrays[x].activate(activation))
}

func (s *referenceStream) Gate(gate, up nn.Array, activation nn.Activation) nn.Array {
	return s.put(s.arrays[gate].activate(activation).times(s.arrays[up]))
}

func (s *referenceStream) Softcap(x nn.Array, limit float32) nn.Array {
	return s.put(s.arrays[x].softcap(float64(limit)))
}

func (s *referenceStream) Rows(x nn.Array, from, to int) nn.Array {
	return s.put(s.arrays[x][from:to])
}

func (s *referenceStream) Join(parts []nn.Array) nn.Array {
	var all grid
	for _, part := range parts {
		all = append(all, s.arrays[part]...)
	}
	return s.put(all)
}

func (s *referenceStream) Columns(x nn.Array, from, to int) nn.Array {
	return s.put(s.arrays[x].columns(from, to))
}

func (s *referenceStream) LinearExperts(x, chosen nn.Array, stack nn.Stack) nn.Array {
	return s.put(s.arrays[x].linearExperts(s.arrays[chosen], valuesOf(stack.Weights), valuesOf(stack.Bias), stack.Count))
}

func (s *referenceStream) Mix(x, shares nn.Array) nn.Array {
	return s.put(s.arrays[x].mix(s.arrays[shares]))
}

func (s *referenceStream) Attention(q, k, v nn.Array, a nn.Attending, at nn.Cursor) nn.Array {
	return s.put(s.remember("Attention", at, k, v).attend(s.arrays[q], valuesOf(a.Sinks), a, at.Position))
}

func (s *referenceStream) Convolve(x nn.Array, kernel nn.Weights, at nn.Cursor) nn.Array {
	return s.put(s.remember("Convolve", at, x).convolve(valuesOf(kernel), at.Position))
}

func (s *referenceStream) Scan(q, k, v, decays, rates nn.Array, r nn.Recurrence, at nn.Cursor) nn.Array {
	return s.put(s.remember("Scan", at, q, k, v, decays, rates).scan(r, at.Position))
}

func (s *referenceStream) Mul(a, b nn.Array) nn.Array {
	return s.put(s.arrays[a].times(s.arrays[b]))
}

func (s *referenceStream) Affine(x nn.Array, factor, offset float32) nn.Array {
	return s.put(s.arrays[x].affine(float64(factor), float64(offset)))
}

func (s *referenceStream) Clamp(x nn.Array, low, high float32) nn.Array {
	return s.put(s.arrays[x].clamp(float64(low), float64(high)))
}

func (s *referenceStream) Softmax(x nn.Array) nn.Array {
	return s.put(s.arrays[x].softmax())
}

func (s *referenceStream) Sum(x nn.Array, width int) nn.Array {
	return s.put(s.arrays[x].sums(width))
}

func (s *referenceStream) TopMask(x nn.Array, width, count int) nn.Array {
	return s.put(s.arrays[x].topMask(width, count))
}

func (s *referenceStream) TopIndices(x nn.Array, count int) nn.Array {
	return s.put(s.arrays[x].topIndices(count))
}

func (s *referenceStream) Take(x, indices nn.Array) nn.Array {
	return s.put(s.arrays[x].take(s.arrays[indices]))
}

func (s *referenceStream) Pick(x nn.Array, runs nn.Runs) nn.Array {
	return s.put(s.arrays[x].pick(runs))
}

func (s *referenceStream) Concat(left, right nn.Array) nn.Array {
	return s.put(s.arrays[left].beside(s.arrays[right]))
}
