package tape_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gqtui/internal/dense"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
	"gqtui/internal/tape"
	"gqtui/internal/tape/tapetest"
)

func onEachSet(t *testing.T, test func(b *bench)) {
	t.Helper()
	defer simd.Use(simd.Active())
	for _, set := range simd.Supported() {
		simd.Use(set)
		t.Run(set.String(), func(t *testing.T) { test(newBench(t)) })
	}
}

// check takes the gradient by each operand in turn, so that a large one cannot hide a mistake in a small one.
func (b *bench) check(what string, operation func(x []nn.Array) nn.Array, operands ...dense.Matrix) {
	b.t.Helper()
	for varied, operand := range operands {
		b.checkSlopes(fmt.Sprintf("%s, by operand %d", what, varied), operand, func(x nn.Array) (y, by nn.Array) {
			arrays := make([]nn.Array, len(operands))
			for i := range arrays {
				arrays[i] = b.input(operands[i])
			}
			arrays[varied] = x
			return operation(arrays), x
		})
	}
}

func (b *bench) weight(kind nn.Kind, shape ...int) *tape.Weight {
	b.t.Helper()
	count := 1
	for _, length := range shape {
		count *= length
	}
	return tapetest.Weight(b.t, &nn.Param{Kind: kind, Shape: shape}, b.normal(1, count, 0, 1).Values)
}

func TestRowwiseGradients(t *testing.T) {
	onEachSet(t, func(b *bench) {
		x, y, thirds := b.normal(5, 42, 0, 1), b.normal(5, 42, 0, 1), b.normal(5, 3, 0, 1)
		bias, rope := b.weight(nn.Small, 42), &nn.Rope{HeadDim: 14, Frequencies: []float32{1, 0.3, 0.1}, Scale: 1.2, Growth: 0.3, Context: 2}
		b.check("Add", func(x []nn.Array) nn.Array { return b.Add(x[0], x[1]) }, x, y)
		b.check("Mul", func(x []nn.Array) nn.Array { return b.Mul(x[0], x[1]) }, x, y)
		b.check("Mul of runs", func(x []nn.Array) nn.Array { return b.Mul(x[0], x[1]) }, x, thirds)
		b.check("a square", func(x []nn.Array) nn.Array { return b.Mul(x[0], x[0]) }, x)
		b.check("Mix", func(x []nn.Array) nn.Array { return b.Mix(x[0], x[1]) }, x, thirds)
		b.check("AddBias", func(x []nn.Array) nn.Array { return b.AddBias(x[0], bias) }, x)
		b.check("Affine", func(x []nn.Array) nn.Array { return b.Affine(x[0], -3, 1) }, x)
		b.check("Clamp", func(x []nn.Array) nn.Array { return b.Clamp(x[0], -1, 2) }, dense.Flat([]float32{-3, -0.5, 1, 4, 1.5, -2}, 3))
		b.check("Softcap", func(x []nn.Array) nn.Array { return b.Softcap(x[0], 1.5) }, x)
		b.check("Softmax", func(x []nn.Array) nn.Array { return b.Softmax(x[0]) }, x)
		b.check("Sum", func(x []nn.Array) nn.Array { return b.Sum(x[0], 6) }, x)
		b.check("Rope", func(x []nn.Array) nn.Array { return b.Rope(x[0], rope, 3) }, x)
		for activation := range nn.ActivationCount {
			b.check(fmt.Sprint("Activate ", activation), func(x []nn.Array) nn.Array { return b.Activate(x[0], activation) }, x)
			b.check(fmt.Sprint("Gate ", activation), func(x []nn.Array) nn.Array { return b.Gate(x[0], x[1], activation) }, x, y)
		}
		for i, norm := range []nn.Normalization{
			{Width: 42, Gain: b.weight(nn.Gain, 42), Epsilon: 0.5},
			{Width: 14, GainOffset: 0.5},
			{Width: 21, Gain: b.weight(nn.Gain, 21), Bias: b.weight(nn.Small, 21), GainOffset: 1, Center: true},
		} {
			b.check(fmt.Sprint("Norm ", i), func(x []nn.Array) nn.Array { return b.Norm(x[0], norm) }, x)
		}
	})
}

func TestSelectionGradients(t *testing.T) {
	b := newBench(t)
	x, indices := b.normal(3, 9, 0, 1), dense.Flat([]float32{8, 0, 3, 3, 1, 2}, 2)
	b.check("Rows", func(x []nn.Array) nn.Array { return b.Rows(x[0], 1, 2) }, x)
	b.check("Columns", func(x []nn.Array) nn.Array { return b.Columns(x[0], 2, 7) }, x)
	b.check("Pick", func(x []nn.Array) nn.Array { return b.Pick(x[0], nn.Runs{{From: 4, Count: 4}, {From: 1, Count: 5}}) }, x)
	b.check("Take", func(x []nn.Array) nn.Array { return b.Take(x[0], b.input(indices)) }, x)
	b.check("Concat", func(x []nn.Array) nn.Array { return b.Concat(x[0], x[1]) }, x, b.normal(3, 2, 0, 1))
}

