package checkpoint

import (
	"cmp"
	"math"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"gqtui/internal/arch"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// A Tensor is a checkpoint's tensor in its family's naming and order,
// however its file spells it. Its scales and biases are part of it.
type Tensor struct {
	arch.Place
	Index      int // in the checkpoint's Tensors
	Name       string
	StoredName string
	Wrapped    bool   // StoredName has a trainer's words in it
	Shape      []int  // [out, in], or [experts, out, in]
	Scheme     string // the name of the way it is stored
	Bytes      int64

	// Weights is nil for a tensor that is only carried along: integers, an
	// unusual float, or no elements.
	Weights quant.Source

	Model  *Checkpoint
	Entry  *arch.Entry // nil outside a known family
	Linked []*Tensor   // those that a runtime fuses it with, itself among them
	Spare  string      // why every export leaves it out, if it is harmless to
	Parts  []Part      // what the file holds: the codes or values, then their companions

	// Spelling is how the file holds it, and Origin what it holds under that name, unless the experts lie apart.
	Spelling arch.Spelling
	Origin   *Tensor
	experts  []*Tensor // that a stack was made from

	// InRowOrder says that although Weights is a view, its rows lie in order in the parts.
	InRowOrder bool

	// NVFP4's multipliers, one in all or one for each expert. Those of the activations are only passed on.
	Globals, ActivationScales []float32
}

// A Part is one tensor of a container.
type Part struct {
	Name  string
	DType safetensors.DType // a GGUF type's name, in upper case
	Shape []int
	Bytes int64
	Data  []byte // nil where only the headers were fetched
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
func (t *Tensor) Count() int64 { return int64(Product(t.Shape)) }

// Release tells the system that rows [from, to) will not be read again soon,
// so that they stop counting as our memory. They can still be read.
func (t *Tensor) Release(from, to int) {
	if _, direct := t.Weights.(quant.Matrix); !direct && !t.InRowOrder {
		if to < t.Rows() {
			return // a view's rows may lie anywhere in its parts
		}
		from = 0
	}
	for _, p := range t.Parts {
		if share := float64(len(p.Data)) / float64(max(t.Rows(), 1)); t.Model.Sources.Maps(p.Data) {
			release(p.Data[int(share*float64(from)):min(len(p.Data), int(share*float64(to)))])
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

// Experts returns the length of a stack of experts, and 0 for any other tensor.
func (t *Tensor) Experts() int {
	if t.Entry == nil || !t.Entry.IsExperts() || !slices.Equal(t.Shape, t.Entry.Shape) {
		return 0
	}
	return t.Shape[0]
}

// IsImplied reports whether the tensor is not among a folder's weights, but in a module's own file or made from others.
func (t *Tensor) IsImplied() bool { return t.Entry != nil && t.Entry.Implied && t.Model.GGUF == nil }

// IsRun reports whether the forward pass over a text reads the tensor.
func (t *Tensor) IsRun() bool {
	return t.Entry != nil && t.Entry.Need == arch.Run && !t.Entry.Sees
}

// Width returns the last dimension, along which blocks run.
func (t *Tensor) Width() int { return Last(t.Shape) }

// FloatSchemes are the dtypes that hold weights as they are.
var FloatSchemes = map[safetensors.DType]*quant.Scheme{
	safetensors.F32: quant.F32, safetensors.F16: quant.F16, safetensors.BF16: quant.BF16,
}

// DTypeOf returns the name that a container gives a scheme.
func DTypeOf(float *quant.Scheme) safetensors.DType {
	return safetensors.DType(strings.ToUpper(float.Name))
}

// PlainTensor makes a tensor of a part that has no companions.
func PlainTensor(p Part) *Tensor {
	scheme := FloatSchemes[p.DType]
	if scheme == nil || p.Bytes == 0 {
		return NewTensor(p.Name, p.Shape, strings.ToLower(string(p.DType)), nil, p)
	}
	rows, cols := FloatForm(p.Shape)
	return NewTensor(p.Name, p.Shape, scheme.Name, quant.Matrix{Scheme: scheme, Rows: rows, Cols: cols, Data: p.Data}, p)
}

// NewTensor makes a tensor of its parts, of which the first holds its codes.
func NewTensor(name string, shape []int, scheme string, weights quant.Source, parts ...Part) *Tensor {
	t := &Tensor{Name: name, StoredName: parts[0].Name, Shape: shape, Scheme: scheme, Weights: weights}
	t.Attach(parts...)
	return t
}

// Attach counts more parts as the tensor's.
func (t *Tensor) Attach(parts ...Part) {
	for _, p := range parts {
		t.Parts, t.Bytes = append(t.Parts, p), t.Bytes+p.Bytes
	}
}

// FloatForm makes a row of each output channel, so that a convolution gets one
// scale a filter. Channels too long to work on at once are cut at the last dimension.
func FloatForm(shape []int) (rows, cols int) {
	const longestRow = 1 << 18
	if len(shape) > 2 && Product(shape[1:]) <= longestRow {
		return shape[0], Product(shape[1:])
	}
	return Product(shape) / Last(shape), Last(shape)
}

// Floats decodes a part that holds scales. It returns zeros where only the headers were fetched.
func (p Part) Floats() []float32 {
	values := make([]float32, Product(p.Shape))
	if p.Data != nil {
		quant.Matrix{Scheme: FloatSchemes[p.DType], Rows: 1, Cols: len(values), Data: p.Data}.Decode(values)
	}
	return values
}

// FloatAt decodes one element of a part that holds scales.
func (p Part) FloatAt(index int) float32 {
	if p.DType == safetensors.F32 {
		return math.Float32frombits(le.Uint32(p.Data[4*index:]))
	}
	return Part{DType: p.DType, Data: p.Data[2*index:][:2]}.Floats()[0]
}

// IsFloat reports whether the part's dtype is one of FloatSchemes.
func (p Part) IsFloat() bool { return FloatSchemes[p.DType] != nil }

// Product returns the number of elements of a shape.
func Product(shape []int) int {
	count := 1
	for _, dim := range shape {
		count *= dim
	}
	return count
}

// Last returns the last dimension, which is 1 for a scalar.
func Last(shape []int) int {
	if len(shape) == 0 {
		return 1
	}
	return shape[len(shape)-1]
}

// WithLast returns a shape with another last dimension.
func WithLast(shape []int, dim int) []int {
	return append(shape[:len(shape)-1:len(shape)-1], dim)
}

// Floats are the unquantized schemes, most bits first.
var Floats = []*quant.Scheme{quant.F32, quant.BF16, quant.F16}

// GGUFName returns the name by which llama.cpp and its imatrix know the tensor.
func (t *Tensor) GGUFName() string {
	switch {
	case t.Entry == nil:
		return t.Name
	case t.Model.GGUF != nil:
		return t.StoredName
	}
	return cmp.Or(t.Entry.GGUF.Name, t.Name)
}
