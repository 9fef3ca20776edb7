package tune

import (
	"math"

	"gqtui/internal/simd"
	"gqtui/quant"
)

// stretch scales the columns of a tied head whose inputs are so large that the runtime's
// 8-bit rounding wipes out their neighbours. The final norm shrinks those inputs to match.
//
// A column is stretched about its mean, which moves all logits alike. The embedding that it also
// is does change, so this is done only where it saves much more than it risks.
func (c *calibrator) stretch(head *exposure, embedding exposure) {
	w, block := c.workers[0], quant.Q8_0.Block
	// Draft layers read the final norm's output too.
	if !c.options.Rescale || !c.options.Target.RoundsActivations || c.tower.Head.Softcap != 0 || c.config.Drafts > 0 {
		return
	}
	least, tried := c.roundingCosts(w, *head)[block]/2, *head
	tried.centers, _ = embedding.columnMoments(w)
	risks := embedding.worstSpreads(w, tried.centers)
	outlying := 16 * typical(head.energy)
	for keenness := 1e-12; keenness < 1; keenness *= 3 {
		tried.scales = make([]float32, len(risks))
		for col, energy := range head.energy {
			// Rounding costs energy/s², and stretching risks about s².
			balanced := math.Pow(keenness*float64(energy/outlying)/(float64(risks[col]*embedding.energy[col])+1e-30), 0.25)
			tried.scales[col] = max(min(float32(balanced), sqrt(energy/outlying)), 1)
		}
		if total := embedding.stretchingCost(tried.scales, risks) + c.roundingCosts(w, tried)[block]; total < least {
			*head, least = tried, total
		}
	}
	if head.scales != nil {
		head.scalingCost = embedding.stretchingCost(head.scales, embedding.columnEnergies(w))
	}
}

func (e exposure) stretchingCost(scales, spreads []float32) (cost float64) {
	for col, scale := range scales {
		cost += float64((scale-1)*(scale-1)*spreads[col]*e.energy[col]) / 2
	}
	return cost
}

// worstSpreads is columnEnergies for a text that is full of each column's oddest token. One
// that the corpus lacks, such as a tab, may lie far from the rest and be common elsewhere.
func (e exposure) worstSpreads(w *worker, centers []float32) []float32 {
	const shareOfText = 0.1
	worst := make([]float32, len(centers))
	for row := range e.rowWeights {
		values := e.values(w, row)
		simd.AddScaled(values, values, centers, -1)
		simd.MulScaled(values, values, values, shareOfText)
		simd.IfLess(worst, worst, values, values, worst)
	}
	return worst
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
	values := changes{}
	if r.tower.Head == nil {
		return values
	}
	t := r.tensor(r.tower.Head.Weight)
	if p := r.Tensors[t.Name]; p.Scales != nil && !r.resistsScaling(t) {
		values.scaleColumns(t, p)
		r.divideOutputs(values, r.tensor(r.tower.Head.Norm.Gain), p.Scales)
	}
	return values
}
