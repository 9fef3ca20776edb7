package quant

import (
	"math"
	"sync"

	"gqtui/internal/simd"
)

// A latticeStrategy has the two stages of a strategy. Every candidate takes the nearest
// point of the whole lattice for each octet, and so there are few.
type latticeStrategy struct {
	starts []latticeStart
	nudges []float32 // in storable steps; with none, the first stage's codes are kept
}

// A latticeStart is a scale as shares of a group's weighted root mean square and of its peak.
type latticeStart struct{ spread, peak float32 }

// As for the other schemes, time sets the number of candidates and descent their places.
var (
	searchIQ3S   = latticeStrategy{[]latticeStart{{0.032, 0.05}, {0.035, 0.06}, {0.032, 0.04}}, []float32{0}}
	searchIQ3XXS = latticeStrategy{[]latticeStart{{0.062, 0.036}, {0.085, 0.04}, {0.112, 0.086}, {0.017, 0.048}, {0.083, 0.054}}, []float32{-0.5, 0.5}}
	searchIQ2S   = latticeStrategy{[]latticeStart{{0.154, 0.1}, {0.157, 0.154}, {0.15, 0.06}}, []float32{0}}
	searchIQ2XS  = latticeStrategy{[]latticeStart{{0.14, 0.09}, {0.144, 0.05}, {0.1, 0.13}, {0.07, 0.22}, {0, 0.19}, {0.25, 0.08}}, []float32{0, -1, 1}}
	searchIQ2XXS = latticeStrategy{[]latticeStart{{0.2, 0.07}, {0.19, 0.033}, {0.36, 0.12}, {0.05, 0.16}, flatStart}, []float32{0, -1, 1}}
	searchIQ1M   = latticeStrategy{[]latticeStart{{1, 0.1}, {0.87, 0.34}, {0.88, 0.055}}, []float32{0}}
	searchIQ1S   = latticeStrategy{starts: []latticeStart{{0.98, 0.12}}}
)

// flatStart is for weights of one size, which the smallest lattice holds only at its lowest level.
var flatStart = latticeStart{spread: 1}

// A latticeTile is the scratch memory of a tile whose codes lie on a lattice.
type latticeTile struct {
	simd.LatticeSearch
	spreads, ones []float32
	tried, best   latticeCandidate
	// For each octet.
	scores, records []float32
}

// A latticeCandidate is a scale for each group, and what came of it.
type latticeCandidate struct {
	scales, scores, crosses, squares []float32
	codes                            []float32 // a word for each octet, typed for the kernels that select
}

func (c *latticeCandidate) perGroup() [4]*[]float32 {
	return [...]*[]float32{&c.scales, &c.crosses, &c.squares, &c.scores}
}

// chooseOnLattice fills every field. Nearest rounds the first start plainly, with all columns alike.
func (t *tile) chooseOnLattice() {
	t.prepareLattice()
	if strategy := t.lattice.search; t.options.Method == Search {
		t.fitOnLattice()
		t.scaleSide().chooseUnits()
		t.chooseOddSteps(strategy.nudges)
		t.encodeScaling()
		t.refitUnits()
	} else {
		t.startOnLattice(t.Scales, strategy.starts[0])
		t.scaleSide().chooseUnits()
		t.chooseOddSteps([]float32{0})
		t.encodeScaling()
	}
	t.takeCodes(simd.Cast[uint32](t.onLattice.best.codes))
}

// takeCodes fills the field of codes from a word for each octet.
func (t *tile) takeCodes(octets []uint32) {
	clear(t.fields[codeField])
	nibblesToBytes().Apply(t.fields[codeField], octets, t.panels)
}

func (t *tile) prepareLattice() {
	s, octets := &t.onLattice, t.weights()/8
	for _, c := range [...]*latticeCandidate{&s.tried, &s.best} {
		resizeAll(len(t.Scales), &c.scales, &c.scores, &c.crosses, &c.squares)
		resizeAll(octets, &c.codes)
	}
	resizeAll(octets, &s.scores, &s.records)
	resizeAll(len(t.Scales), &s.Scales, &s.spreads)
	if len(s.ones) < t.weights() {
		resizeAll(t.weights(), &s.ones)
		simd.Fill(s.ones, 1)
	}
	s.Groups, s.Values, s.Importance = t.groupShape(), t.values, s.ones
	if t.options.Method == Search {
		s.Importance = t.importance
	}
	t.lattice.proposeSigns(&s.LatticeSearch)

	simd.Abs(t.peaks, t.peaks)
	simd.Mul(t.work, t.values, t.values)
	simd.DotGroups(s.spreads, t.work, s.Importance, t.group, s.Groups.Vectors)
	simd.DotGroups(t.temp, s.ones, s.Importance, t.group, s.Groups.Vectors)
	simd.Divide(s.spreads, s.spreads, t.temp)
	for i, square := range s.spreads {
		s.spreads[i] = float32(math.Sqrt(float64(square)))
	}
}

