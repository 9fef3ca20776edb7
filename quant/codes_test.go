package quant

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestGroupsGiveTheDecodedWeights(t *testing.T) {
	const cols = 512
	random, values, decoded := rand.New(rand.NewPCG(1, 2)), make([]float32, cols), make([]float32, cols)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	for _, scheme := range []*Scheme{Q8_0, Q4_0, Q4_K, Q6_K, Q2_K, IQ4_XS, TQ1_0, MXFP4, MXFP8, NVFP4, NVFP4Global, Affine(3, 64, BF16), Int(4, false, false), Ternary} {
		m := NewMatrix(scheme, 1, cols)
		source := NewMatrix(F32, 1, cols)
		if _, err := NewEncoder(Native).Encode(&source, values, Options{}); err != nil {
			t.Fatal(err)
		}
		var options Options
		if scheme.NeedsSurvey() {
			options.Shared = Survey(scheme, Search, source)
		}
		if _, err := NewEncoder(Native).Encode(&m, values, options); err != nil {
			t.Fatal(err)
		}
		m.Decode(decoded)
		for col := range cols {
			g := m.GroupAt(col)
			if got := g.Levels[col-g.First]*g.Scale + g.Bias; math.Abs(float64(got-decoded[col])) > 1e-5 {
				t.Fatalf("%s, column %d: the group gives %g, and decoding %g", scheme, col, got, decoded[col])
			}
		}
	}
}