func TestProductGradients(t *testing.T) {
	b := newBench(t)
	w, chosen := b.weight(nn.Matrix, 7, 20), dense.Flat([]float32{3, 0, 0, 1, 3, 1}, 2)
	b.check("Linear", func(x []nn.Array) nn.Array { return b.Linear(x[0], w) }, b.normal(3, 20, 0, 1))
	stack := nn.Stack{Weights: b.weight(nn.Matrix, 4, 7, 20), Bias: b.weight(nn.Small, 4, 7), Count: 4}
	for _, width := range []int{20, 40} {
		b.check("LinearExperts", func(x []nn.Array) nn.Array { return b.LinearExperts(x[0], b.input(chosen), stack) }, b.normal(3, width, 0, 1))
	}

	// Calibration reads each expert's share of the gradient.
	y := b.LinearExperts(b.input(b.normal(3, 20, 0, 1)), b.input(chosen), stack)
	probe := b.normal(3, 14, 0, 1)
	b.Backward(y, b.input(probe))
	rows := 0
	for _, use := range b.Products {
		for i, token := range use.IDs {
			rows++
			slot := slices.Index(chosen.Row(int(token)), float32(use.Expert))
			if !slices.Equal(b.View(b.Gradient(use.Y)).Row(i), probe.Row(int(token))[7*slot:][:7]) {
				t.Errorf("expert %d has the wrong gradient for token %d", use.Expert, token)
			}
		}
	}
	if rows != len(chosen.Values) {
		t.Errorf("the experts have %d rows in all, want %d", rows, len(chosen.Values))
	}
}

// longText takes attention and scans through three chunks.
const longText = 2*dense.Edge + 7

func TestAttentionGradients(t *testing.T) {
	var texts []nn.Span // whose ends fall within tiles
	for at := range longText {
		texts = append(texts, nn.Span{From: at / 25 * 25, To: min(at/25*25+25, longText)})
	}
	onEachSet(t, func(b *bench) {
		for i, a := range []nn.Attending{
			{Heads: nn.Heads{Count: 2, KeyCount: 2, KeyDim: 8, ValueDim: 8}, Scale: 0.3, Spans: texts},
			{Heads: nn.Heads{Count: 2, KeyCount: 1, KeyDim: 10, ValueDim: 6}, Scale: 0.3},
			{Heads: nn.Heads{Count: 4, KeyCount: 2, KeyDim: 8, ValueDim: 12}, Scale: 0.5, Softcap: 2, Window: 9, Sinks: b.weight(nn.Small, 4)},
		} {
			b.check(fmt.Sprint("Attention ", i), func(x []nn.Array) nn.Array { return b.Attention(x[0], x[1], x[2], a, nn.Cursor{}) },
				b.normal(longText, a.Count*a.KeyDim, 0, 1), b.normal(longText, a.KeyCount*a.KeyDim, 0, 1), b.normal(longText, a.KeyCount*a.ValueDim, 0, 1))
		}
	})
}

func TestConvolutionGradients(t *testing.T) {
	onEachSet(t, func(b *bench) {
		kernel := b.weight(nn.Small, 70, 4)
		for _, tokens := range []int{2, 9} {
			b.check("Convolve", func(x []nn.Array) nn.Array { return b.Convolve(x[0], kernel, nn.Cursor{}) }, b.normal(tokens, 70, 0, 1))
		}
	})
}

func TestScanGradients(t *testing.T) {
	onEachSet(t, func(b *bench) {
		for _, c := range []struct {
			nn.Heads
			tokens int
			decay  float64
		}{
			{nn.Heads{Count: 6, KeyCount: 2, KeyDim: 10, ValueDim: 6}, longText, 0.03},
			{nn.Heads{Count: 1, KeyCount: 1, KeyDim: 70, ValueDim: 66}, dense.Edge + 1, 0.05},
			{nn.Heads{Count: 2, KeyCount: 1, KeyDim: 8, ValueDim: 8}, 2 * dense.Edge, 3},
		} {
			for _, delta := range []bool{false, true} {
				r, keys := nn.Recurrence{Heads: c.Heads, Delta: delta}, c.KeyCount*c.KeyDim
				b.check(fmt.Sprintf("Scan %+v, delta %v", c, delta), func(x []nn.Array) nn.Array { return b.Scan(x[0], x[1], x[2], x[3], x[4], r, nn.Cursor{}) },
					b.normal(c.tokens, keys, 0, 1), b.normal(c.tokens, keys, 0, 1/math.Sqrt(float64(c.KeyDim))), b.normal(c.tokens, c.Count*c.ValueDim, 0, 1),
					b.normal(c.tokens, c.Count, -c.decay, c.decay/4), b.normal(c.tokens, c.Count, 0.5, 0.15))
			}
		}
	})
}
