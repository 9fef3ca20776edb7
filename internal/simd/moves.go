package simd

import (
	"cmp"
	"maps"
	"slices"
)

// A move takes some bits of one word to another. The generator knows its layout.
type move struct {
	from, to    uint32 // words within a record
	left, right uint32
	mask, flip  uint32
}

// A BitMove takes one bit of a record to a place in another, inverted or not.
type BitMove struct {
	From, To int
	Invert   bool
}

// A Shuffle rearranges the bits of every record of some panels.
type Shuffle struct {
	moves              []move
	dstWords, srcWords int
}

// NewShuffle compiles moves between records of the given sizes in words. All the
// bits that go the same way from one word to another become one step.
func NewShuffle(dstWords, srcWords int, bits []BitMove) Shuffle {
	merged := map[move]move{}
	for _, bit := range bits {
		shift := bit.To%32 - bit.From%32
		route := move{from: uint32(bit.From / 32), to: uint32(bit.To / 32), left: uint32(max(shift, 0)), right: uint32(max(-shift, 0))}
		step := cmp.Or(merged[route], route)
		step.mask |= 1 << (bit.To % 32)
		if bit.Invert {
			step.flip |= 1 << (bit.To % 32)
		}
		merged[route] = step
	}
	// Sorting by shift keeps steps into one word apart, so that they don't wait for each other.
	moves := slices.SortedFunc(maps.Values(merged), func(a, b move) int {
		return cmp.Or(cmp.Compare(a.left, b.left), cmp.Compare(a.right, b.right), cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to))
	})
	return Shuffle{moves, dstWords, srcWords}
}

// Apply sets the bits that the shuffle reaches in dst, where they must be zero.
func (s Shuffle) Apply(dst, src []uint32, panels int) {
	moveBits(dst, s.dstWords*Lanes, src, s.srcWords*Lanes, s.moves, panels)
}
