package tune

import "gqtui/internal/simd"

// edge is a multiple of every instruction set's strip.
const edge = 64

// A matrix is rows of floats. One that reset made has zeros beyond both ends, up to whole edges and tiles.
type matrix struct {
	simd.View
	rows, cols int
}

func newMatrix(rows, cols int) (m matrix) {
	m.reset(rows, cols)
	return m
}

// flat sees values as rows with nothing between them.
func flat(values []float32, cols int) matrix {
	return matrix{simd.View{Values: values, Pitch: cols}, len(values) / cols, cols}
}

// reset makes m zeros of a new shape.
func (m *matrix) reset(rows, cols int) {
	pitch := simd.RoundUp(cols, edge) + simd.MaxLanes // keeps a strip's rows out of each other's cache sets
	*m = matrix{simd.View{Values: simd.Resize(m.Values, (simd.RoundUp(rows, edge)+simd.TileRows)*pitch), Pitch: pitch}, rows, cols}
	clear(m.Values)
}

func (m matrix) row(i int) []float32 { return m.Values[i*m.Pitch:][:m.cols] }

func (m matrix) part(row, col, rows, cols int) matrix { return matrix{m.From(row, col), rows, cols} }

func (m matrix) copyFrom(src matrix) {
	for i := range m.rows {
		copy(m.row(i), src.row(i))
	}
}

// set makes m a padded copy of src.
func (m *matrix) set(src matrix) {
	m.reset(src.rows, src.cols)
	m.copyFrom(src)
}

// add adds factor·src.
func (m matrix) add(src matrix, factor float32) {
	for i := range m.rows {
		simd.AddScaled(m.row(i), m.row(i), src.row(i), factor)
	}
}

func (m matrix) diagonal() []float32 {
	values := make([]float32, m.rows)
	for i := range values {
		values[i] = m.row(i)[i]
	}
	return values
}

// transpose sets m to the transpose of a padded matrix.
func (m *matrix) transpose(src matrix) {
	m.reset(src.cols, src.rows)
	for col := 0; col < src.cols; col += edge {
		for row := 0; row < src.rows; row += simd.Lanes {
			quads := simd.CeilDiv(min(edge, src.cols-col), 4)
			simd.Gather(simd.Cast[uint32](m.From(col, row).Values), m.Pitch, src.From(row, col).Values, 4*src.Pitch, quads, 1)
		}
	}
}

// addProduct adds a·b to m. Both m and b are padded.
func (m matrix) addProduct(a, b matrix) {
	const slab = 128
	for col := 0; col < m.cols; col += simd.StripWidth() {
		for first := 0; first < a.cols; first += slab {
			simd.MulStrip(m.From(0, col), a.From(0, first), b.From(first, col), m.rows, min(slab, a.cols-first))
		}
	}
}

// product returns a·b, for a padded b.
func (j *job) product(a, b matrix) matrix {
	m := newMatrix(a.rows, b.cols)
	j.each(simd.CeilDiv(b.cols, edge), func(_ *worker, i int) {
		m.part(0, i*edge, m.rows, edge).addProduct(a, b.part(0, i*edge, b.rows, edge))
	})
	return m
}

// setColumns sets m to the transpose of a padded matrix, in pairs of bfloats where that is faster.
func (m *matrix) setColumns(src matrix) {
	if m.transpose(src); simd.HasBF16() {
		m.cols = simd.RoundUp(m.cols, 2*simd.MaxLanes)
		for i := range m.rows {
			simd.NarrowBF16(simd.Bytes(m.row(i)[:m.cols/2]), m.row(i))
		}
		m.cols /= 2
	}
}

// addMoments adds a·bᵀ to the first rows of one strip of m. Both come from setColumns.
func (m matrix) addMoments(a, b matrix, rows, col int, scratch *matrix) {
	width, depth := simd.StripWidth(), simd.RoundUp(b.cols, 4)
	scratch.Values = simd.Resize(scratch.Values, depth*width)
	strip := simd.View{Values: scratch.Values, Pitch: width}
	for lane := 0; lane < width; lane += simd.Lanes {
		simd.Gather(simd.Cast[uint32](strip.Values[lane:]), width, b.From(col+lane, 0).Values, 4*b.Pitch, depth/4, 1)
	}
	if simd.HasBF16() {
		simd.MulStripBF16(m.From(0, col), a.View, strip, simd.RoundUp(rows, simd.TileRows), depth)
	} else {
		simd.MulStrip(m.From(0, col), a.View, strip, rows, depth)
	}
}
