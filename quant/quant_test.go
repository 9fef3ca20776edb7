package quant

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gqtui/internal/simd"
)

func encodable() []*Scheme {
	schemes := []*Scheme{
		F32, F16, BF16, Q8_0, Q6_K, Q5_K, Q5_1, Q5_0, Q4_K, Q4_1, Q4_0, Q3_K, Q2_K, IQ4_NL, IQ4_XS, TQ1_0, TQ2_0,
		MXFP4GGML, MXFP4, MXFP8, NVFP4, NVFP4Global, Ternary, Affine(4, 64, F16), Affine(6, 32, F32),
	}
	for _, bits := range []int{2, 3, 4, 5, 6, 8} {
		for _, group := range []int{32, 64, 128} {
			schemes = append(schemes, Affine(bits, group, BF16))
		}
	}
	for _, bits := range []int{4, 8} {
		schemes = append(schemes, Int(bits, true, true), Int(bits, true, false), Int(bits, false, true), Int(bits, false, false))
		schemes = append(schemes, Grouping{bits, 128, false, BF16}.Scheme(), Grouping{bits, 32, true, F16}.Scheme(), Grouping{bits, 64, true, BF16}.Scheme())
	}
	schemes = append(schemes, FP8Channel, FP8Block)
	return append(schemes, onLattices...)
}

var decodeOnly = []*Scheme{NVFP4GGML, Q1_0, Q2_0}

var onLattices = []*Scheme{IQ3_S, IQ3_XXS, IQ2_S, IQ2_XS, IQ2_XXS, IQ1_M, IQ1_S}

// weights are heavy-tailed, like a model's, and exact in BF16.
func weights(seed uint64, count int) []float32 {
	random := rand.New(rand.NewPCG(seed, 1))
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(0.05 * random.NormFloat64() * math.Exp(0.3*random.NormFloat64()))
	}
	bfloats.round(values)
	return values
}

// awkwardCols is a row length that fills no panel, and no word where the scheme allows.
func awkwardCols(s *Scheme) int {
	if s.Block == 1 {
		return 301
	}
	return s.Block * (256/s.Block + 1 | 1)
}

func asMatrix(values []float32, cols int) Matrix {
	return Matrix{Scheme: F32, Rows: len(values) / cols, Cols: cols, Data: simd.Bytes(values)}
}

func optionsFor(s *Scheme, method Method, values []float32, cols int) Options {
	options := Options{Method: method, Importance: GuessImportance(asMatrix(values, cols))}
	if s.NeedsSurvey() {
		options.Shared = Survey(s, method, asMatrix(values, cols))
	}
	return options
}

func tryEncode(s *Scheme, method Method, values []float32, cols int) (Matrix, Figures, error) {
	m := NewMatrix(s, len(values)/cols, cols)
	figures, err := NewEncoder(Native).Encode(&m, values, optionsFor(s, method, values, cols))
	return m, figures, err
}

func encode(tb testing.TB, s *Scheme, method Method, values []float32, cols int) (Matrix, Figures) {
	tb.Helper()
	m, figures, err := tryEncode(s, method, values, cols)
	if err != nil {
		tb.Fatal(err)
	}
	return m, figures
}

func decoded(m Matrix) []float32 {
	values := make([]float32, m.Rows*m.Cols)
	m.Decode(values)
	return values
}

func allBytes(m Matrix) []byte { return slices.Concat(m.Data, m.Scales, m.Biases) }

func eachSchemeAndMethod(t *testing.T, check func(t *testing.T, s *Scheme, method Method, cols int)) {
	t.Helper()
	for _, s := range encodable() {
		for _, method := range []Method{Search, Nearest} {
			t.Run(s.Name+"/"+method.String(), func(t *testing.T) { check(t, s, method, awkwardCols(s)) })
		}
	}
}

func eachInstructionSet(visit func(simd.InstructionSet)) {
	defer simd.Use(simd.Active())
	for _, set := range simd.Supported() {
		simd.Use(set)
		visit(set)
	}
}
