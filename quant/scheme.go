// Package quant stores weights in few bits: the catalog of schemes, the search
// for their scales, packing, decoding and error figures.
package quant

// A Scheme is one way to store a tensor. Schemes are compared by address. Two
// may share a name where runtimes lay the same values out differently.
type Scheme struct {
	Name string
	// Block is how many weights are stored together. A row holds whole blocks.
	Block int

	blockBytes [planeCount]int

	// A scheme has exactly one of these three.
	number  *numberFormat
	format  *blockFormat
	carrier *carrier

	rowwise   *rowFormat // with a carrier, where a scale serves a whole row
	grouping  Grouping
	hasGlobal bool // encoding sets Matrix.Global
}

// The planes of a Matrix.
const (
	dataPlane = iota
	scalePlane
	biasPlane
	planeCount
)

func (s *Scheme) String() string { return s.Name }

// Fits reports whether the scheme can hold rows of this length.
func (s *Scheme) Fits(cols int) bool { return cols%s.Block == 0 }

// RowBytes returns what one row takes in each plane of a Matrix.
func (s *Scheme) RowBytes(cols int) (data, scales, biases int) {
	if s.rowwise != nil {
		return s.rowwise.rowBytes(cols)
	}
	blocks := cols / s.Block
	return blocks * s.blockBytes[dataPlane], blocks * s.blockBytes[scalePlane], blocks * s.blockBytes[biasPlane]
}

// Bytes returns the stored size of a tensor, with its scales and biases.
func (s *Scheme) Bytes(rows, cols int) int64 {
	data, scales, biases := s.RowBytes(cols)
	if s.perTensor() {
		return int64(rows)*int64(data) + int64(scales+biases)
	}
	return int64(rows) * int64(data+scales+biases)
}

// BitsPerWeight returns the nominal cost of a weight: with its share of a block's
// scales, and without those that serve a whole row.
func (s *Scheme) BitsPerWeight() float64 {
	if s.rowwise != nil {
		return float64(s.rowwise.storedBits)
	}
	return 8 * float64(s.Bytes(1, s.Block)) / float64(s.Block)
}

// IsFloat reports whether each weight is stored as a float of its own.
func (s *Scheme) IsFloat() bool { return s.number != nil }

// CanEncode reports whether we write the scheme, and not only read it.
func (s *Scheme) CanEncode() bool {
	return s.IsFloat() || s.rowwise != nil || s.blocks().search.starts != nil || s.blocks().lattice != nil
}

// HasLattice reports whether several weights share one code.
func (s *Scheme) HasLattice() bool {
	return !s.IsFloat() && s.rowwise == nil && s.blocks().lattice != nil
}

// NeedsSurvey reports whether encoding any row takes a Survey of all of them.
func (s *Scheme) NeedsSurvey() bool { return s.hasGlobal || s.perTensor() }

func (s *Scheme) perTensor() bool { return s.rowwise != nil && s.rowwise.perTensor }

// blocks returns the format in which the kernels see a scheme that is not a float.
func (s *Scheme) blocks() *blockFormat {
	if s.carrier != nil {
		return s.carrier.scheme.format
	}
	return s.format
}
