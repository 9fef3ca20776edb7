package simd

import (
	"math"
	"slices"
	"testing"

	"github.com/x448/float16"
)

type numberFormat struct {
	codes  int // how many are finite and not negative
	sign   uint32
	value  func(code uint32) float32
	encode func([]uint32, []float32)
	decode func([]float32, []uint32)
}

var numberFormats = map[string]numberFormat{
	"F16":  {0x7c00, 0x8000, func(code uint32) float32 { return float16.Frombits(uint16(code)).Float32() }, EncodeF16, DecodeF16},
	"BF16": {0x7f80, 0x8000, func(code uint32) float32 { return math.Float32frombits(code << 16) }, EncodeBF16, DecodeBF16},
	"E4M3": {0x7f, 0x80, func(code uint32) float32 {
		if code < 8 {
			return float32(code) / 512
		}
		return float32(math.Ldexp(1+float64(code%8)/8, int(code/8)-7))
	}, EncodeE4M3, DecodeE4M3},
}

func TestEveryCodeAndEveryTie(t *testing.T) {
	for name, f := range numberFormats {
		var codes, evens []uint32
		var values, ties []float32
		for code := range uint32(f.codes) {
			codes, values = append(codes, code, code|f.sign), append(values, f.value(code), -f.value(code))
			if code > 0 {
				evens, ties = append(evens, code&^1), append(ties, f.value(code-1)/2+f.value(code)/2)
			}
		}
		onEachSet(t, func(t *testing.T) {
			gotValues, gotCodes, gotEvens := make([]float32, len(codes)), make([]uint32, len(codes)), make([]uint32, len(ties))
			f.decode(gotValues, codes)
			f.encode(gotCodes, values)
			f.encode(gotEvens, ties)
			if !slices.Equal(gotValues, values) || !slices.Equal(gotCodes, codes) || !slices.Equal(gotEvens, evens) {
				t.Errorf("%s: a code is wrong", name)
			}
		})
	}
}

func TestPowersOfTwo(t *testing.T) {
	onEachSet(t, func(t *testing.T) {
		x := slices.Repeat([]float32{1, 1.41, 1.42, 0x1p-127, 0x1p127}, 8)
		codes := make([]uint32, len(x))
		EncodeE8M0(codes, x)
		DecodeE8M0(x, codes)
		if want := slices.Repeat([]float32{1, 1, 2, 0x1p-127, 0x1p127}, 8); !slices.Equal(x, want) {
			t.Errorf("got %g", x[:5])
		}
	})
}

func TestPackedHalvesKeepNaN(t *testing.T) {
	onEachSet(t, func(t *testing.T) {
		x := slices.Repeat([]float32{1.5, -3, math.Float32frombits(0x7fffffff)}, 11)
		packed, half, bfloat := make([]byte, 2*len(x)), make([]float32, len(x)), make([]float32, len(x))
		NarrowF16(packed, x)
		WidenF16(half, packed)
		NarrowBF16(packed, x)
		WidenBF16(bfloat, packed)
		if slices.Compare(half, x) != 0 || slices.Compare(bfloat, x) != 0 {
			t.Errorf("got %g and %g", half, bfloat)
		}
	})
}
