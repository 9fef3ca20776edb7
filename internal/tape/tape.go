// Package tape differentiates a forward pass by its activations, on the CPU. Each
// operation stands beside its gradient, and a Tape that lacked one would not compile.
package tape

import (
	"slices"

	"gqtui/internal/dense"
	"gqtui/internal/nn"
	"gqtui/internal/scan"
)

// A Host is a stream that keeps its arrays where they can be read.
type Host interface {
	nn.Stream
	View(x nn.Array) dense.Matrix
	Zeros(rows, cols int) nn.Array
}

// A Tape is a stream that notes each use of a weight, and records how to take every operation backwards.
type Tape struct {
	Host Host
	// Products, Norms and Lookups are the step's uses of matrices, gains and tables.
	Products, Norms, Lookups []*Use

	steps     []func()
	gradients map[nn.Array]nn.Array
	inverses  map[*nn.Rope]*nn.Rope
	attention attentionScratch
	scanner   scan.Scanner
}

var _ nn.Stream = (*Tape)(nil)

// A Weight is a tensor on the host, in the form that a Tape takes.
type Weight struct {
	*nn.Param
	// One matrix for each expert, or just one. The transposes are there for a backward pass.
	Matrices, Transposes []nn.Weights
	Vector               []float32 // the values of a tensor that is no table or matrix
}

// Free implements nn.Weights. The CPU leaves its memory to the collector.
func (*Weight) Free() {}

// OnHost returns the host's form of weights that are not a stack, and may be nil.
func OnHost(w nn.Weights) nn.Weights {
	if w == nil {
		return nil
	}
	return w.(*Weight).Matrices[0]
}

// A Use is Y made from X by a weight, or by one expert of it.
type Use struct {
	*Weight
	Expert int
	X, Y   nn.Array
	// IDs are a table's rows, or the tokens that chose the expert.
	IDs []int32
}

// New returns a tape over a stream.
func New(host Host) *Tape {
	return &Tape{Host: host, gradients: map[nn.Array]nn.Array{}, inverses: map[*nn.Rope]*nn.Rope{}}
}

// Activations implements nn.Stream.
func (t *Tape) Activations() string { return t.Host.Activations() }

// Close implements nn.Stream.
func (t *Tape) Close() { t.Host.Close() }

// Keep implements nn.Stream. Nothing before it can be taken backwards.
func (t *Tape) Keep(x nn.Array) nn.Array {
	t.forget()
	return t.Host.Keep(x)
}

// Eval implements nn.Stream.
func (t *Tape) Eval(x nn.Array, dst []float32) error {
	t.forget()
	return t.Host.Eval(x, dst)
}

func (t *Tape) forget() {
	// These would keep a whole layer's weights in memory.
	clear(t.Products)
	clear(t.Norms)
	clear(t.Lookups)
	clear(t.steps)
	t.Products, t.Norms, t.Lookups, t.steps = t.Products[:0], t.Norms[:0], t.Lookups[:0], t.steps[:0]
	clear(t.gradients)
}

// Input implements nn.Stream.
func (t *Tape) Input(values []float32, width int) nn.Array { return t.Host.Input(values, width) }

// View returns an array's own memory.
func (t *Tape) View(x nn.Array) dense.Matrix { return t.Host.View(x) }

// Like returns zeros in the shape of x, which may be filled until an operation has read them.
func (t *Tape) Like(x nn.Array) (nn.Array, dense.Matrix) {
	m := t.View(x)
	zeros := t.Host.Zeros(m.Rows, m.Cols)
	return zeros, t.View(zeros)
}

// Backward finds the gradient of every array of the step, given that of y.
func (t *Tape) Backward(y, gradient nn.Array) {
	t.accumulate(y, gradient)
	for _, step := range slices.Backward(t.steps) {
		step()
	}
}

// Gradient returns what Backward found for x, which is zeros if y does not depend on it.
func (t *Tape) Gradient(x nn.Array) nn.Array {
	gradient, ok := t.gradients[x]
	if !ok {
		gradient, _ = t.Like(x)
	}
	return gradient
}

// record notes how y's gradient reaches what y was made from.
func (t *Tape) record(y nn.Array, back func(gradient nn.Array)) nn.Array {
	t.steps = append(t.steps, func() {
		if gradient, ok := t.gradients[y]; ok {
			back(gradient)
		}
	})
	return y
}

// recordUnary is record for a y that was made from x alone.
func (t *Tape) recordUnary(y, x nn.Array, back func(gradient nn.Array) nn.Array) nn.Array {
	return t.record(y, func(g nn.Array) { t.accumulate(x, back(g)) })
}

// recordByRow is recordUnary where each row of x's gradient, which starts as zeros, follows from the same row of y's.
func (t *Tape) recordByRow(y, x nn.Array, back func(dst, gradient []float32, row int)) nn.Array {
	return t.recordUnary(y, x, func(g nn.Array) nn.Array {
		result, m := t.Like(x)
		for row := range m.Rows {
			back(m.Row(row), t.View(g).Row(row), row)
		}
		return result
	})
}

func (t *Tape) accumulate(x, gradient nn.Array) {
	if earlier, ok := t.gradients[x]; ok {
		gradient = t.Host.Add(earlier, gradient)
	}
	t.gradients[x] = gradient
}
