package llm

import (
	"cmp"
	"math"
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/simd"
)

// An Agreement says how far an embedder's or a reranker's outputs are from a reference's.
type Agreement struct {
	// Damage is 1 − cosine, or the squared change of a score.
	Damage Figure
	// Order is the share of a text's ten nearest neighbours that stay so, or of the pairs of a query's passages that keep their order.
	Order Figure
	// Best is how often the nearest neighbour, or the best passage, stays the same.
	Best  Figure
	Texts int
}

// Cosine returns that of the angle between two vectors, or 0 if either is zero.
func Cosine(a, b []float32) float64 {
	var ab, aa, bb float64 // float32 would lose a difference from 1 of under a millionth
	for i, x := range a {
		ab, aa, bb = ab+float64(x)*float64(b[i]), aa+float64(x)*float64(x), bb+float64(b[i])*float64(b[i])
	}
	return ab / max(math.Sqrt(aa*bb), math.SmallestNonzeroFloat64)
}

// Normalized returns a vector at length 1.
func Normalized(vector []float32) []float32 {
	unit := make([]float32, len(vector))
	simd.Scale(unit, vector, float32(1/max(math.Sqrt(float64(simd.Dot(vector, vector))), 1e-12)))
	return unit
}

// Relevance returns a reranker's score, given its outputs.
func Relevance(r *arch.Retrieval, outputs []float32) float64 {
	return float64(simd.Dot(outputs, r.ScoreWeights()))
}

func damage(r *arch.Retrieval, reference, output []float32) float64 {
	if r.Ranks() {
		change := Relevance(r, reference) - Relevance(r, output)
		return change * change
	}
	return max(1-Cosine(reference, output), 0)
}

// Agree compares two models' outputs for the same Trials, of which there are at least two.
func Agree(r *arch.Retrieval, references, outputs [][]float32) Agreement {
	var damages, order, best []float64
	for i, output := range outputs {
		damages = append(damages, damage(r, references[i], output))
	}
	compare := func(a, b []int, kept float64) {
		if order, best = append(order, kept), append(best, 0); a[0] == b[0] {
			best[len(best)-1] = 1
		}
	}
	if r.Ranks() {
		for from := 0; from+1 < len(outputs); from += RankedTogether {
			ranked := func(all [][]float32) []int {
				return Ranking(min(RankedTogether, len(all)-from), func(i int) float64 { return Relevance(r, all[from+i]) })
			}
			a, b := ranked(references), ranked(outputs)
			compare(a, b, concordance(a, b))
		}
	} else {
		nearestOfReference, nearest := neighbours(references), neighbours(outputs)
		for i, a := range nearestOfReference {
			lost := slices.DeleteFunc(slices.Clone(a), func(text int) bool { return slices.Contains(nearest[i], text) })
			compare(a, nearest[i], 1-float64(len(lost))/float64(len(a)))
		}
	}
	return Agreement{mean(damages), mean(order), mean(best), len(outputs)}
}

// Ranking lists so many items, the highest score first.
func Ranking(count int, score func(i int) float64) []int {
	order, scores := make([]int, count), make([]float64, count)
	for i := range order {
		order[i], scores[i] = i, score(i)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return order
}

// concordance returns the share of pairs that two rankings have in the same order.
func concordance(a, b []int) float64 {
	same := 0
	for i, earlier := range a {
		for _, later := range a[i+1:] {
			if slices.Index(b, earlier) < slices.Index(b, later) {
				same++
			}
		}
	}
	return float64(2*same) / float64(len(a)*(len(a)-1))
}

// neighbours returns the ten nearest others of each of up to a thousand vectors, the nearest first.
func neighbours(vectors [][]float32) (all [][]int) {
	const count, mostAsked = 10, 1000
	units, cosines := make([][]float32, len(vectors)), make([]float32, len(vectors))
	for i, vector := range vectors {
		units[i] = Normalized(vector)
	}
	for i := 0; i < len(units); i += simd.CeilDiv(len(units), mostAsked) {
		for other, unit := range units {
			cosines[other] = simd.Dot(units[i], unit)
		}
		nearest := make([]int, min(count, len(units)-1))
		for rank, taken := 0, i; rank < len(nearest); rank++ {
			cosines[taken] = -2
			taken = simd.ArgMax(cosines)
			nearest[rank] = taken
		}
		all = append(all, nearest)
	}
	return all
}
