package quant

import (
	"fmt"
	"math"
	"slices"

	"gqtui/internal/simd"
)

// A NonFiniteError reports weights that are NaN or infinite.
type NonFiniteError struct {
	NaNs, Infs int
	First      int // the index of the first
}

func (e *NonFiniteError) Error() string {
	return fmt.Sprintf("it holds %d NaN and %d infinite values, the first at index %d, which no quantized scheme can store", e.NaNs, e.Infs, e.First)
}

// A RangeError reports weights too large for a scheme's values or scales.
type RangeError struct {
	Scheme  *Scheme
	Largest float32 // in magnitude
}

func (e *RangeError) Error() string {
	way := "bf16"
	if e.Scheme == BF16 {
		way = "f32"
	}
	return fmt.Sprintf("weights as large as %.3g overflow %s: use %s", e.Largest, e.Scheme, way)
}

// Copied returns the figures of values that are stored as they are, and a *NonFiniteError if any is not finite.
func Copied(values []float32) (Figures, error) {
	if figures := compareFast(values, values); figures.finite() {
		return figures, nil
	}
	if nonFinite := findNonFinite(values); nonFinite != nil {
		return Compare(values, values), nonFinite
	}
	return Compare(values, values), nil
}

func findNonFinite(values []float32) *NonFiniteError {
	first := slices.IndexFunc(values, isNotFinite)
	if first < 0 {
		return nil
	}
	found := &NonFiniteError{First: first}
	for _, x := range values[first:] {
		switch {
		case math.IsNaN(float64(x)):
			found.NaNs++
		case !simd.IsFinite(x):
			found.Infs++
		}
	}
	return found
}

// findOverflow looks for a finite weight that did not decode to one.
func findOverflow(scheme *Scheme, values, decoded []float32) error {
	for i, x := range values {
		if simd.IsFinite(x) && !simd.IsFinite(decoded[i]) {
			low, high := simd.Range(withoutNonFinite(values))
			return &RangeError{scheme, max(-low, high)}
		}
	}
	return nil
}

func isNotFinite(x float32) bool { return !simd.IsFinite(x) }

// withoutNonFinite returns a copy with zeros in their place.
func withoutNonFinite(values []float32) []float32 {
	values = slices.Clone(values)
	for i, x := range values {
		if !simd.IsFinite(x) {
			values[i] = 0
		}
	}
	return values
}
