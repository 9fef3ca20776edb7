package quant

import (
	"embed"
	"strings"
	"sync"

	"gqtui/internal/simd"
)

// ggml's IQ1 to IQ3 types store an index into a table of points for every four or
// eight weights. Each coordinate is one of few levels, so a block expands exactly
// into 4-bit codes, with an odd count of units for each group.
var (
	IQ3_S = latticeScheme("iq3_s", 110, latticeFormat{
		table: "iq3_s", grid: table(1, mirrored(1, 3, 5, 7, 9, 11, 13, 15)...), dimension: 4, group: 32, signs: freeSigns, search: searchIQ3S,
		layout: latticeLayout{inData(packed(2, 8), packed(66, 1)), inData(packed(74, 8)), inData(packed(106, 4)), halfAt(0)},
	})
	IQ3_XXS = latticeScheme("iq3_xxs", 98, latticeFormat{
		table: "iq3_xxs", grid: table(0.25, mirrored(4, 12, 20, 28, 36, 44, 52, 62)...), dimension: 4, group: 32, signs: evenSigns, search: searchIQ3XXS,
		layout: latticeLayout{inData(packed(2, 8)), inData(inFours(66, 7, 4)), inData(after(4, spaced(69, 4, 32))), halfAt(0)},
	})
	IQ2_S = latticeScheme("iq2_s", 82, latticeFormat{
		table: "iq2_s", grid: iq2Levels, dimension: 8, group: 16, signs: freeSigns, search: searchIQ2S,
		layout: latticeLayout{inData(packed(2, 8), packed(66, 2)), inData(packed(34, 8)), inData(packed(74, 4)), halfAt(0)},
	})
	IQ2_XS = latticeScheme("iq2_xs", 74, latticeFormat{
		table: "iq2_xs", grid: iq2Levels, dimension: 8, group: 16, signs: evenSigns, search: searchIQ2XS,
		layout: latticeLayout{inData(spaced(2, 9, 16)), inData(after(1, spaced(3, 7, 16))), inData(packed(66, 4)), halfAt(0)},
	})
	IQ2_XXS = latticeScheme("iq2_xxs", 66, latticeFormat{
		table: "iq2_xxs", grid: iq2Levels, dimension: 8, group: 32, signs: evenSigns, search: searchIQ2XXS,
		layout: latticeLayout{inData(inFours(2, 8, 8)), inData(inFours(6, 7, 8)), inData(after(4, spaced(9, 4, 64))), halfAt(0)},
	})
	IQ1_M = latticeScheme("iq1_m", 56, latticeFormat{
		table: "iq1", grid: iq1Levels, dimension: 8, group: 16, signs: octetShift, search: searchIQ1M,
		layout: latticeLayout{
			inData(packed(0, 8), spaced(32, 3, 4)), inData(after(3, spaced(32, 1, 4))), inData(inFours(48, 3, 2)),
			inData(topNibble(49), topNibble(51), topNibble(53), topNibble(55)),
		},
	})
	IQ1_S = latticeScheme("iq1_s", 50, latticeFormat{
		table: "iq1", grid: iq1Levels, dimension: 8, group: 32, signs: groupShift, search: searchIQ1S,
		layout: latticeLayout{
			inData(packed(2, 8), inFours(34, 3, 2)), inData(part{1, func(i int) int { return 8*35 + 7 + i/4*16 }}),
			inData(after(4, spaced(35, 3, 16))), halfAt(0),
		},
	})
)

// A code's top bit is its sign, or in IQ1 the sign of the eighth that shifts -1, 0 and 1.
var (
	iq2Levels = table(0.125, mirrored(8, 25, 43, 0, 0, 0, 0, 0)...)
	iq1Levels = table(0.125, -7, 1, 9, 0, 0, 0, 0, 0, -9, -1, 7)
)

func mirrored(magnitudes ...int8) []int8 {
	for _, magnitude := range magnitudes {
		magnitudes = append(magnitudes, -magnitude)
	}
	return magnitudes
}

// A signRule says which top bits the codes of an octet may have.
type signRule int

const (
	freeSigns  signRule = iota
	evenSigns           // an even count is set, so the eighth is not stored
	octetShift          // all or none
	groupShift          // all or none, in the whole group
)

// A latticeFormat describes one of the types.
type latticeFormat struct {
	table     string
	grid      *grid
	dimension int // weights in a point
	group     int // weights for each scale
	signs     signRule
	layout    latticeLayout
	search    latticeStrategy

	points  func() []uint32
	indexes func() *[1 << 16]uint16 // of the points, by their pointKey
	lattice func() *simd.Lattice
	places  func() latticePlaces
}

const latticeBlock = 256

// The carrier's block: a unit, room for 16 steps, and the codes.
const expandedSteps, expandedCodes, expandedBytes = 2, 18, 146

func latticeScheme(name string, bytes int, l latticeFormat) *Scheme {
	l.points = sync.OnceValue(func() []uint32 { return readLattice(l.table) })
	l.lattice = sync.OnceValue(func() *simd.Lattice { return simd.NewLattice(&l.grid.decoding, l.points()) })
	l.indexes, l.places = sync.OnceValue(l.indexPoints), sync.OnceValue(l.compilePlaces)
	steps := simd.IntegerGrid(0, 2<<l.layout.steps.parts[0].width-1, 0)
	plain := ggmlScheme(name, latticeBlock, expandedBytes, blockFormat{
		group: l.group, grid: l.grid, steps: &steps, lattice: &l,
		layout: layout{codeField: inData(packed(expandedCodes, 4)), scaleField: inData(packed(expandedSteps, 8)), scaleUnitField: halfAt(0)},
	})
	return carriedScheme(name, bytes, carrier{plain, blockwise(l.expand), blockwise(l.contract)})
}

// The tables are ggml's (MIT licence). Each word is a point, and each digit a coordinate's code.
//
//go:embed lattices/*.txt
var latticeFiles embed.FS

// readLattice returns each point as codes in successive nibbles.
func readLattice(name string) []uint32 {
	text, err := latticeFiles.ReadFile("lattices/" + name + ".txt")
	if err != nil {
		panic(err)
	}
	var points []uint32
	for word := range strings.FieldsSeq(string(text)) {
		var point uint32
		for i, digit := range word {
			point |= uint32(digit-'0') << (4 * i)
		}
		points = append(points, point)
	}
	return points
}

// pointKey folds a point into 16 bits. The codes of one with eight coordinates take two bits each.
func pointKey(point uint32) uint16 { return uint16(point | point>>16<<2) }

func (l *latticeFormat) indexPoints() *[1 << 16]uint16 {
	var indexes [1 << 16]uint16
	for index, point := range l.points() {
		indexes[pointKey(point)] = uint16(index)
	}
	return &indexes
}
