package quant

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"gqtui/internal/simd"
)

func TestFiguresDescribeTheStoredBytes(t *testing.T) {
	eachSchemeAndMethod(t, func(t *testing.T, s *Scheme, method Method, cols int) {
		values := weights(1, 37*cols)
		m, got := encode(t, s, method, values, cols)
		var want Figures
		for i, y := range decoded(m) {
			miss := float64(values[i]) - float64(y)
			want.Error += miss * miss
			want.MaxError = max(want.MaxError, float32(math.Abs(miss)))
			if y == 0 {
				want.Zeros++
			}
		}
		if got.Count != int64(len(values)) || got.Zeros != want.Zeros || got.MaxError != want.MaxError || math.Abs(got.Error-want.Error) > 1e-4*want.Error {
			t.Errorf("figures %+v, but the bytes decode to %+v", got, want)
		}
	})
}

func TestErrorSuitsTheWidth(t *testing.T) {
	// Each bit is worth 6 dB, less what the tails and the scales cost.
	exceptions := map[*Scheme]float64{MXFP8: 29, FP8Channel: 31, FP8Block: 31, TQ1_0: 5, TQ2_0: 5, Ternary: 5}
	for _, s := range encodable() {
		if s.IsFloat() {
			continue
		}
		floor, excepted := exceptions[s]
		if !excepted {
			floor = 6*math.Log2(float64(s.blocks().grid.rounding.High-s.blocks().grid.rounding.Low+1)) - 11
			if s.rowwise == nil {
				floor = 6*float64(s.blocks().grid.bits) - 7
			}
		}
		values := weights(2, 64*512)
		if slices.Contains(onLattices, s) {
			floor = 6*s.BitsPerWeight() - 4
		}
		_, searched := encode(t, s, Search, values, 512)
		_, nearest := encode(t, s, Nearest, values, 512)
		if db, _ := searched.SQNR(); db < floor {
			t.Errorf("%s: %.2f dB, want %.0f", s, db, floor)
		}
		// No scale that MXFP8 can store is better than the plain one, and FP8Block takes that.
		if searched.Error > nearest.Error || searched.Error == nearest.Error && s != MXFP8 && s != FP8Block {
			t.Errorf("%s: search has error %g, nearest %g", s, searched.Error, nearest.Error)
		}
	}
}

