package main

import "math"

// A minifloat is a small float format without infinities.
type minifloat struct {
	mantissa, minExponent int
	largest               float32
	signPosition          int
}

var (
	e2m1 = minifloat{mantissa: 1, minExponent: 0, largest: 6, signPosition: 3}
	e4m3 = minifloat{mantissa: 3, minExponent: -6, largest: 448, signPosition: 7}
)

const (
	mantissaBits = 23
	exponentMask = 0x7f800000
)

// lift adds to |x| a power of two so large that only the format's bits survive. The
// sum's low bits then count steps of the format, and binade is x's power of two.
func (f minifloat) lift(b *builder, x value) (sum, magic, binade value) {
	magnitude := b.do(opMin, b.abs(x), number(f.largest))
	binade = b.do(opMax, b.and(magnitude, bits(exponentMask)), number(float32(math.Ldexp(1, f.minExponent))))
	magic = b.do(opAddInt, binade, bits(uint32(mantissaBits-f.mantissa)<<mantissaBits))
	return b.add(magnitude, magic), magic, binade
}

// round returns the nearest value of the format, ties to even.
func (f minifloat) round(b *builder, x value) value {
	sum, magic, _ := f.lift(b, x)
	return b.or(b.sub(sum, magic), b.sign(x))
}

func (f minifloat) encode(b *builder, x value) value {
	x = b.hold(x)
	sum, magic, binade := f.lift(b, x)
	exponent := b.do(opSubInt, binade, number(float32(math.Ldexp(1, f.minExponent))))
	code := b.do(opAddInt, b.shift(exponent, f.mantissa-mantissaBits), b.do(opSubInt, sum, magic))
	sign := b.shift(b.sign(x), f.signPosition-31)
	if f == e2m1 { // MLX gives it the sign of a small negative number, but not that of -0
		sign = b.ifLess(x, number(0), sign, bits(0))
	}
	return b.or(code, sign)
}

// decodeE4M3 reads the code as a half with a smaller exponent, which gets subnormals right.
func decodeE4M3(b *builder, code value) value {
	code = b.hold(code)
	magnitude := b.mul(decodeF16(b, b.shift(b.and(code, bits(0x7f)), 7)), number(256))
	magnitude = b.ifLess(number(e4m3.largest), magnitude, bits(0x7fc00000), magnitude)
	return b.or(magnitude, b.sign(b.shift(code, 24)))
}

func decodeF16(b *builder, code value) value { return b.do(opFromHalf, b.do(opNarrow, code)) }

func encodeBF16(b *builder, x value) value {
	x = b.hold(x)
	// Limiting the magnitude keeps a NaN from carrying into the sign.
	magnitude := b.do(opMinInt, b.abs(x), bits(0x7fc00000))
	half := b.do(opAddInt, b.and(b.shift(x, -16), bits(1)), bits(0x7fff))
	return b.shift(b.or(b.do(opAddInt, magnitude, half), b.sign(x)), -16)
}

func widenBF16(b *builder, halves value) value { return b.shift(b.do(opWiden, halves), 16) }
func widenF16(b *builder, halves value) value  { return b.do(opFromHalf, halves) }

func numberKernels() []kernel {
	convert := func(name, doc string, dst, src param, f func(*builder, value) value) kernel {
		return mapping(name, doc, []param{dst, src}, func(b *builder, v []value) value { return f(b, v[0]) })
	}
	values, x := each("dst", "float32"), each("x", "float32")
	encoder := func(format string, f func(*builder, value) value) kernel {
		return convert("Encode"+format, "sets each word of dst to the nearest "+format+" code.", each("dst", "uint32"), x, f)
	}
	decoder := func(format string, f func(*builder, value) value) kernel {
		return convert("Decode"+format, "reads one "+format+" code from each word.", values, each("codes", "uint32"), f)
	}
	return []kernel{
		convert("WidenF16", "reads packed half floats.", values, eachHalf("src"), widenF16),
		convert("WidenBF16", "reads packed bfloats.", values, eachHalf("src"), widenBF16),
		convert("NarrowF16", "writes packed half floats, ties to even.", eachHalf("dst"), x,
			func(b *builder, x value) value { return b.do(opToHalf, x) }),
		convert("NarrowBF16", "writes packed bfloats, ties to even.", eachHalf("dst"), x,
			func(b *builder, x value) value { return b.do(opNarrow, encodeBF16(b, x)) }),

		encoder("F16", func(b *builder, x value) value { return b.do(opWiden, b.do(opToHalf, x)) }),
		decoder("F16", decodeF16),
		encoder("BF16", encodeBF16),
		decoder("BF16", func(b *builder, code value) value { return b.shift(code, 16) }),
		encoder("E4M3", e4m3.encode),
		decoder("E4M3", decodeE4M3),
		encoder("E8M0", func(b *builder, x value) value {
			const toNextPower = 1<<mantissaBits - 0x3504f4 // carries when the mantissa is above √2
			magnitude := b.abs(x)
			code := b.shift(b.do(opAddInt, magnitude, bits(toNextPower)), -mantissaBits)
			return b.ifLess(magnitude, number(0x1p-126), bits(0), code)
		}),
		decoder("E8M0", func(b *builder, code value) value {
			return b.do(opMaxInt, b.shift(code, mantissaBits), number(0x1p-127))
		}),
		mapping("EncodeInt", "sets each word of dst to the integer nearest to x + zero.", []param{each("dst", "uint32"), x, float("zero")},
			func(b *builder, v []value) value { return b.do(opToInt, b.add(v[1], v[0])) }),
		mapping("DecodeInt", "sets dst = code - zero.", []param{values, each("codes", "uint32"), float("zero")},
			func(b *builder, v []value) value { return b.sub(b.do(opFromInt, v[0]), v[1]) }),
	}
}
