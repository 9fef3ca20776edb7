package quant

import (
	"cmp"
	"fmt"

	"gqtui/internal/simd"
)

// Options say how to encode.
type Options struct {
	Method Method
	// Shared is the tensor's Survey, if its scheme needs one.
	Shared Shared
	// Precision is the float scheme that the weights came from, or nil for F32. MLX
	// computes its small floats in that type, and Nearest does the same.
	Precision *Scheme
	// Importance weighs the squared error of each column in the search. It may be nil.
	Importance []float32
}

// An Encoder holds the scratch memory of one goroutine. A block's bytes depend only
// on its own weights, its columns and the options, never on how rows are split among calls.
type Encoder struct {
	tile
	columns   columnWeights
	padded    []float32
	carried   Matrix
	rowBlocks blockFormat // the format of a scheme whose groups are the rows at hand
}

// NewEncoder returns an encoder that searches on a device.
func NewEncoder(device Device) *Encoder { return &Encoder{tile: tile{device: device}} }

// TileWeights returns about how many weights to hand to Encode at once.
func (e *Encoder) TileWeights() int { return max(e.device.TileWeights(), 4*cacheWeights) }

// Encode stores values in dst, which has its form already, and returns the figures
// of what it stored. With a *NonFiniteError they describe the finite values, and dst
// holds the others only if it is a float. With a *RangeError dst must not be used.
func (e *Encoder) Encode(dst *Matrix, values []float32, options Options) (Figures, error) {
	if !dst.Scheme.CanEncode() {
		return Figures{}, fmt.Errorf("%s can be read but not written", dst.Scheme)
	}
	if dst.Scheme.hasGlobal {
		dst.Global = options.Shared.global
	}
	values = values[:dst.Rows*dst.Cols]
	figures, err := e.encode(*dst, values, options)
	if err != nil || figures.finite() {
		return figures, err
	}

	nonFinite := findNonFinite(values)
	if nonFinite != nil && !dst.Scheme.IsFloat() {
		values = withoutNonFinite(values)
		if _, err := e.encode(*dst, values, options); err != nil {
			return Figures{}, err
		}
	}
	decoded := e.decode(*dst)
	if err := findOverflow(dst.Scheme, values, decoded); err != nil {
		return Figures{}, err
	}
	if nonFinite != nil {
		return Compare(values, decoded), nonFinite
	}
	return Compare(values, decoded), nil
}

func (e *Encoder) encode(dst Matrix, values []float32, options Options) (Figures, error) {
	e.options = options
	switch s := dst.Scheme; {
	case len(values) == 0:
		return Figures{}, nil
	case s.IsFloat():
		s.number.narrow(dst.Data, values)
		return e.device.Compare(values, e.decode(dst))
	case s.rowwise != nil:
		if err := e.encodeRows(dst, values); err != nil {
			return Figures{}, err
		}
		return e.device.Compare(values, e.decode(dst))
	case s.carrier != nil:
		e.carried.Reset(s.carrier.scheme, dst.Rows, dst.Cols)
		figures, err := e.encodeBlocks(e.carried, values)
		s.carrier.from(dst, e.carried)
		return figures, err
	default:
		return e.encodeBlocks(dst, values)
	}
}

func (e *Encoder) decode(m Matrix) []float32 {
	e.padded = simd.Resize(e.padded, m.Rows*m.Cols)
	m.Decode(e.padded)
	return e.padded
}

func (e *Encoder) encodeBlocks(dst Matrix, values []float32) (total Figures, err error) {
	f := dst.Scheme.format
	e.columns.reset(e.options.Importance)
	f.eachTile(len(values), e.device.TileWeights(), func(first, count, panels int) {
		e.shape(f, panels, dst.GlobalAt(0))
		padding := e.weights() - count
		tile := values[first:][:count]
		if padding > 0 {
			e.padded = simd.Resize(e.padded, e.weights())
			clear(e.padded[copy(e.padded, tile):])
			tile = e.padded
		}
		e.load(tile)
		if e.options.Method == Search {
			e.importance = e.columns.of(&e.blocks, first)
		}
		chosen := e.choose()
		e.write(dst.run(first, count))
		e.dequantize(e.work)
		e.zeroFaintRecords(dst, first, count)
		figures, compared := e.device.Compare(e.values, e.work)
		figures.Count, figures.Zeros = int64(count), figures.Zeros-int64(padding)
		total.Add(figures)
		err = cmp.Or(err, chosen, compared)
	})
	return total, err
}
