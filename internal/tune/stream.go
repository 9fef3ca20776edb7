package tune

import (
	"errors"
	"slices"

	"gqtui/internal/llm"
	"gqtui/internal/simd"
)

// A hostDevice is the CPU.
type hostDevice interface {
	WithThreads(threads int) llm.Device
}

// A hostStream keeps its arrays where we can read them.
type hostStream interface {
	llm.Stream
	View(x llm.Array) (values simd.View, rows, cols int)
	Zeros(rows, cols int) llm.Array
	CachePages(from, to int) [][]byte
}

// A stream watches a forward pass. It notes each product with a weight, and
// records how to take every operation backwards.
type stream struct {
	hostStream
	products  []*product
	norms     []*product // by their gains
	tape      []func()
	gradients map[llm.Array]llm.Array
	inverses  map[*llm.Rope]*llm.Rope
	attention attentionScratch
}

// A product is y = x·wᵀ, with the matrix of one expert.
type product struct {
	*weight
	expert int
	x, y   llm.Array
}

func newStream(device llm.Device, threads int) *stream {
	cpu, ok := device.(hostDevice)
	if !ok {
		check(errors.New("calibration runs only on the CPU"))
	}
	host := cpu.WithThreads(threads).NewStream(false).(hostStream)
	return &stream{hostStream: host, gradients: map[llm.Array]llm.Array{}, inverses: map[*llm.Rope]*llm.Rope{}}
}

func ours(w llm.Weights) *weight { return w.(*weight) }

func (s *stream) view(x llm.Array) matrix {
	values, rows, cols := s.View(x)
	return matrix{values, rows, cols}
}

// like returns zeros in the shape of x.
func (s *stream) like(x llm.Array) (llm.Array, matrix) {
	_, rows, cols := s.View(x)
	zeros := s.Zeros(rows, cols)
	return zeros, s.view(zeros)
}

// end ends a step.
func (s *stream) end() {
	check(s.Eval(s.Zeros(0, 0), nil))
	s.products, s.norms, s.tape = s.products[:0], s.norms[:0], s.tape[:0]
	clear(s.gradients)
}

// record notes how y's gradient reaches what y was made from.
func (s *stream) record(y llm.Array, back func(gradient llm.Array)) llm.Array {
	s.tape = append(s.tape, func() {
		if gradient, ok := s.gradients[y]; ok {
			back(gradient)
		}
	})
	return y
}

// reach adds to the gradient of x.
func (s *stream) reach(x, gradient llm.Array) {
	if earlier, ok := s.gradients[x]; ok {
		gradient = s.hostStream.Add(earlier, gradient)
	}
	s.gradients[x] = gradient
}

// backward finds the gradient of every array of the step, given that of y.
func (s *stream) backward(y, gradient llm.Array) {
	s.reach(y, gradient)
	for _, back := range slices.Backward(s.tape) {
		back()
	}
}

func (s *stream) Embed(table llm.Weights, ids []int32) llm.Array {
	return s.hostStream.Embed(ours(table).matrices[0], ids)
}

func (s *stream) Linear(x llm.Array, w llm.Weights) llm.Array { return s.multiply(x, ours(w), 0) }

func (s *stream) multiply(x llm.Array, w *weight, expert int) llm.Array {
	y := s.hostStream.Linear(x, w.matrices[expert])
	s.products = append(s.products, &product{w, expert, x, y})
	return s.record(y, func(g llm.Array) { s.reach(x, s.hostStream.Linear(g, w.transposes[expert])) })
}

func (s *stream) Add(a, b llm.Array) llm.Array {
	return s.record(s.hostStream.Add(a, b), func(g llm.Array) {
		s.reach(a, g)
		s.reach(b, g)
	})
}

func (s *stream) AddBias(x llm.Array, bias llm.Weights) llm.Array {
	return s.record(s.hostStream.AddBias(x, ours(bias).matrices[0]), func(g llm.Array) { s.reach(x, g) })
}

func (s *stream) Columns(x llm.Array, from, to int) llm.Array {
	return s.record(s.hostStream.Columns(x, from, to), func(g llm.Array) {
		whole, m := s.like(x)
		m.part(0, from, m.rows, to-from).copyFrom(s.view(g))
		s.reach(x, whole)
	})
}

func (s *stream) Rope(x llm.Array, rope *llm.Rope, position int) llm.Array {
	return s.record(s.hostStream.Rope(x, rope, position), func(g llm.Array) {
		if s.inverses[rope] == nil {
			inverse := &llm.Rope{HeadDim: rope.HeadDim, Frequencies: slices.Clone(rope.Frequencies), Scale: rope.Scale}
			simd.Scale(inverse.Frequencies, rope.Frequencies, -1)
			s.inverses[rope] = inverse
		}
		s.reach(x, s.hostStream.Rope(g, s.inverses[rope], position))
	})
}

func (s *stream) Norm(x llm.Array, norm llm.Norm) llm.Array {
	gain := ours(norm.Gain)
	if norm.Gain = gain.matrices[0]; norm.Bias != nil {
		norm.Bias = ours(norm.Bias).matrices[0]
	}
	y := s.hostStream.Norm(x, norm)
	s.norms = append(s.norms, &product{weight: gain, x: x, y: y})
	return s.record(y, func(g llm.Array) { s.reach(x, s.normGradient(x, g, gain.vector, norm)) })
}

func (s *stream) Attention(q, k, v llm.Array, attention llm.Attention, layer, position int) llm.Array {
	return s.record(s.hostStream.Attention(q, k, v, attention, layer, position), func(g llm.Array) {
		s.attentionGradients(q, k, v, g, attention)
	})
}

var activations = [...]func(dst, x []float32){llm.SiLU: simd.SiLU, llm.GELU: simd.GELU}

func (s *stream) Activate(x llm.Array, activation llm.Activation) llm.Array {
	return s.record(s.hostStream.Activate(x, activation), func(g llm.Array) { s.reach(x, s.throughSlope(x, g, activations[activation])) })
}

func (s *stream) Softcap(x llm.Array, limit float32) llm.Array {
	return s.record(s.hostStream.Softcap(x, limit), func(g llm.Array) {
		s.reach(x, s.throughSlope(x, g, func(dst, x []float32) { simd.Softcap(dst, x, limit) }))
	})
}

func (s *stream) Gate(gate, up llm.Array, activation llm.Activation) llm.Array {
	return s.record(s.hostStream.Gate(gate, up, activation), func(g llm.Array) {
		s.reach(up, s.hostStream.Gate(gate, g, activation))
		gradient := s.throughSlope(gate, g, activations[activation])
		m, ups := s.view(gradient), s.view(up)
		for i := range m.rows {
			simd.Mul(m.row(i), m.row(i), ups.row(i))
		}
		s.reach(gate, gradient)
	})
}
