package tune

import (
	"maps"
	"math"
	"slices"

	"gqtui/internal/simd"
)

// A slope sums, over tokens, the KL's derivative by the logarithm of each of a tensor's factors, and its square.
type slope struct{ sums, squares []float32 }

// slopes are by a tensor's index.
type slopes map[int]*slope

func (s slopes) of(tensor, count int) *slope {
	if s[tensor] == nil {
		s[tensor] = &slope{make([]float32, count), make([]float32, count)}
	}
	return s[tensor]
}

// note adds one token's derivatives, for the factors from first on, and uses them up.
func (s *slope) note(first int, derivatives []float32) {
	sums := s.sums[first:][:len(derivatives)]
	simd.Add(sums, sums, derivatives)
	addSquares(s.squares[first:][:len(derivatives)], derivatives, derivatives, 1)
}

// A descent moves factors by the natural gradient, with momentum. The tokens' squared
// derivatives stand for the curvature. Each step is sized by how far it would move
// the model as a share of the KL that there is, so one rate serves every model and budget.
type descent struct {
	Steps   int
	Factors map[int]*factors // by a tensor's index
	// Gain is the running mean of what a whole natural step promises.
	Gain float32

	batch slopes
}

type factors struct{ Values, Momentum, Curvature []float32 }

func (d *descent) add(seen slopes) {
	if d.batch == nil {
		d.batch = slopes{}
	}
	for tensor, s := range seen {
		sum := d.batch.of(tensor, len(s.sums))
		simd.Add(sum.sums, sum.sums, s.sums)
		simd.Add(sum.squares, sum.squares, s.squares)
	}
}

// step takes one of so many, given a batch's mean KL. They shrink to nothing.
func (d *descent) step(kl float32, tokens, steps int) {
	batch := d.batch
	d.batch, d.Steps = nil, d.Steps+1
	if kl <= 0 {
		return
	}
	if d.Factors == nil {
		d.Factors = map[int]*factors{}
	}
	// Early on, the means rest on the few steps that there have been.
	share := max(1/float32(d.Steps), 0.05)
	var gain float32
	directions := map[int][]float32{}
	for _, tensor := range slices.Sorted(maps.Keys(batch)) {
		s := batch[tensor]
		if d.Factors[tensor] == nil {
			count := len(s.sums)
			d.Factors[tensor] = &factors{make([]float32, count), make([]float32, count), make([]float32, count)}
			simd.Fill(d.Factors[tensor].Values, 1)
		}
		f := d.Factors[tensor]
		blend(f.Curvature, scaled(s.squares, 1/(kl*float32(tokens))), share)
		gradient := scaled(s.sums, 1/float32(tokens))
		blend(f.Momentum, gradient, 1-polishMomentum)

		damped := make([]float32, len(gradient))
		simd.Offset(damped, f.Curvature, polishDamping*typical(f.Curvature))
		simd.Divide(s.sums, gradient, damped)
		gain += simd.Dot(s.sums, gradient) / kl
		simd.Divide(damped, f.Momentum, damped)
		directions[tensor] = damped
	}
	d.Gain += share * (gain - d.Gain)
	rate := polishRate * (1 - float32(d.Steps-1)/float32(steps)) / sqrt(d.Gain+math.SmallestNonzeroFloat32)
	for tensor, direction := range directions {
		const longest = 0.02
		simd.Scale(direction, direction, -rate)
		simd.Clamp(direction, direction, -longest, longest)
		simd.Offset(direction, direction, 1)
		simd.Mul(d.Factors[tensor].Values, d.Factors[tensor].Values, direction)
	}
}
