package nn

import (
	"math"

	"gqtui/quant"
)

// A Device holds weights and runs the operations of a forward pass. It is safe
// for concurrent use.
type Device interface {
	// Load takes a matrix, a vector (one row) or a stack of experts (all their
	// rows). The source must stay valid until the weights are freed.
	Load(source quant.Source) (Weights, error)
	// NewStream starts a sequence of steps. An exact stream computes in float32
	// throughout; any other may round activations to 8 bits.
	NewStream(exact bool) Stream
}

// Weights are a tensor on a device. Any of its streams may use them.
type Weights interface{ Free() }

// An Array is a handle to float32 activations, one row for each token. It is
// valid in its stream until the next Keep or Eval.
type Array int32

// None stands for an operand that is left out.
const None Array = -1

// A Stream runs operations for one goroutine at a time and owns their state.
// No operation changes its inputs. A device may compute lazily, so a
// failure is held until Eval returns it.
type Stream interface {
	Operations

	// Activations names the least precision that Linear has given its input so far: "f32", "bf16" or "int8".
	Activations() string
	// Keep frees every array but x, and returns x's new handle. Calling it after
	// each layer bounds a step's memory by one layer's.
	Keep(x Array) Array
	// Eval ends a step: it copies x to dst, frees every array, and returns the
	// step's first failure.
	Eval(x Array, dst []float32) error
	// Close frees the state and the stream's memory.
	Close()
}

// Operations are what blocks are written in.
type Operations interface {
	// Input copies rows of the given width to the device.
	Input(values []float32, width int) Array
	// Embed gathers rows of a table, decoding only those.
	Embed(table Weights, ids []int32) Array
	// Linear returns x·wᵀ.
	Linear(x Array, w Weights) Array
	// LinearExperts multiplies by each expert that a token has chosen, and sets the products side by side.
	// A row of x is one input for all of them, or an input for each.
	LinearExperts(x, chosen Array, stack Stack) Array
	// Mix cuts each row of x into a run for each share, and returns their weighted sum.
	Mix(x, shares Array) Array
	Norm(x Array, norm Normalization) Array
	// Rope rotates each head; the first row is at the given position.
	Rope(x Array, rope *Rope, position int) Array

	// Attention stores k and v from the position on, forgets any later entries, and attends
	// to what is visible. If they are None, it attends to what is stored.
	Attention(q, k, v Array, attention Attending, at Cursor) Array
	// Convolve is causal and depthwise. The kernel has a row for each column of x, with the present token's factor last.
	Convolve(x Array, kernel Weights, at Cursor) Array
	// Scan runs a linear recurrence. Its decays, which are logarithms, and its rates have a column for each head.
	Scan(q, k, v, decays, rates Array, recurrence Recurrence, at Cursor) Array

	Add(a, b Array) Array
	// Mul multiplies by b, each of whose columns stands for an equal run of a's.
	Mul(a, b Array) Array
	// AddBias adds a vector to every row.
	AddBias(x Array, bias Weights) Array
	// Affine returns x·factor + offset.
	Affine(x Array, factor, offset float32) Array
	Clamp(x Array, low, high float32) Array
	Activate(x Array, activation Activation) Array
	// Gate returns activation(gate)·up.
	Gate(gate, up Array, activation Activation) Array
	// Softcap returns limit·tanh(x/limit).
	Softcap(x Array, limit float32) Array
	Softmax(x Array) Array
	// Sum adds up each run of so many columns.
	Sum(x Array, width int) Array

	// TopMask has ones for the count greatest values of each run of so many columns, and zeros for the rest.
	TopMask(x Array, width, count int) Array
	// TopIndices returns the columns of each row's count greatest values, in any order.
	TopIndices(x Array, count int) Array
	// Take returns the columns that each row of indices names.
	Take(x, indices Array) Array

	Rows(x Array, from, to int) Array
	Columns(x Array, from, to int) Array
	// Pick sets runs of columns side by side.
	Pick(x Array, runs Runs) Array
	Concat(left, right Array) Array
	// Join sets arrays of one width below each other.
	Join(parts []Array) Array
}

// A Cursor says which of a stream's states an operation uses, and the position of its first row.
// A recurrent state starts afresh at position 0, and can only go on from where it is.
type Cursor struct{ Slot, Position int }

// An Activation is a function of one value.
type Activation int

// The activations.
const (
	SiLU Activation = iota
	GELU            // the tanh approximation
	SquaredReLU
	Sigmoid
	Softplus
	Exp
	Reciprocal
	ExactGELU
	Tanh
	ActivationCount
)

// A Stack is the matrices of Count experts.
type Stack struct {
	Weights Weights
	Bias    Weights // a row for each expert; may be nil
	Count   int
}

// Normalization is by the RMS of each run of Width columns, or by its mean and deviation if Center is set.
type Normalization struct {
	Width      int
	Gain, Bias Weights // may be nil
	GainOffset float32 // added to the gain, which is zero if there is none
	Epsilon    float32
	Center     bool
}

// Rope rotates dimensions i and i+len(Frequencies) of each head by
// position·Frequencies[i], multiplies them by its Factor, and leaves the rest of the
// head alone. Devices may cache tables by its address, so it must not change.
type Rope struct {
	HeadDim     int
	Frequencies []float32
	Scale       float32
	// Growth lengthens queries with each further Context positions, as in Llama 4.
	Growth  float32
	Context int
	// Long, unless nil, takes over in sequences longer than Context.
	Long *Rope
	// Axes, unless nil, says which of an image's coordinates each frequency follows. Devices never see those.
	Axes []int
}

// Factor returns what the rotated dimensions are multiplied by.
func (r *Rope) Factor(position int) float32 {
	if r.Growth == 0 {
		return r.Scale
	}
	return r.Scale * (1 + r.Growth*float32(math.Log1p(float64(position/r.Context))))
}

// Heads is the shape of grouped-query attention, or of a recurrence in which several heads share their keys.
type Heads struct{ Count, KeyCount, KeyDim, ValueDim int }

// Attending describes attention, in which each head has its own queries.
type Attending struct {
	Heads
	Scale   float32 // multiplies q·k
	Softcap float32 // limits the scaled scores; 0 for none
	Window  int     // how many positions a token sees, itself included; 0 for all
	Sinks   Weights // each head's score for a position with no value; may be nil
	// Spans, unless nil, are what each row sees, in place of what comes before it within the window. Both their ends rise with the row.
	Spans []Span
}

// Visible returns the positions that a row attends to, where the first row is at a position.
func (a *Attending) Visible(row, position int) (from, to int) {
	if a.Spans != nil {
		return a.Spans[row].From, a.Spans[row].To
	}
	if to = position + row + 1; a.Window > 0 {
		from = max(to-a.Window, 0)
	}
	return from, to
}

// A Recurrence keeps a matrix S for each head, which has its own values. For each token, S is multiplied
// by exp(decay), gains rate·k·vᵀ, and yields Sᵀq. By the delta rule, v first loses Sᵀk.
type Recurrence struct {
	Heads
	Delta bool
}

// A Run is some neighbouring columns.
type Run struct{ From, Count int }

// Runs are columns to pick, in order.
type Runs []Run

// Width returns how many columns there are in all.
func (r Runs) Width() (width int) {
	for _, run := range r {
		width += run.Count
	}
	return width
}

// Strided returns a run of the given width from each of count records.
func Strided(count, stride, from, width int) Runs {
	runs := make(Runs, count)
	for i := range runs {
		runs[i] = Run{i*stride + from, width}
	}
	return runs
}
