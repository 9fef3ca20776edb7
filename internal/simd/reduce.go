package simd

import (
	"math"
	"slices"
)

// Sum returns Σx.
func Sum(x []float32) float32 {
	var total [1]float32
	sumOf(x, &total)
	return total[0]
}

// Dot returns Σxy.
func Dot(x, y []float32) float32 {
	var total [1]float32
	dotOf(x, y, &total)
	return total[0]
}

// Range returns the least and the greatest value, passing over NaN.
func Range(x []float32) (low, high float32) {
	lowest := float32(math.Inf(-1))
	totals := [2]float32{lowest, lowest}
	rangeOf(x, &totals)
	return -totals[0], totals[1]
}

// ArgMax returns the index of the first greatest value, or 0 if all are NaN.
func ArgMax(x []float32) int {
	// Finding the greatest span first leaves only that one to scan.
	const span = 1024
	best, highest := 0, float32(math.Inf(-1))
	for start := 0; start < len(x); start += span {
		if _, high := Range(x[start:min(start+span, len(x))]); high > highest {
			best, highest = start, high
		}
	}
	return best + max(slices.Index(x[best:], highest), 0)
}

// Softmax sets dst to the softmax of x·factor, for a positive factor.
func Softmax(dst, x []float32, factor float32) {
	SoftmaxWithSink(dst, x, factor, float32(math.Inf(-1)))
}

// SoftmaxWithSink is Softmax beside one more score, which is not multiplied by the factor and whose share is dropped.
func SoftmaxWithSink(dst, x []float32, factor, sink float32) {
	var total [1]float32
	_, high := Range(x)
	if !math.IsInf(float64(sink), -1) {
		total[0] = float32(math.Exp(float64(sink - high*factor)))
	}
	expSumOf(x, dst, factor, -high, &total)
	Scale(dst[:len(x)], dst, 1/total[0])
}

// LogSoftmax turns logits into log-probabilities.
func LogSoftmax(dst, logits []float32) {
	var total [1]float32
	_, high := Range(logits)
	sumOfExps(logits, -high, &total)
	Offset(dst[:len(logits)], logits, -high-float32(math.Log(float64(total[0]))))
}

// KL returns the divergence, in nats, of one distribution from a reference, both
// given as finite log-probabilities.
func KL(reference, logProbabilities []float32) float32 {
	var total [1]float32
	divergenceOf(reference, logProbabilities, &total)
	return total[0]
}

// Difference holds the sums that compare two arrays.
type Difference struct {
	XX, YY   float32 // Σx², Σy²
	Squared  float32 // Σ(x - y)²
	Largest  float32 // of |x - y|
	NonZeros int     // in y
}

// Differ compares two arrays. Its sums are in float32, so keep them short.
func Differ(x, y []float32) Difference {
	var totals [5]float32
	differenceOf(x, y, &totals)
	return Difference{totals[0], totals[1], totals[2], totals[3], int(totals[4])}
}

// Tanh sets dst = tanh x.
func Tanh(dst, x []float32) { Softcap(dst, x, 1) }