func TestSplittingRowsChangesNoByte(t *testing.T) {
	eachSchemeAndMethod(t, func(t *testing.T, s *Scheme, method Method, cols int) {
		const rows = 41
		values := weights(3, rows*cols)
		whole, _ := encode(t, s, method, values, cols)
		pieces, options, encoder := NewMatrix(s, rows, cols), optionsFor(s, method, values, cols), NewEncoder(Native)
		for _, cut := range [][2]int{{20, rows}, {0, 1}, {1, 20}} {
			piece := pieces.Slice(cut[0], cut[1])
			if _, err := encoder.Encode(&piece, values[cut[0]*cols:], options); err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(allBytes(whole), allBytes(pieces)) {
			t.Error("the bytes differ")
		}
	})
}

func TestInstructionSetsAgree(t *testing.T) {
	eachSchemeAndMethod(t, func(t *testing.T, s *Scheme, method Method, cols int) {
		if s == Ternary && method == Nearest {
			t.Skip("its scale is a sum across lanes")
		}
		values := weights(4, 19*cols)
		var wantBytes []byte
		var wantValues []float32
		eachInstructionSet(func(set simd.InstructionSet) {
			m, _ := encode(t, s, method, values, cols)
			if set == simd.Portable {
				wantBytes, wantValues = allBytes(m), decoded(m)
			} else if !bytes.Equal(allBytes(m), wantBytes) || !slices.Equal(decoded(m), wantValues) {
				t.Errorf("%s differs from the portable kernels", set)
			}
		})
	})
}

func TestZerosStayZeros(t *testing.T) {
	eachSchemeAndMethod(t, func(t *testing.T, s *Scheme, method Method, cols int) {
		values := make([]float32, 3*cols)
		simd.Fill(values[cols:], float32(math.Copysign(0, -1)))
		_, figures := encode(t, s, method, values, cols)
		if _, defined := figures.SQNR(); defined || !figures.Lossless() || figures.Cosine() != 1 || figures.Sparsity() != 1 {
			t.Errorf("all zeros: %+v", figures)
		}
		copy(values[2*cols:], weights(5, cols))
		m, _ := encode(t, s, method, values, cols)
		if low, high := simd.Range(decoded(m)[:2*cols]); low != 0 || high != 0 {
			t.Errorf("rows of zeros beside others decode to %g..%g", low, high)
		}
	})
}

func TestNoRowIsWorseThanZeros(t *testing.T) {
	eachSchemeAndMethod(t, func(t *testing.T, s *Scheme, method Method, cols int) {
		const rows = 120
		values := weights(6, rows*cols)
		for row := range rows {
			x := values[row*cols:][:cols]
			simd.Scale(x, x, float32(math.Pow(0.87, float64(row))))
			if row%3 == 0 { // all on one side of zero
				simd.Abs(x, x)
			}
		}
		m, figures := encode(t, s, method, values, cols)
		got := decoded(m)
		if want := Compare(values, got); figures.Zeros != want.Zeros {
			t.Errorf("%d zeros are reported, and %d stored", figures.Zeros, want.Zeros)
		}
		for row := range rows {
			if db, lossy := Compare(values[row*cols:][:cols], got[row*cols:][:cols]).SQNR(); lossy && db < -1e-4 {
				t.Errorf("row %d, near %g, has %.2f dB", row, values[row*cols], db)
			}
		}
	})
}

func TestOddRowsStayClose(t *testing.T) {
	odd := map[string]func(x float32) float32{
		"constant": func(float32) float32 { return 0.75 },
		"positive": func(x float32) float32 { return 1 + x },
		"negative": func(x float32) float32 { return x/100 - 2 },
		"two":      func(x float32) float32 { return float32(math.Copysign(0.5, float64(x))) },
	}
	for _, s := range encodable() {
		for name, change := range odd {
			if name == "two" && slices.Contains(onLattices, s) && s.blocks().lattice.signs == evenSigns {
				continue // half of its octets must get a sign wrong
			}
			values := weights(6, 4*256)
			for i, x := range values {
				values[i] = change(x)
			}
			if _, figures := encode(t, s, Search, values, 256); figures.Error > 0.03*figures.Signal {
				t.Errorf("%s, %s rows: %+v", s, name, figures)
			}
		}
	}
}

func TestAnyMagnitudeIsFiniteOrRefused(t *testing.T) {
	eachSchemeAndMethod(t, func(t *testing.T, s *Scheme, method Method, cols int) {
		for _, factor := range []float32{1e-42, 1e-30, 1e-12, 1e-5, 1e6, 1e12, 1e25, 3e38} {
			values := weights(7, 2*cols)
			simd.Scale(values, values, factor)
			m, figures, err := tryEncode(s, method, values, cols)
			if _, tooLarge := errors.AsType[*RangeError](err); tooLarge && factor > 1 {
				continue
			}
			if err != nil || !figures.finite() || slices.ContainsFunc(decoded(m), isNotFinite) {
				t.Errorf("times %g: %+v, %v", factor, figures, err)
			}
		}
	})
}

func TestOverflowIsRefused(t *testing.T) {
	for s, large := range map[*Scheme]float32{F16: 7e4, Q8_0: 1e9, Q4_K: 1e9, Q6_K: 1e9, Affine(4, 32, F16): 1e9} {
		values := weights(8, 256)
		values[3] = large
		_, _, err := tryEncode(s, Search, values, 256)
		if refusal, ok := errors.AsType[*RangeError](err); !ok || refusal.Largest != large {
			t.Errorf("%s: %v", s, err)
		}
	}
}

func TestNonFiniteValuesAreReported(t *testing.T) {
	eachSchemeAndMethod(t, func(t *testing.T, s *Scheme, method Method, cols int) {
		values := weights(9, 4*cols)
		values[cols+5], values[3*cols] = float32(math.NaN()), float32(math.Inf(1))
		m, figures, err := tryEncode(s, method, values, cols)
		if found, ok := errors.AsType[*NonFiniteError](err); !ok || *found != (NonFiniteError{NaNs: 1, Infs: 1, First: cols + 5}) {
			t.Errorf("error %v", err)
		}
		if !figures.finite() || figures.Signal == 0 {
			t.Errorf("figures %+v", figures)
		}
		if kept := math.IsNaN(float64(decoded(m)[cols+5])); kept != s.IsFloat() {
			t.Errorf("NaN kept: %v", kept)
		}
	})
}

func TestEncodingAllocatesNothing(t *testing.T) {
	eachSchemeAndMethod(t, func(t *testing.T, s *Scheme, method Method, cols int) {
		if s.IsFloat() || s.rowwise != nil {
			t.Skip("it decodes with pooled memory, which the race detector drops at random")
		}
		values := weights(10, 4*cols)
		m, options, encoder := NewMatrix(s, 4, cols), optionsFor(s, method, values, cols), NewEncoder(Native)
		if count := testing.AllocsPerRun(2, func() { _, _ = encoder.Encode(&m, values, options) }); count > 0 {
			t.Errorf("%v allocations", count)
		}
	})
}

func BenchmarkEncode(b *testing.B) {
	const rows, cols = 64, 1024
	values := weights(11, rows*cols)
	for _, s := range encodable() {
		for _, method := range []Method{Search, Nearest} {
			b.Run(s.Name+"/"+method.String(), func(b *testing.B) {
				m, options, encoder := NewMatrix(s, rows, cols), optionsFor(s, method, values, cols), NewEncoder(Native)
				var figures Figures
				for b.Loop() {
					figures, _ = encoder.Encode(&m, values, options)
				}
				db, _ := figures.SQNR()
				b.ReportMetric(db, "dB")
				b.ReportMetric(float64(b.N*len(values))/b.Elapsed().Seconds()/1e6, "Mweights/s")
			})
		}
	}
}