// proposeSigns sets the signs among which each octet chooses. A group's shift is left to tryEach.
func (l *latticeFormat) proposeSigns(s *simd.LatticeSearch) {
	octets := s.Groups.Size / 8 * s.Groups.Vectors
	if s.Choices = 1; l.signs == octetShift {
		s.Choices = 2
	}
	s.Signs = simd.Resize(s.Signs, s.Choices*octets*simd.Lanes)
	switch l.signs {
	case freeSigns:
		simd.OctetSigns(s.Signs, s.Values, octets)
	case evenSigns:
		simd.EvenSigns(s.Signs, s.Values, s.Importance, octets)
	case octetShift:
		clear(s.Signs)
		for i := range octets {
			flip(s.Signs[2*i*simd.Lanes:][:simd.Lanes])
		}
	case groupShift:
		clear(s.Signs)
	}
}

func flip(signs []uint32) {
	for i := range signs {
		signs[i] ^= topBits
	}
}

func (t *tile) startOnLattice(dst []float32, start latticeStart) {
	simd.Scale(dst, t.onLattice.spreads, start.spread)
	simd.AddScaled(dst, dst, t.peaks, start.peak)
}

// fitOnLattice is the first stage.
func (t *tile) fitOnLattice() {
	s, starts := &t.onLattice, t.lattice.search.starts
	t.tryEach(len(starts), func(i int) {
		t.startOnLattice(s.tried.scales, starts[i])
		t.findPoints()
		simd.Abs(s.Crosses, s.Crosses)
		simd.Divide(s.tried.scales, s.Crosses, s.Squares)
		simd.Mul(s.tried.scores, s.tried.scales, s.Crosses)
	})
	simd.Scale(t.Scales, s.best.scales, 1/t.grid.unit)
}

// chooseOddSteps is the second stage, with the units fixed.
func (t *tile) chooseOddSteps(nudges []float32) {
	if len(nudges) == 0 {
		t.roundToOddSteps(t.Scales, 0)
		return
	}
	s := &t.onLattice
	t.tryEach(len(nudges), func(i int) {
		t.roundToOddSteps(s.tried.scales, nudges[i])
		t.findPoints()
		// The error is a constant less twice this score.
		simd.Mul(s.tried.scores, s.Scales, s.Squares)
		simd.AddScaled(s.tried.scores, s.Crosses, s.tried.scores, -0.5)
		simd.Mul(s.tried.scores, s.tried.scores, s.Scales)
	})
	copy(t.Scales, s.best.scales)
}

// tryEach keeps the best of some candidates, each under both shifts where a group has one.
func (t *tile) tryEach(count int, try func(i int)) {
	for i := range count {
		try(i)
		if t.keepBetter(i == 0); t.lattice.signs == groupShift {
			flip(t.onLattice.Signs)
			try(i)
			t.keepBetter(false)
		}
	}
}

// findPoints gives the tried scales their codes and sums.
func (t *tile) findPoints() {
	s := &t.onLattice
	simd.Scale(s.Scales, s.tried.scales, t.grid.unit)
	s.Codes, s.Crosses, s.Squares = simd.Cast[uint32](s.tried.codes), s.tried.crosses, s.tried.squares
	s.Run(t.lattice.lattice())
}

// keepBetter takes the tried candidate for each group where it scores higher.
func (t *tile) keepBetter(first bool) {
	s := &t.onLattice
	if first {
		s.best, s.tried = s.tried, s.best
		return
	}
	simd.Spread(s.records, s.best.scores, t.group/8, s.Groups.Vectors)
	simd.Spread(s.scores, s.tried.scores, t.group/8, s.Groups.Vectors)
	simd.IfLess(s.best.codes, s.records, s.scores, s.tried.codes, s.best.codes)
	for i, best := range s.best.perGroup() {
		simd.IfLess(*best, s.best.scores, s.tried.scores, *s.tried.perGroup()[i], *best)
	}
}

// roundToOddSteps sets dst to the storable scales that lie a number of steps from the fitted ones.
func (t *tile) roundToOddSteps(dst []float32, nudge float32) {
	simd.Divide(dst, t.Scales, t.units.Scales)
	simd.Offset(dst, dst, 2*nudge-1)
	simd.Scale(dst, dst, 0.5)
	simd.RoundToMultiple(dst, dst, t.onLattice.ones, 0, 0, (t.steps.High-1)/2)
	simd.AddScaled(dst, t.onLattice.ones, dst, 2)
	simd.Mul(dst, dst, t.units.Scales)
}

// refitUnits gives each block the least-squares unit for its codes and steps.
func (t *tile) refitUnits() {
	best, unitCodes := &t.onLattice.best, t.fields[scaleUnitField]
	units, ratios, squares := t.temp[:len(unitCodes)], t.lows[:len(unitCodes)], t.highs[:len(unitCodes)]
	simd.MulScaled(best.squares, best.squares, t.Scales, t.grid.unit)
	simd.DotGroups(ratios, best.crosses, t.Scales, t.groups(), t.panels)
	simd.DotGroups(squares, best.squares, t.Scales, t.groups(), t.panels)
	simd.Divide(ratios, ratios, squares)
	// A unit that has overflowed must stay so, and one that nothing weighs on must not vanish.
	simd.Clamp(ratios, ratios, 0.8, 1.25)
	t.number.decode(units, unitCodes)
	simd.Mul(units, units, ratios)
	t.number.encode(unitCodes, units)
	t.decodeScaling()
}

var nibblesToBytes = sync.OnceValue(func() simd.Shuffle {
	return simd.NewShuffle(latticeBlock/4, latticeBlock/8, inData(packed(0, 4)).moves(latticeBlock, 8))
})
