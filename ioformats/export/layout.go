// Package export puts an export's bytes in their places, and its files in theirs once all are whole.
package export

import (
	"io"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// A Layout gives every byte of an export its place, before any weight is encoded.
type Layout struct {
	IsFolder bool
	Files    []File
	Tensors  []Tensor // by index; the zero value for those that are not pushed
	// Finish, unless nil, turns the one file into its final form once it is whole.
	Finish       func(dst io.Writer, staged io.ReaderAt) error
	FinishedSize int64 // an estimate
}

// A File is one of an export's.
type File struct {
	Name    string
	size    int64
	head    [][]byte
	outputs []*Output
}

// A Tensor says where the tiles of one tensor go.
type Tensor struct {
	Scheme     *quant.Scheme
	Rows, Cols int
	Align      int
	Transform  func(tile quant.Matrix, firstRow int) quant.Matrix // may be nil
	Placing    *Placing                                           // nil where the rows go in order
	// Joined holds, by name, the outputs that several of a layout's tensors fill. It is nil for a tensor that has its own.
	Joined  map[string]*Output
	outputs []*Output
}

// An Output is one tensor of a container: fixed bytes, or a share of each tile.
type Output struct {
	checkpoint.Part
	rows Span
	pick func(quant.Matrix) []byte // nil for fixed bytes
	once bool                      // all the rows agree, so only the first is picked

	// Repeated says that it has been returned for an earlier tensor too.
	Repeated bool

	file   int
	Offset int64
}

// A Span is rows [from, to).
type Span struct{ From, To int }

// DataPlane picks a tile's codes or values.
func DataPlane(m quant.Matrix) []byte { return m.Data }

// ScalePlane picks a tile's scales.
func ScalePlane(m quant.Matrix) []byte { return m.Scales }

// BiasPlane picks a tile's biases.
func BiasPlane(m quant.Matrix) []byte { return m.Biases }

// Plane adds an output that takes the same bytes from each row.
func (l *Tensor) Plane(name string, dtype safetensors.DType, shape []int, rows Span, pick func(quant.Matrix) []byte) *Output {
	bytes, err := dtype.Bytes(shape)
	if err != nil { // one of ggml's blocks
		bytes = l.Scheme.Bytes(checkpoint.Product(shape)/l.Cols, l.Cols)
	}
	o := &Output{Part: checkpoint.Part{Name: name, DType: dtype, Shape: shape, Bytes: bytes}, rows: rows, pick: pick}
	if earlier := l.Joined[name]; earlier != nil {
		o, earlier.Repeated = earlier, true
	} else if l.Joined != nil {
		l.Joined[name] = o
	}
	l.outputs = append(l.outputs, o)
	return o
}

// Shared adds an output of one value that the rows have in common.
func (l *Tensor) Shared(name string, dtype safetensors.DType, rows Span, pick func(quant.Matrix) []byte) *Output {
	return l.Once(name, dtype, []int{1}, rows, pick)
}

// Once adds an output that is all picked from the first row.
func (l *Tensor) Once(name string, dtype safetensors.DType, shape []int, rows Span, pick func(quant.Matrix) []byte) *Output {
	o := l.Plane(name, dtype, shape, rows, pick)
	o.once = true
	return o
}

// FloatOutput returns a vector of fixed values.
func FloatOutput(name string, values ...float32) *Output {
	data := checkpoint.AppendFloats(nil, values...)
	return &Output{Part: checkpoint.Part{Name: name, DType: safetensors.F32, Shape: []int{len(values)}, Bytes: int64(len(data)), Data: data}}
}

// AddFile adds a file that begins with head, and holds each output at an offset.
func (l *Layout) AddFile(name string, size int64, head [][]byte, outputs []*Output, offset func(i int) int64) {
	for i, o := range outputs {
		o.file, o.Offset = len(l.Files), offset(i)
	}
	l.Files = append(l.Files, File{name, size, head, outputs})
}

// Size returns the bytes of all the files.
func (l *Layout) Size() (total int64) {
	for _, file := range l.Files {
		total += file.size
	}
	return total
}

// Shard deals groups of outputs into files of at most limit bytes of data,
// unless one group is larger. A limit of 0 gives one file.
func Shard(groups [][]*Output, limit int64) [][]*Output {
	shards, filled := [][]*Output{nil}, int64(0)
	for _, group := range groups {
		var bytes int64
		for _, o := range group {
			bytes += o.Bytes
		}
		if limit > 0 && filled > 0 && filled+bytes > limit {
			shards, filled = append(shards, nil), 0
		}
		shards[len(shards)-1], filled = append(shards[len(shards)-1], group...), filled+bytes
	}
	return shards
}

// A Piece is a tensor, or one expert of it, under the name that a container gives it.
type Piece struct {
	*Tensor
	Name  string
	Shape []int
	Span  Span
}
