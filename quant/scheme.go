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
	blocks := cols / s.Block
	return blocks * s.blockBytes[dataPlane], blocks * s.blockBytes[scalePlane], blocks * s.blockBytes[biasPlane]
}

// Bytes returns the stored size of a tensor, with its scales and biases.
func (s *Scheme) Bytes(rows, cols int) int64 {
	data, scales, biases := s.RowBytes(cols)
	return int64(rows) * int64(data+scales+biases)
}

// BitsPerWeight returns the nominal cost of a weight, its share of the scales included.
func (s *Scheme) BitsPerWeight() float64 { return 8 * float64(s.Bytes(1, s.Block)) / float64(s.Block) }

// IsFloat reports whether each weight is stored as a float of its own.
func (s *Scheme) IsFloat() bool { return s == F32 || s == F16 || s == BF16 }
