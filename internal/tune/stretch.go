package tune

import (
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/simd"
	"gqtui/quant"
)

// stretch returns a tied head with the columns stretched whose inputs are so large that the
// runtime's 8-bit rounding wipes out their neighbours. The final norm shrinks those inputs to match.
//
// A column is stretched about its mean, which moves all logits alike. The embedding that it also
// is does change, so this is done only as far as it saves much more than the cost, which is returned.
func (c *calibrator) stretch(head, embedding exposure, inputs *sums) (best exposure, cost float64) {
	block := quant.Q8_0.Block
	least := c.roundingCosts(head, inputs)[block] / 2
	if least == 0 || !c.refines || c.config.LogitSoftcap != 0 {
		return head, 0
	}
	best = head
	head.centers, _ = embedding.columnMoments(c.workers[0])
	spreads := embedding.columnEnergies(c.workers[0])
	for limit := 4 * sqrt(typical(head.energy)); limit < sqrt(slices.Max(head.energy)); limit *= 1.5 {
		var change float64
		head.scales = make([]float32, len(spreads))
		for col, energy := range head.energy {
			scale := max(sqrt(energy)/limit, 1)
			head.scales[col] = scale
			change += float64((scale-1)*(scale-1)*spreads[col]*embedding.energy[col]) / 2
		}
		if total := change + c.roundingCosts(head, inputs)[block]; total < least {
			best, cost, least = head, change, total
		}
	}
	if best.scales != nil {
		best.hessian = head.rescaled(best.scales)
	}
	return best, cost
}

// scaleAbout scales a row's columns about their centers, or about zero if there are none.
func scaleAbout(row, scales, centers []float32) {
	if centers == nil {
		simd.Mul(row, row, scales)
		return
	}
	simd.AddScaled(row, row, centers, -1)
	simd.Mul(row, row, scales)
	simd.Add(row, row, centers)
}

// stretched returns the values of the ends that a stretch changes.
func (r *refiner) stretched() changes {
	values, t := changes{}, r.places[arch.Place{Role: arch.Embedding, Layer: arch.NoLayer}]
	if p := r.Tensors[t.Name]; p.Scales != nil && !r.resistsScaling(t) {
		values.scaleColumns(t, p)
		r.divideOutputs(values, r.places[arch.Place{Role: arch.FinalNorm, Layer: arch.NoLayer}], p.Scales)
	}
	return values
}
