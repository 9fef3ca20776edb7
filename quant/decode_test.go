package quant

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gqtui/internal/simd"
)

// randomBytes returns a matrix whose every byte is below 0x78, so that each scale is finite.
func randomBytes(s *Scheme, rows, cols int) Matrix {
	m, random := NewMatrix(s, rows, cols), rand.New(rand.NewPCG(1, 2))
	for i := range m.Data {
		m.Data[i] = byte(random.IntN(0x78))
	}
	return m
}

func everyKindOfMatrix(t *testing.T) []Matrix {
	t.Helper()
	const rows, cols = 19, 512
	var all []Matrix
	for _, s := range encodable() {
		m, _ := encode(t, s, Nearest, weights(1, rows*cols), cols)
		all = append(all, m)
	}
	for _, s := range decodeOnly {
		all = append(all, randomBytes(s, rows, cols))
	}
	return all
}

func nearlyEqual(a, b []float32) bool {
	return slices.EqualFunc(a, b, func(x, y float32) bool { return math.Abs(float64(x-y)) <= 3e-7*math.Abs(float64(x)) })
}

func TestPanelsHoldTheSameValues(t *testing.T) {
	for _, m := range everyKindOfMatrix(t) {
		want := decoded(m)
		eachInstructionSet(func(set simd.InstructionSet) {
			p := NewPanels(m.Scheme, m.Rows, m.Cols)
			if p == nil {
				return
			}
			p.Fill(0, m)
			var decoder PanelDecoder
			got, panel := make([]float32, len(want)), make([]float32, m.Cols*simd.Lanes)
			for row := range m.Rows {
				decoder.Decode(simd.View{Values: panel, Pitch: simd.Lanes}, p, row/simd.Lanes)
				for col := range m.Cols {
					if got[row*m.Cols+col] = panel[col*simd.Lanes+row%simd.Lanes]; p.Multipliers != nil {
						got[row*m.Cols+col] *= p.Multipliers[row]
					}
				}
			}
			if !nearlyEqual(got, want) {
				t.Errorf("%s on %s: the values differ", m.Scheme, set)
			}
		})
	}
}

func TestAsAffineKeepsTheValues(t *testing.T) {
	converted := 0
	for _, m := range everyKindOfMatrix(t) {
		if affine, ok := m.AsAffine(); ok {
			converted++
			if f := Compare(decoded(m), decoded(affine)); f.Error > 1e-11*f.Signal {
				t.Errorf("%s: %+v", m.Scheme, f)
			}
		}
	}
	if converted < 30 {
		t.Errorf("only %d schemes converted", converted)
	}
}

func TestEachExpertHasItsGlobalScale(t *testing.T) {
	const cols = 48
	m, _ := encode(t, NVFP4, Search, weights(2, 6*cols), cols)
	want := decoded(m)
	m.Global = []float32{2, 0.25, 8}
	for i := range want {
		want[i] *= m.Global[i/(2*cols)]
	}
	for _, cut := range [][2]int{{0, 6}, {2, 4}, {2, 6}, {1, 5}} {
		if !slices.Equal(decoded(m.Slice(cut[0], cut[1])), want[cut[0]*cols:cut[1]*cols]) {
			t.Errorf("rows %v differ", cut)
		}
	}
}
