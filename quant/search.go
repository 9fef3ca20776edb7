package quant

import (
	"math"

	"gqtui/internal/simd"
)

// A strategy says which scalings the search tries. It has two stages. The first tries
// each start, and refits its scale by least squares. The second rounds the winner to
// what can be stored, in several ways, and keeps the one with the least error.
type strategy struct {
	basis  basis
	starts []start
	rounds int // of refitting; with none, the first start goes straight to the second stage
	nudges []nudge
}

// A basis is the measure of a group that a symmetric start divides by its level.
type basis int

const (
	signedPeak basis = iota
	magnitude
	rootMeanSquare
)

// A start puts a symmetric group's basis at the level high. It puts an affine
// group's least value at the level low, and its greatest at high.
type start struct{ low, high float32 }

// A nudge moves a scale and a bias away from zero before they are rounded; see makeStorable.
type nudge struct{ scale, bias float32 }

func (t *tile) searchScaling() error {
	if err := t.fit(); err != nil {
		return err
	}
	return t.chooseStorable()
}

// fit is the first stage.
func (t *tile) fit() error {
	starts := t.search.starts
	if t.search.rounds == 0 {
		t.startAt(t.Scaling, starts[0])
		return nil
	}
	t.reserveCandidates(len(starts))
	for i, start := range starts {
		t.startAt(t.candidate(i), start)
	}
	for round := range t.search.rounds {
		if round > 0 {
			t.reserveCandidates(1)
			t.copyToCandidate(0)
		}
		if err := t.runTrial(true); err != nil {
			return err
		}
	}
	if t.biasesAreNegative() {
		t.reserveCandidates(1)
		plain := t.candidate(0)
		t.startAt(plain, starts[0])
		simd.IfLess(t.Scales, t.zeros, t.Biases, plain.Scales, t.Scales)
		simd.IfLess(t.Biases, t.zeros, t.Biases, plain.Biases, t.Biases)
		if t.wholeZeros != nil { // nor may the grid end below zero
			simd.AddScaled(t.temp, t.Biases, t.Scales, t.grid.rounding.High)
			simd.IfLess(t.Scales, t.temp, t.zeros, plain.Scales, t.Scales)
			simd.IfLess(t.Biases, t.temp, t.zeros, plain.Biases, t.Biases)
		}
	}
	return nil
}

// chooseStorable is the second stage.
func (t *tile) chooseStorable() error {
	t.eachSide(side.chooseUnits)
	return t.roundScaling()
}

// roundScaling takes the units as they are.
func (t *tile) roundScaling() error {
	if len(t.search.nudges) == 0 {
		t.eachSide(func(s side) { s.makeStorable(s.values, s.values, 0) })
		return nil
	}
	t.reserveCandidates(len(t.search.nudges))
	for i, nudge := range t.search.nudges {
		candidate := t.candidate(i)
		t.scaleSide().makeStorable(candidate.Scales, t.Scales, nudge.scale)
		if t.affine() {
			// The bias follows the scale, so that the middle of the grid stays where it was.
			simd.AddScaled(t.temp, t.Scales, candidate.Scales, -1)
			simd.AddScaled(t.temp, t.Biases, t.temp, t.grid.rounding.High/2)
			t.biasSideOf(candidate.Scales).makeStorable(candidate.Biases, t.temp, nudge.bias)
		}
	}
	return t.runTrial(false)
}

// biasesAreNegative reports whether biases count unsigned steps of one unit, which must then be negative.
func (t *tile) biasesAreNegative() bool { return t.affine() && t.steps != nil || t.wholeZeros != nil }

func (t *tile) startAt(dst simd.Scaling, s start) {
	if t.affine() {
		if t.biasesAreNegative() {
			simd.Clamp(t.lows, t.lows, -math.MaxFloat32, 0)
		}
		if t.wholeZeros != nil { // zero has a code, so the grid must reach it
			simd.Clamp(t.highs, t.highs, 0, math.MaxFloat32)
		}
		simd.AddScaled(dst.Scales, t.highs, t.lows, -1)
		simd.Scale(dst.Scales, dst.Scales, 1/(s.high-s.low))
		simd.AddScaled(dst.Biases, t.lows, dst.Scales, -s.low)
		return
	}
	basis := t.peaks
	switch t.search.basis {
	case signedPeak:
	case magnitude:
		basis = dst.Scales
		simd.Abs(basis, t.peaks)
	case rootMeanSquare:
		basis = dst.Scales
		for i, energy := range t.energies {
			basis[i] = float32(math.Sqrt(float64(energy) / float64(t.group)))
		}
	}
	simd.Scale(dst.Scales, basis, 1/s.high)
}

func (t *tile) reserveCandidates(count int) {
	c := &t.trial.Candidates
	c.Scales, c.Biases = simd.Resize(c.Scales, count*len(t.Scales)), c.Biases[:0]
	if t.affine() {
		c.Biases = simd.Resize(c.Biases, len(c.Scales))
	}
}

func (t *tile) candidate(i int) simd.Scaling {
	groups, all := len(t.Scales), t.trial.Candidates
	candidate := simd.Scaling{Scales: all.Scales[i*groups:][:groups]}
	if t.affine() {
		candidate.Biases = all.Biases[i*groups:][:groups]
	}
	return candidate
}

func (t *tile) copyToCandidate(i int) {
	copy(t.candidate(i).Scales, t.Scales)
	copy(t.candidate(i).Biases, t.Biases)
}

// runTrial replaces the scaling by the best of the candidates.
func (t *tile) runTrial(refit bool) error {
	trial := &t.trial
	trial.Grid, trial.Groups, trial.Refit = &t.grid.rounding, t.groupShape(), refit
	trial.Values, trial.Importance, trial.Best = t.values, t.importance, t.Scaling
	return t.device.Search(trial)
}
