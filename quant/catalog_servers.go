package quant

import (
	"fmt"
	"math"
	"sync"

	"gqtui/internal/simd"
)

// 8-bit floats under F32 scales, as compressed-tensors stores them.
var (
	FP8Channel = rowScheme("fp8_channel", rowFormat{grid: e4m3Grid, storedBits: 8, search: searchFP8})
	// FP8Block gives all its blocks the tensor's scale. E4M3 is as precise over four powers of ten, so scales of their own would gain nothing.
	FP8Block = rowScheme("fp8_block", rowFormat{grid: e4m3Grid, storedBits: 8, perTensor: true, search: searchFP8})
)

// A Grouping is one of compressed-tensors' schemes of integers: 4 or 8 bits, in groups of 32, 64 or 128.
// A weight is scale·(code − zero). The zero is half of the codes, or with ZeroPoints a byte of the bias plane.
type Grouping struct {
	Bits, Group int
	ZeroPoints  bool
	Scales      *Scheme
}

var groupedSchemes sync.Map

// Grouping is zero for any other scheme.
func (s *Scheme) Grouping() Grouping { return s.grouping }

// Scheme returns the same address each time.
func (g Grouping) Scheme() *Scheme {
	scheme, made := groupedSchemes.Load(g)
	if !made {
		scheme, _ = groupedSchemes.LoadOrStore(g, g.build())
	}
	return scheme.(*Scheme)
}

func (g Grouping) build() (s *Scheme) {
	name, number := fmt.Sprintf("w%da16_g%d", g.Bits, g.Group), g.Scales.number
	if !g.ZeroPoints {
		s = streamScheme(name, blockFormat{group: g.Group, grid: signed(g.Bits), number: number, search: searchGrouped(g.Bits, false)})
		s.grouping = g
		return s
	}
	name += "_asym"
	affine := streamScheme(name, blockFormat{
		group: g.Group, grid: unsigned(g.Bits), number: float32s, wholeZeros: number,
		layout: layout{biasField: numbersIn(biasPlane, float32s)}, search: searchGrouped(g.Bits, true),
	})
	return &Scheme{
		Name: name, Block: g.Group, blockBytes: [planeCount]int{g.Group * g.Bits / 8, number.bits / 8, 1}, grouping: g,
		carrier: &carrier{affine, g.zerosToBiases, g.biasesToZeros},
	}
}

func (g Grouping) zerosToBiases(dst, src Matrix) {
	scales, biases := simd.Cast[float32](dst.Scales), simd.Cast[float32](dst.Biases)
	copy(dst.Data, src.Data)
	g.Scales.number.widen(scales, src.Scales)
	for i, zero := range src.Biases {
		biases[i] = -scales[i] * float32(zero)
	}
}

func (g Grouping) biasesToZeros(dst, src Matrix) {
	scales := simd.Cast[float32](src.Scales)
	copy(dst.Data, src.Data)
	g.Scales.number.narrow(dst.Scales, scales)
	for i, bias := range simd.Cast[float32](src.Biases) {
		if dst.Biases[i] = 0; scales[i] != 0 {
			dst.Biases[i] = byte(math.Round(float64(-bias / scales[i])))
		}
	}
}
