package simd

import (
	"slices"
)

// The generator shares these: the scratch memory's slots, how many of them a half of a
// point has, and the most halves on a side of a rectangle.
const (
	latticeSlots  = 2*halfSlots + 18
	halfSlots     = 81
	rectangleSide = 4
)

// A Lattice is the points that some consecutive codes may form. Each code has three bits
// that the point decides, under a top bit that the caller does: its sign. The generator
// knows the layout.
type Lattice struct {
	levels [8]float32
	// A value is as far from a level with the sign set as value·factor + offset is from the plain one.
	factor, offset float32

	grid       *Grid
	quads      bool
	rectangles []uint32 // the halves on both sides of each, as offsets into the scratch memory
}

// NewLattice takes points as codes in successive nibbles: four codes below 8, or eight
// below 3. The grid's levels with the sign set must mirror or shift the others.
func NewLattice(grid *Grid, points []uint32) *Lattice {
	levels := grid.Levels()
	l := &Lattice{levels: [8]float32(levels[:]), grid: grid, quads: slices.Max(points) < 1<<16}
	l.factor = (levels[1] - levels[0]) / (levels[9] - levels[8])
	l.offset = levels[0] - levels[8]*l.factor

	var pairs pairSet
	for _, point := range points {
		pairs.add(l.slot(point, 0), l.slot(point, 1))
	}
	for _, r := range pairs.cover() {
		for side, halves := range r {
			for i := range rectangleSide {
				l.rectangles = append(l.rectangles, uint32((side*halfSlots+halves[i%len(halves)])*4*MaxLanes))
			}
		}
	}
	return l
}

// slot reads one half of a point as a number whose digits are its codes.
func (l *Lattice) slot(point uint32, half int) (slot int) {
	digits, base := 4, 3
	if l.quads {
		digits, base = 2, 8
	}
	for i := range digits {
		slot = slot*base + int(point>>(4*((half+1)*digits-1-i))&7)
	}
	return slot
}

// A LatticeSearch finds, for each octet of some groups, the codes of least weighted error at the group's scale.
type LatticeSearch struct {
	Groups                     Groups
	Values, Importance, Scales []float32
	// Signs has, for each octet, a vector for each of Choices: the top bits of a word's nibbles.
	Signs   []uint32
	Choices int

	// Codes receives a word of nibbles for each octet.
	Codes []uint32
	// Crosses and Squares receive, for each group, the weighted sums of level·value and of level².
	Crosses, Squares []float32

	scratch []float32
}

// Run fills the results.
func (s *LatticeSearch) Run(l *Lattice) {
	kernel := nearestOctets
	if l.quads {
		kernel = nearestQuads
	}
	s.scratch = Resize(s.scratch, latticeSlots*MaxLanes)
	kernel(s.Codes, s.Crosses, s.Squares, s.Scales, s.Values, s.Importance, s.Signs, s.Choices, l.grid, l, l.rectangles, s.scratch,
		s.Groups.Size, s.Groups.Vectors)
}
