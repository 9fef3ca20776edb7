package quant

import "gqtui/internal/simd"

// A Source yields rows of weights in their stored scheme. A Matrix is one; a
// reader that must transpose, stack or convert does so for the rows asked for.
// Slice may be called from many goroutines.
type Source interface {
	Form() (scheme *Scheme, rows, cols int)
	Slice(from, to int) Matrix
}

// DecodeRows sets dst to the values of rows [from, to). A source that works them out can spare the copy.
func DecodeRows(dst []float32, source Source, from, to int) {
	if direct, ok := source.(interface{ DecodeRows([]float32, int, int) }); ok {
		direct.DecodeRows(dst, from, to)
	} else {
		source.Slice(from, to).Decode(dst)
	}
}

// A Matrix is rows of weights as they are stored. Each plane holds whole rows,
// in order, at the sizes that Scheme.RowBytes gives.
type Matrix struct {
	Scheme     *Scheme
	Rows, Cols int

	Data   []byte
	Scales []byte // empty where the scales are inside Data, as in ggml's blocks
	Biases []byte // an affine scheme's biases, or an integer scheme's zero points

	// Global multiplies the decoded values. Its entries share the rows evenly:
	// none, one for the tensor, or one for each expert.
	Global []float32
}

// NewMatrix allocates a matrix whose rows the scheme fits.
func NewMatrix(scheme *Scheme, rows, cols int) Matrix {
	var m Matrix
	m.Reset(scheme, rows, cols)
	return m
}

// Reset gives the matrix a new form, reusing its memory. The contents are undefined.
func (m *Matrix) Reset(scheme *Scheme, rows, cols int) {
	data, scales, biases := scheme.RowBytes(cols)
	*m = Matrix{
		Scheme: scheme, Rows: rows, Cols: cols,
		Data:   simd.Resize(m.Data, rows*data),
		Scales: simd.Resize(m.Scales, rows*scales),
		Biases: simd.Resize(m.Biases, rows*biases),
	}
}

// Form implements Source.
func (m Matrix) Form() (scheme *Scheme, rows, cols int) { return m.Scheme, m.Rows, m.Cols }

// Slice returns rows [from, to), sharing their bytes.
func (m Matrix) Slice(from, to int) Matrix {
	data, scales, biases := m.Scheme.RowBytes(m.Cols)
	return Matrix{
		Scheme: m.Scheme, Rows: to - from, Cols: m.Cols,
		Data:   m.Data[from*data : to*data],
		Scales: m.Scales[from*scales : to*scales],
		Biases: m.Biases[from*biases : to*biases],
		Global: m.sliceGlobal(from, to),
	}
}

func (m Matrix) sliceGlobal(from, to int) []float32 {
	if len(m.Global) <= 1 || from == to {
		return m.Global[:min(len(m.Global), 1)]
	}
	share := m.Rows / len(m.Global)
	first, last := from/share, (to-1)/share
	if first == last || from%share == 0 && to%share == 0 {
		return m.Global[first : last+1]
	}
	perRow := make([]float32, to-from)
	for row := range perRow {
		perRow[row] = m.GlobalAt(from + row)
	}
	return perRow
}

// GlobalAt returns the multiplier of one row, which is 1 without a global scale.
func (m Matrix) GlobalAt(row int) float32 {
	if len(m.Global) == 0 {
		return 1
	}
	return m.Global[row/(m.Rows/len(m.Global))]
}

// CopyRows copies the planes of src, a matrix of the same scheme and width, to
// the rows that start at row. Global is left to the caller.
func (m Matrix) CopyRows(row int, src Matrix) {
	dst := m.Slice(row, row+src.Rows)
	copy(dst.Data, src.Data)
	copy(dst.Scales, src.Scales)
	copy(dst.Biases, src.Biases)
}
