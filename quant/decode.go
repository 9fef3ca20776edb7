package quant

import (
	"sync"

	"gqtui/internal/simd"
)

// cacheWeights is how many weights the kernels take at a time, so that each pass finds them in cache.
const cacheWeights = 16384

// A decoder is the scratch memory of one Decode.
type decoder struct {
	blocks
	carried        Matrix
	lanes, ordered []float32
	padded         []float32
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func withDecoder(use func(*decoder)) {
	d, _ := decoders.Get().(*decoder)
	use(d)
	decoders.Put(d)
}

// Decode writes the matrix's Rows·Cols values to dst. It may be called from many goroutines.
func (m Matrix) Decode(dst []float32) {
	dst = dst[:m.Rows*m.Cols]
	switch {
	case len(dst) == 0:
	case m.Scheme.IsFloat():
		m.Scheme.number.widen(dst, m.Data)
	default:
		// Rows go in batches that share a global scale and keep a carrier small.
		share := m.Rows / max(len(m.Global), 1)
		batch := simd.CeilDiv(4*cacheWeights, m.Cols)
		withDecoder(func(d *decoder) {
			for from := 0; from < m.Rows; {
				to := min(from+batch, (from/share+1)*share)
				d.decodeRows(dst[from*m.Cols:to*m.Cols], m.Slice(from, to))
				from = to
			}
		})
	}
}

func (d *decoder) decodeRows(dst []float32, m Matrix) {
	plain := m.carried(&d.carried)
	if plain.Cols == m.Cols {
		d.decodeBlocks(dst, plain)
		return
	}
	d.padded = simd.Resize(d.padded, plain.Rows*plain.Cols)
	d.decodeBlocks(d.padded, plain)
	for row := range m.Rows {
		copy(dst[row*m.Cols:][:m.Cols], d.padded[row*plain.Cols:])
	}
}

func (d *decoder) decodeBlocks(dst []float32, m Matrix) {
	f := m.Scheme.format
	f.eachTile(len(dst), cacheWeights, func(first, count, panels int) {
		d.shape(f, panels, m.GlobalAt(0))
		d.read(m.run(first, count))
		d.lanes = simd.Resize(d.lanes, d.weights())
		d.dequantize(d.lanes)
		if count == d.weights() {
			d.fromLanes(dst[first:], d.lanes)
			return
		}
		d.ordered = simd.Resize(d.ordered, d.weights())
		d.fromLanes(d.ordered, d.lanes)
		copy(dst[first:], d.ordered)
	})
}

// eachTile cuts weights into whole panels, about tile weights at a time. Only the last may be partly filled.
func (f *blockFormat) eachTile(weights, tile int, visit func(first, count, panels int)) {
	panel := f.record * simd.Lanes
	tile = simd.CeilDiv(tile, panel) * panel
	for first := 0; first < weights; first += tile {
		count := min(tile, weights-first)
		visit(first, count, simd.CeilDiv(count, panel))
	}
}

// AsAffine returns a matrix with the same values in an Affine scheme with F32 scales.
// Only integer codes in groups of 32 or more have one.
func (m Matrix) AsAffine() (affine Matrix, ok bool) {
	if m.Scheme.IsFloat() || len(m.Global) > 0 {
		return Matrix{}, false
	}
	f := m.Scheme.blocks()
	if f.grid.decoding.Kind != simd.Integers || f.group < 32 || m.Cols%f.record != 0 {
		return Matrix{}, false
	}
	group := min(f.group, 128)
	affine = NewMatrix(Affine(f.grid.bits, group, F32), m.Rows, m.Cols)
	// This format stores the same bytes, and keeps the source's records.
	target := affineKey{f.grid.bits, group, f.record, float32s}.scheme().format
	var out blocks
	withDecoder(func(d *decoder) {
		plain := m.carried(&d.carried)
		f.eachTile(m.Rows*m.Cols, cacheWeights, func(first, count, panels int) {
			d.shape(f, panels, 1)
			d.read(plain.run(first, count))
			simd.AddScaled(d.Biases, d.Biases, d.Scales, -f.grid.decoding.Zero)
			out.shape(target, panels, 1)
			simd.Spread(out.Scales, d.Scales, f.group/group, d.groupShape().Vectors)
			simd.Spread(out.Biases, d.Biases, f.group/group, d.groupShape().Vectors)
			copy(out.fields[codeField], d.fields[codeField])
			out.encodeScaling()
			out.write(affine.run(first, count))
		})
	})
	return affine, true
}
