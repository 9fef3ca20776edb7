package ioformats

import (
	"io"

	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// A layout gives every byte of an export its place, before any weight is encoded.
type layout struct {
	isFolder bool
	files    []fileLayout
	tensors  []tensorLayout // by index; the zero value for those that are not pushed
	// finish, unless nil, turns the one file into its final form once it is whole.
	finish       func(dst io.Writer, staged io.ReaderAt) error
	finishedSize int64 // an estimate
}

type fileLayout struct {
	name    string
	size    int64
	head    [][]byte
	outputs []*output
}

// A tensorLayout says where the tiles of one tensor go.
type tensorLayout struct {
	scheme     *quant.Scheme
	rows, cols int
	align      int
	transform  func(tile quant.Matrix, firstRow int) quant.Matrix // may be nil
	outputs    []*output
}

// An output is one tensor of a container: fixed bytes, or a share of each tile.
type output struct {
	part
	rows span
	pick func(quant.Matrix) []byte // nil for fixed bytes
	once bool                      // all the rows agree, so only the first is picked

	file   int
	offset int64
}

// A span is rows [from, to).
type span struct{ from, to int }

func dataPlane(m quant.Matrix) []byte  { return m.Data }
func scalePlane(m quant.Matrix) []byte { return m.Scales }
func biasPlane(m quant.Matrix) []byte  { return m.Biases }

func newLayout(e Export) *layout {
	l := &layout{tensors: make([]tensorLayout, len(e.Schemes))}
	for t, scheme := range e.written() {
		if scheme != nil {
			l.tensors[t.Index] = tensorLayout{scheme: scheme, rows: t.Rows(), cols: t.Cols(), align: 1}
		}
	}
	return l
}

// plane adds an output that takes the same bytes from each row.
func (l *tensorLayout) plane(name string, dtype safetensors.DType, shape []int, rows span, pick func(quant.Matrix) []byte) *output {
	bytes, err := dtype.Bytes(shape)
	if err != nil { // one of ggml's blocks
		bytes = l.scheme.Bytes(rows.to-rows.from, l.cols)
	}
	o := &output{part: part{name: name, dtype: dtype, shape: shape, bytes: bytes}, rows: rows, pick: pick}
	l.outputs = append(l.outputs, o)
	return o
}

// shared adds an output of one value that the rows have in common.
func (l *tensorLayout) shared(name string, dtype safetensors.DType, rows span, pick func(quant.Matrix) []byte) *output {
	o := l.plane(name, dtype, []int{1}, rows, pick)
	o.once = true
	return o
}

func floatOutput(name string, values ...float32) *output {
	data := appendFloats(nil, values...)
	return &output{part: part{name, safetensors.F32, []int{len(values)}, int64(len(data)), data}}
}

func (l *layout) addFile(name string, size int64, head [][]byte, outputs []*output, offset func(i int) int64) {
	for i, o := range outputs {
		o.file, o.offset = len(l.files), offset(i)
	}
	l.files = append(l.files, fileLayout{name, size, head, outputs})
}

func (l *layout) size() (total int64) {
	for _, file := range l.files {
		total += file.size
	}
	return total
}

// shard deals groups of outputs into files of at most limit bytes of data,
// unless one group is larger. A limit of 0 gives one file.
func shard(groups [][]*output, limit int64) [][]*output {
	shards, filled := [][]*output{nil}, int64(0)
	for _, group := range groups {
		var bytes int64
		for _, o := range group {
			bytes += o.bytes
		}
		if limit > 0 && filled > 0 && filled+bytes > limit {
			shards, filled = append(shards, nil), 0
		}
		shards[len(shards)-1], filled = append(shards[len(shards)-1], group...), filled+bytes
	}
	return shards
}
