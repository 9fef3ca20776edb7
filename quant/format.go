package quant

import (
	"sync"

	"gqtui/internal/simd"
)

// A blockFormat describes a scheme to the code that searches, rounds and packs,
// none of which knows any scheme by name. A weight is level·scale + bias.
type blockFormat struct {
	// record is how many weights share a vector lane: the scheme's block, or more where that is under 32.
	record int
	group  int // weights for each scale
	grid   *grid

	// number stores the scales and biases, or with steps the units that they count.
	number *numberFormat
	steps  *simd.Grid
	layout layout
	// wholeZeros, unless nil, is what scales are rounded to, where each bias is a whole number of them.
	wholeZeros *numberFormat

	nearest rule // nil where upstream searches: the first start is then rounded plainly
	search  strategy
	lattice *latticeFormat // if set, codes are chosen eight at a time, by its own search

	recordBytes [planeCount]int
	packers     func() []packer
	interleaver func() simd.Shuffle
}

// A grid is the levels of a format's codes.
type grid struct {
	bits     int
	rounding simd.Grid
	// decoding gives each level as a multiple of unit, so that a table can hold it.
	decoding simd.Grid
	unit     float32
}

// integers returns the levels from low to high, coded from zero up.
func integers(bits, low, high int) *grid { return integersAbout(bits, low, high, -low) }

func integersAbout(bits, low, high, zero int) *grid {
	levels := simd.IntegerGrid(low, high, zero)
	return &grid{bits, levels, levels, 1}
}

func signed(bits int) *grid   { return integers(bits, -1<<(bits-1), 1<<(bits-1)-1) }
func unsigned(bits int) *grid { return integers(bits, 0, 1<<bits-1) }

func table(unit float32, levels ...int8) *grid {
	return &grid{bits: 4, decoding: simd.TableGrid(levels...), unit: unit}
}

func (g *grid) roundedBy(rounding simd.Grid) *grid {
	g.rounding = rounding
	return g
}

var (
	e2m1Grid = table(0.5, 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12).roundedBy(simd.Grid{Kind: simd.E2M1, Low: -6, High: 6})
	e4m3Grid = &grid{8, simd.Grid{Kind: simd.E4M3, Low: -448, High: 448}, simd.Grid{Kind: simd.E4M3}, 1}
	iq4Grid  = func() *grid {
		g := table(1, -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
		return g.roundedBy(g.decoding.WithCells(-110.25, 14))
	}()
)

// blockScheme completes a format, whose block takes the given bytes in each plane.
func blockScheme(name string, block int, bytes [planeCount]int, f blockFormat) *Scheme {
	f.record = max(f.record, block, simd.ChunkCols)
	for plane, size := range bytes {
		f.recordBytes[plane] = size * f.record / block
	}
	f.packers, f.interleaver = sync.OnceValue(f.compilePackers), sync.OnceValue(f.compileInterleaver)
	return &Scheme{Name: name, Block: block, blockBytes: bytes, format: &f}
}

func (f *blockFormat) affine() bool { return f.layout[biasField].parts != nil }
func (f *blockFormat) groups() int  { return f.record / f.group }

// fieldWords returns the size of a record's field when it is unpacked.
func (f *blockFormat) fieldWords(field int) int {
	return [fieldCount]int{f.record / 4, f.groups(), f.groups(), 1, 1}[field]
}

// A carrier is a plain block scheme that holds another's values exactly. Schemes
// that a layout can't describe reach the kernels through one.
type carrier struct {
	scheme *Scheme
	into   func(dst, src Matrix)
	from   func(dst, src Matrix) // nil unless the scheme is encoded through its carrier
}

// carried returns m in its carrier, whose rows are padded to whole blocks, or m itself if it has none.
func (m Matrix) carried(buffer *Matrix) Matrix {
	c := m.Scheme.carrier
	if c == nil {
		return m
	}
	buffer.Reset(c.scheme, m.Rows, simd.CeilDiv(m.Cols, c.scheme.Block)*c.scheme.Block)
	c.into(*buffer, m)
	buffer.Global = m.Global
	return *buffer
}

// blockwise returns a conversion of matrices that converts each block.
func blockwise(convert func(dst, src []byte)) func(dst, src Matrix) {
	return func(dst, src Matrix) {
		to, from := dst.Scheme.blockBytes[dataPlane], src.Scheme.blockBytes[dataPlane]
		for i := range len(src.Data) / from {
			convert(dst.Data[i*to:][:to], src.Data[i*from:][:from])
		}
	}
}
