package ioformats

import (
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"gqtui/internal/arch"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// A Tensor is a checkpoint's tensor in Hugging Face's naming and row order,
// whatever its file calls it. Its scales and biases are part of it.
type Tensor struct {
	arch.Place
	Index      int // in the checkpoint's Tensors
	Name       string
	StoredName string
	Shape      []int  // [out, in], or [experts, out, in]
	Scheme     string // the name of the way it is stored
	Bytes      int64

	// Weights is nil for a tensor that is only carried along: integers, an
	// unusual float, or no elements.
	Weights quant.Source

	model  *Checkpoint
	entry  *arch.Entry // nil outside a known family
	linked []*Tensor
	parts  []part // what the file holds: the codes or values, then their companions

	// NVFP4's multipliers, one in all or one for each expert. Those of the activations are only passed on.
	globals, activationScales []float32
}

// A part is one tensor of a container.
type part struct {
	name  string
	dtype safetensors.DType // a GGUF type's name, in upper case
	shape []int
	bytes int64
	data  []byte // nil where only the headers were fetched
}

// Stored returns the scheme in which Weights yields rows, or nil. It is F32
// for a dialect that has to be decoded on reading.
func (t *Tensor) Stored() *quant.Scheme {
	if t.Weights == nil {
		return nil
	}
	scheme, _, _ := t.Weights.Form()
	return scheme
}

// Rows returns the number of rows that Weights yields.
func (t *Tensor) Rows() int {
	if t.Weights == nil {
		return 0
	}
	_, rows, _ := t.Weights.Form()
	return rows
}

// Cols returns the length of a row.
func (t *Tensor) Cols() int {
	if t.Weights == nil {
		return 0
	}
	_, _, cols := t.Weights.Form()
	return cols
}

// Count returns the number of elements.
func (t *Tensor) Count() int64 { return int64(product(t.Shape)) }

// Release tells the system that rows [from, to) will not be read again soon,
// so that they stop counting as our memory. They can still be read.
func (t *Tensor) Release(from, to int) {
	if _, direct := t.Weights.(quant.Matrix); !direct {
		if to < t.Rows() {
			return // a view's rows may lie anywhere in its parts
		}
		from = 0
	}
	for _, p := range t.parts {
		if share := float64(len(p.data)) / float64(max(t.Rows(), 1)); t.model.sources.maps(p.data) {
			release(p.data[int(share*float64(from)):min(len(p.data), int(share*float64(to)))])
		}
	}
}

// release drops the whole pages of a range of a mapped file.
func release(data []byte) {
	page := os.Getpagesize()
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(data))) % uintptr(page))
	if length := (len(data) - skip) / page * page; length > 0 {
		_ = unix.Madvise(data[skip:skip+length], unix.MADV_DONTNEED) // only advice
	}
}

// IsQuantized reports whether the weights are stored as codes.
func (t *Tensor) IsQuantized() bool {
	return t.Weights != nil && (!t.Stored().IsFloat() || t.Scheme != t.Stored().Name)
}

// experts returns the length of a stack of experts, and 0 for any other tensor.
func (t *Tensor) experts() int {
	if t.entry == nil || len(t.entry.Shape) != 3 || len(t.Shape) != 3 || t.entry.Expert != arch.NoExpert {
		return 0
	}
	return t.Shape[0]
}

// width returns the last dimension, along which blocks run.
func (t *Tensor) width() int { return last(t.Shape) }

var floatSchemes = map[safetensors.DType]*quant.Scheme{
	safetensors.F32: quant.F32, safetensors.F16: quant.F16, safetensors.BF16: quant.BF16,
}

func dtypeOf(float *quant.Scheme) safetensors.DType {
	return safetensors.DType(strings.ToUpper(float.Name))
}

// plainTensor makes a tensor of a part that has no companions.
func plainTensor(p part) *Tensor {
	scheme := floatSchemes[p.dtype]
	if scheme == nil || p.bytes == 0 {
		return newTensor(p.name, p.shape, strings.ToLower(string(p.dtype)), nil, p)
	}
	rows, cols := floatForm(p.shape)
	return newTensor(p.name, p.shape, scheme.Name, quant.Matrix{Scheme: scheme, Rows: rows, Cols: cols, Data: p.data}, p)
}

func newTensor(name string, shape []int, scheme string, weights quant.Source, parts ...part) *Tensor {
	t := &Tensor{Name: name, StoredName: parts[0].name, Shape: shape, Scheme: scheme, Weights: weights}
	t.attach(parts...)
	return t
}

func (t *Tensor) attach(parts ...part) {
	for _, p := range parts {
		t.parts, t.Bytes = append(t.parts, p), t.Bytes+p.bytes
	}
}

// floatForm makes a row of each output channel, so that a convolution gets one
// scale a filter. Channels too long to work on at once are cut at the last dimension.
func floatForm(shape []int) (rows, cols int) {
	const longestRow = 1 << 18
	if len(shape) > 2 && product(shape[1:]) <= longestRow {
		return shape[0], product(shape[1:])
	}
	return product(shape) / last(shape), last(shape)
}

// floats decodes a part that holds scales. It returns zeros where only the headers were fetched.
func (p part) floats() []float32 {
	values := make([]float32, product(p.shape))
	if p.data != nil {
		quant.Matrix{Scheme: floatSchemes[p.dtype], Rows: 1, Cols: len(values), Data: p.data}.Decode(values)
	}
	return values
}

func (p part) isFloat() bool { return floatSchemes[p.dtype] != nil }

func product(shape []int) int {
	count := 1
	for _, dim := range shape {
		count *= dim
	}
	return count
}

func last(shape []int) int {
	if len(shape) == 0 {
		return 1
	}
	return shape[len(shape)-1]
}

// withLast returns a shape with another last dimension.
func withLast(shape []int, dim int) []int {
	return append(shape[:len(shape)-1:len(shape)-1], dim)
}
