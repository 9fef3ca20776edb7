package conformance

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gqtui/quant"
)

func encodable() []*quant.Scheme {
	schemes := []*quant.Scheme{
		quant.F32, quant.F16, quant.BF16, quant.Q8_0, quant.Q6_K, quant.Q5_K, quant.Q5_1, quant.Q5_0, quant.Q4_K, quant.Q4_1, quant.Q4_0,
		quant.Q3_K, quant.Q2_K, quant.IQ4_NL, quant.IQ4_XS, quant.TQ1_0, quant.TQ2_0, quant.MXFP4GGML,
		quant.MXFP4, quant.MXFP8, quant.NVFP4, quant.NVFP4Global, quant.Ternary, quant.Affine(4, 64, quant.F16), quant.Affine(8, 32, quant.F32),
	}
	for _, bits := range []int{2, 3, 4, 5, 6, 8} {
		for _, group := range []int{32, 64, 128} {
			schemes = append(schemes, quant.Affine(bits, group, quant.BF16))
		}
	}
	for _, bits := range []int{4, 8} {
		schemes = append(schemes, quant.Int(bits, true, true), quant.Int(bits, true, false), quant.Int(bits, false, true), quant.Int(bits, false, false))
		for _, zeroPoints := range []bool{false, true} {
			schemes = append(schemes, quant.Grouping{Bits: bits, Group: 512 / bits, ZeroPoints: zeroPoints, Scales: quant.BF16}.Scheme())
		}
	}
	schemes = append(schemes, quant.FP8Channel, quant.FP8Block)
	return append(schemes, quant.IQ3_S, quant.IQ3_XXS, quant.IQ2_S, quant.IQ2_XS, quant.IQ2_XXS, quant.IQ1_M, quant.IQ1_S)
}

var readOnly = []*quant.Scheme{quant.NVFP4GGML, quant.Q1_0, quant.Q2_0}

// stored returns random weights in any scheme: encoded, or else blocks of random bytes that decode to modest values.
func (b *bench) stored(rows, cols int, scheme *quant.Scheme) quant.Matrix {
	b.Helper()
	if scheme.CanEncode() {
		m, _ := b.encode(b.normal(rows, cols, 1/math.Sqrt(float64(cols))), scheme)
		return m
	}
	blocks := quant.NewMatrix(scheme, rows*cols/scheme.Block, scheme.Block)
	for row := 0; row < blocks.Rows; {
		block := blocks.Slice(row, row+1)
		for i := range block.Data {
			block.Data[i] = byte(b.random.Uint32())
		}
		if largest := decoded(block).largest(); largest < 30 {
			row++
		}
	}
	blocks.Rows, blocks.Cols = rows, cols
	return blocks
}

// widths are row lengths that a scheme fits: a short one, and one that is no power of two.
func widths(scheme *quant.Scheme) []int {
	if scheme.Block == 1 {
		return []int{1, 37, 288}
	}
	return []int{scheme.Block, (256/scheme.Block + 1 | 1) * scheme.Block}
}

func TestLinearAndEmbedInEveryScheme(t *testing.T) {
	onEachDevice(t, func(b *bench) {
		exact, fast := b.stream, b.newStream(false)
		for _, scheme := range slices.Concat(encodable(), readOnly) {
			for i, cols := range widths(scheme) {
				rows := []int{1, 67, 18}[i]
				m := b.stored(rows, cols, scheme)
				w, values := b.load(m), decoded(m)
				for _, tokens := range []int{1, 3, 21} {
					x, what := b.normal(tokens, cols, 1), fmt.Sprintf("%s %d×%d", scheme, rows, cols)
					// A lone sum may cancel, so the error is measured against the size of its terms.
					want := x.linear(values)
					slack := max(1, x.times(x).linear(values.times(values)).each(math.Sqrt).largest()/want.largest())
					b.stream = fast
					b.expect("fast Linear of "+what, fast.Linear(b.input(x), w), want, slack*withInt8s)
					b.stream = exact
					b.expect("Linear of "+what, exact.Linear(b.input(x), w), want, slack*exactly)
				}
				ids := []int32{int32(rows - 1), 0, int32(rows / 2), 0}
				b.expect("Embed of "+scheme.Name, exact.Embed(w, ids), values.gather(ids), exactly)
			}
		}
	})
}

func TestGlobalScales(t *testing.T) {
	onEachDevice(t, func(b *bench) {
		for _, scheme := range []*quant.Scheme{quant.NVFP4Global, quant.NVFP4GGML} {
			for _, global := range [][]float32{{0.37}, {0.5, 3, 0.01}} {
				m := b.stored(15, 64, scheme)
				m.Global = global
				w, values, x := b.load(m), decoded(m), b.normal(2, 64, 1)
				b.expect("Linear", b.stream.Linear(b.input(x), w), x.linear(values), exactly)
				b.expect("Embed", b.stream.Embed(w, []int32{14, 4, 5}), values.gather([]int32{14, 4, 5}), exactly)
			}
		}
	})
}
