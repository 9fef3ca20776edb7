package quant

import (
	"math"

	"gqtui/internal/simd"
)

// Figures compare weights with what they decode to. Those of separate rows add up.
type Figures struct {
	Count, Zeros int64 // of decoded weights
	// The sums of squares of the weights, the decoded weights and their differences.
	Signal, Decoded, Error float64
	MaxError               float32
}

// Add takes in the figures of more weights.
func (f *Figures) Add(more Figures) {
	f.Count += more.Count
	f.Zeros += more.Zeros
	f.Signal += more.Signal
	f.Decoded += more.Decoded
	f.Error += more.Error
	f.MaxError = max(f.MaxError, more.MaxError)
}

// Scaled returns what a sample's figures suggest for count weights.
func (f Figures) Scaled(count int64) Figures {
	factor := float64(count) / float64(max(f.Count, 1))
	return Figures{count, int64(float64(f.Zeros) * factor), f.Signal * factor, f.Decoded * factor, f.Error * factor, f.MaxError}
}

// SQNR returns the ratio of signal to error in decibels, unless either is zero.
func (f Figures) SQNR() (db float64, defined bool) {
	if f.Signal == 0 || f.Error == 0 {
		return 0, false
	}
	return 10 * math.Log10(f.Signal/f.Error), true
}

// Cosine returns the cosine between the weights and the decoded ones: 1 if they are
// equal, zeros included, and 0 if only one side is all zeros.
func (f Figures) Cosine() float64 {
	switch {
	case f.Error == 0:
		return 1
	case f.Signal == 0 || f.Decoded == 0:
		return 0
	}
	return min((f.Signal+f.Decoded-f.Error)/(2*math.Sqrt(f.Signal*f.Decoded)), 1)
}

// Sparsity returns the share of weights that decode to zero.
func (f Figures) Sparsity() float64 { return float64(f.Zeros) / float64(max(f.Count, 1)) }

// Lossless reports whether every weight decodes to itself.
func (f Figures) Lossless() bool { return f.MaxError == 0 }

func (f Figures) finite() bool { return simd.IsFinite(f.Signal + f.Decoded + f.Error) }

// Compare returns the figures of decoded weights. Pairs that are not both finite are only counted.
func Compare(original, decoded []float32) Figures {
	if figures := compareFast(original, decoded); figures.finite() {
		return figures
	}
	figures := Figures{Count: int64(len(original))}
	for i, x := range original {
		if y := decoded[i]; simd.IsFinite(x) && simd.IsFinite(y) {
			miss := math.Abs(float64(x) - float64(y))
			figures.Add(Figures{Signal: float64(x) * float64(x), Decoded: float64(y) * float64(y), Error: miss * miss, MaxError: float32(miss)})
			if y == 0 {
				figures.Zeros++
			}
		}
	}
	return figures
}

// compareFast gives sums that are not finite if a value isn't, or if its square overflows a float32.
func compareFast(original, decoded []float32) (figures Figures) {
	for first := 0; first < len(original); first += cacheWeights {
		x := original[first:min(first+cacheWeights, len(original))]
		d := simd.Differ(x, decoded[first:])
		figures.Add(Figures{int64(len(x)), int64(len(x) - d.NonZeros), float64(d.XX), float64(d.YY), float64(d.Squared), d.Largest})
	}
	return figures
}
