package quant

import "gqtui/internal/simd"

// A numberFormat is a way to store one float: a weight, or a scale.
type numberFormat struct {
	bits int
	// One code in each word, as the fields of a block hold them.
	encode func(dst []uint32, x []float32)
	decode func(dst []float32, codes []uint32)
	// Packed, as a file holds them. The 8-bit formats have neither.
	narrow func(dst []byte, x []float32)
	widen  func(dst []float32, src []byte)
}

var (
	float32s = &numberFormat{32, copyBits[uint32, float32], copyBits[float32, uint32], copyBits[byte, float32], copyBits[float32, byte]}
	halves   = &numberFormat{16, simd.EncodeF16, simd.DecodeF16, simd.NarrowF16, simd.WidenF16}
	bfloats  = &numberFormat{16, simd.EncodeBF16, simd.DecodeBF16, simd.NarrowBF16, simd.WidenBF16}
	e4m3s    = &numberFormat{bits: 8, encode: simd.EncodeE4M3, decode: simd.DecodeE4M3}
	e8m0s    = &numberFormat{bits: 8, encode: simd.EncodeE8M0, decode: simd.DecodeE8M0}
)

// The float schemes.
var (
	F32  = floatScheme("f32", float32s)
	F16  = floatScheme("f16", halves)
	BF16 = floatScheme("bf16", bfloats)
)

func floatScheme(name string, number *numberFormat) *Scheme {
	return &Scheme{Name: name, Block: 1, blockBytes: [planeCount]int{dataPlane: number.bits / 8}, number: number}
}

func copyBits[To, From simd.Element](dst []To, src []From) { copy(simd.Bytes(dst), simd.Bytes(src)) }

// round replaces each value by the nearest that the format holds.
func (n *numberFormat) round(x []float32) {
	codes := simd.Cast[uint32](x)
	n.encode(codes, x)
	n.decode(x, codes)
}

// DecodeE4M3 reads 8-bit floats, one from each byte of src.
func DecodeE4M3(dst []float32, src []byte) {
	codes := simd.Cast[uint32](dst[:len(src)])
	for i, code := range src {
		codes[i] = uint32(code)
	}
	e4m3s.decode(dst[:len(src)], codes)
}
