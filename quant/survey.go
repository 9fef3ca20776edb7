package quant

import (
	"math"

	"gqtui/internal/simd"
)

// Shared is what all the rows of a tensor, or of linked tensors, have in common.
type Shared struct {
	global      []float32
	scale, bias float32
}

// Survey reads tensors that are to share a scheme's tensor-wide scale, and chooses it.
// Values that are not finite are passed over.
func Survey(scheme *Scheme, method Method, linked ...Source) Shared {
	low, high := float32(math.MaxFloat32), float32(-math.MaxFloat32)
	eachBatch(linked, func(values []float32) {
		least, greatest := simd.Range(values)
		low, high = min(low, least), max(high, greatest)
	})
	if low > high {
		low, high = 0, 0
	}
	if scheme.hasGlobal {
		// The largest weight takes the largest level at the largest scale.
		global := max(-low, high) / (e2m1Grid.rounding.High * e4m3Grid.rounding.High)
		if global < 0x1p-100 {
			global = 1
		}
		return Shared{global: []float32{global}}
	}

	// To the search, the tensors are one row of distinct values, each as important as it is frequent.
	e := NewEncoder(Native)
	if method == Search && scheme != FP8Block && (low != 0 || high != 0) {
		values, frequencies := histogram(linked, low, high)
		e.loadRows(scheme, values, len(values))
		e.weighColumns(len(values), func(col int) float32 { return frequencies[col] })
		_ = e.searchRows() // Native does not fail
	} else {
		e.loadRows(scheme, []float32{low, high}, 2)
		e.plainIntegerScaling(e.Scaling)
	}
	return Shared{scale: e.Scales[0], bias: e.Biases[0]}
}

// histogram rounds the weights to evenly spaced values, 64 for each step of an 8-bit grid.
func histogram(sources []Source, low, high float32) (values, frequencies []float32) {
	var counts [1 << 14]int64
	last := float32(len(counts) - 1)
	spacing := max(high/last-low/last, 0x1p-126)
	eachBatch(sources, func(values []float32) {
		bins := simd.Cast[uint32](values)
		simd.Offset(values, values, -low)
		simd.DivideBy(values, values, spacing)
		simd.EncodeInt(bins, values, 0)
		for _, bin := range bins {
			counts[min(bin, uint32(len(counts)-1))]++
		}
	})
	for bin, count := range &counts {
		if count > 0 {
			values, frequencies = append(values, low+float32(bin)*spacing), append(frequencies, float32(count))
		}
	}
	return values, frequencies
}

func eachBatch(sources []Source, visit func(values []float32)) {
	var values []float32
	for _, source := range sources {
		_, rows, cols := source.Form()
		if cols == 0 {
			continue
		}
		batch := simd.CeilDiv(cacheWeights, cols)
		for from := 0; from < rows; from += batch {
			m := source.Slice(from, min(from+batch, rows))
			values = simd.Resize(values, m.Rows*cols)
			m.Decode(values)
			if !simd.IsFinite(simd.Sum(values)) {
				values = withoutNonFinite(values)
			}
			visit(values)
		}
	}
}
