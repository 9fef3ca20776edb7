package llm

import "gqtui/quant"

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

// A Stream runs operations for one goroutine at a time and owns the attention
// cache. No operation changes its inputs. A device may compute lazily, so a
// failure is held until Eval returns it.
type Stream interface {
	// Activations names the least precision that Linear has given its input so far: "f32", "bf16" or "int8".
	Activations() string

	// Input copies rows of the given width to the device.
	Input(values []float32, width int) Array
	// Embed gathers rows of a table, decoding only those.
	Embed(table Weights, ids []int32) Array
	// Linear returns x·wᵀ.
	Linear(x Array, w Weights) Array
	// Experts runs a routed mixture of gated feed-forward layers.
	Experts(x Array, mixture Mixture) Array
	// Norm normalizes each run of as many columns as the gain has.
	Norm(x Array, norm Norm) Array
	// Rope rotates each head; the first row is at the given position.
	Rope(x Array, rope *Rope, position int) Array
	// Attention stores k and v in a layer's cache from the given position on,
	// forgets any later entries, and attends causally.
	Attention(q, k, v Array, attention Attention, layer, position int) Array

	Add(a, b Array) Array
	// AddBias adds a vector to every row.
	AddBias(x Array, bias Weights) Array
	Scale(x Array, factor float32) Array
	Activate(x Array, activation Activation) Array
	// Gate returns activation(gate)·up.
	Gate(gate, up Array, activation Activation) Array
	// Softcap returns limit·tanh(x/limit).
	Softcap(x Array, limit float32) Array
	Rows(x Array, from, to int) Array
	Columns(x Array, from, to int) Array

	// Keep frees every array but x, and returns x's new handle. Calling it after
	// each layer bounds a step's memory by one layer's.
	Keep(x Array) Array
	// Eval ends a step: it copies x to dst, frees every array, and returns the
	// step's first failure.
	Eval(x Array, dst []float32) error
	// Close frees the cache and the stream's memory.
	Close()
}

// An Activation is a feed-forward layer's nonlinearity.
type Activation int

// The activations.
const (
	SiLU Activation = iota
	GELU            // the tanh approximation
)

// Norm is RMS normalization, or layer normalization if Center is set.
type Norm struct {
	Gain       Weights
	Bias       Weights // may be nil
	GainOffset float32 // added to the gain: 1 in Gemma
	Epsilon    float32
	Center     bool
}

// Rope rotates dimensions i and i+len(Frequencies) of each head by
// position·Frequencies[i], multiplies them by Scale, and leaves the rest of the
// head alone. Devices may cache tables by its address, so it must not change.
type Rope struct {
	HeadDim     int
	Frequencies []float32
	Scale       float32
}

// Attention describes grouped-query attention.
type Attention struct {
	Heads, KVHeads, HeadDim int

	Scale   float32 // multiplies q·k
	Softcap float32 // limits the scaled scores; 0 for none
	Window  int     // how many positions a token sees, itself included; 0 for all
}

// Mixture is a mixture of experts. Each token takes the Used most probable of
// the Count experts by the softmax of its router logits, and sums their
// Down(activation(Gate(x))·Up(x)) weighted by those probabilities.
type Mixture struct {
	Router         Weights
	Gate, Up, Down Weights
	Count, Used    int
	Normalize      bool // rescale the chosen probabilities to sum to 1
	Activation     Activation
}
