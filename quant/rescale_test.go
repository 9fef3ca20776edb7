package quant

import (
	"bytes"
	"slices"
	"testing"

	"gqtui/internal/simd"
)

func TestScaleRows(t *testing.T) {
	const rows = 19
	for _, s := range slices.Concat(encodable(), onLattices) {
		if !s.CanScaleRows() {
			continue
		}
		cols := awkwardCols(s)
		m, _ := encode(t, s, Search, weights(1, rows*cols), cols)
		before, factors := allBytes(m), make([]float32, rows)
		simd.Fill(factors, 1)
		if !bytes.Equal(allBytes(m.ScaleRows(factors)), before) {
			t.Errorf("%s: factors of 1 changed the bytes", s)
		}
		want := decoded(m)
		for row := range factors {
			factors[row] = 0.7 + float32(row)/30
			values := want[row*cols:][:cols]
			simd.Scale(values, values, factors[row])
		}
		if db, lossy := Compare(want, decoded(m.ScaleRows(factors))).SQNR(); lossy && db < 42 || !bytes.Equal(allBytes(m), before) {
			t.Errorf("%s: the rows are right to %.1f dB, or the original changed", s, db)
		}
	}
	for _, s := range []*Scheme{F16, MXFP4, NVFP4Global, Affine(8, 64, BF16), Int(8, true, true), Q1_0} {
		if s.CanScaleRows() {
			t.Errorf("%s has no fine scale for a row", s)
		}
	}
}
