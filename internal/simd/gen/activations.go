package main

import "math"

// exp is within two units in the last place. Results that would be subnormal are zero.
func (b *builder) exp(x value) value {
	const smallest, largest, ln2High = -87, 88, 0.693359375
	x = b.hold(x)
	limited := b.clamp(x, number(smallest), number(largest))
	power := b.do(opRound, b.mul(limited, number(math.Log2E)))
	rest := b.subMul(b.subMul(limited, power, number(ln2High)), power, number(math.Ln2-ln2High))
	series := number(1.0 / 5040)
	for _, coefficient := range []float32{1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1, 1} {
		series = b.mulAdd(rest, series, number(coefficient))
	}
	result := b.do(opAddInt, series, b.shift(b.do(opToInt, power), mantissaBits))
	return b.ifLess(x, number(smallest), number(0), result)
}

// overOnePlusExp returns x/(1 + eᵗ), the shape of every sigmoid here.
func (b *builder) overOnePlusExp(x, t value) value { return b.div(x, b.add(b.exp(t), number(1))) }

// softplus is max(x, 0) + ln(1 + e) for e = exp(−|x|), and that logarithm is 2·atanh(e/(2 + e)).
func (b *builder) softplus(x value) value {
	x = b.hold(x)
	e := b.exp(b.or(x, bits(signBit)))
	z := b.div(e, b.add(e, number(2)))
	square, series := b.mul(z, z), number(2.0/13)
	for power := float32(11); power > 0; power -= 2 {
		series = b.mulAdd(square, series, number(2/power))
	}
	return b.mulAdd(z, series, b.do(opMax, x, number(0)))
}

// exactGELU is max(x, 0) − |x|·Q(|x|), with the normal tail Q as in Abramowitz and Stegun, 7.1.26.
func (b *builder) exactGELU(x value) value {
	x = b.hold(x)
	negative := b.hold(b.or(x, bits(signBit)))
	t := b.hold(b.div(number(1), b.subMul(number(1), negative, number(0.3275911/math.Sqrt2))))
	series := number(1.061405429 / 2)
	for _, coefficient := range []float32{-1.453152027, 1.421413741, -0.284496736, 0.254829592} {
		series = b.mulAdd(t, series, number(coefficient/2))
	}
	tail := b.mul(b.mul(series, t), b.exp(b.mul(b.mul(x, x), number(-0.5))))
	return b.mulAdd(negative, tail, b.do(opMax, x, number(0)))
}

func activationKernels() []kernel {
	return []kernel{
		mapping("Exp", "sets dst = eˣ.", operands("dst x"),
			func(b *builder, v []value) value { return b.exp(v[0]) }),
		mapping("SiLU", "sets dst = x·sigmoid(x).", operands("dst x"),
			func(b *builder, v []value) value { return b.overOnePlusExp(v[0], b.do(opXor, v[0], bits(signBit))) }),
		mapping("GELU", "is the tanh approximation of the Gaussian error linear unit.", operands("dst x"),
			func(b *builder, v []value) value {
				slope := float32(-2 * math.Sqrt(2/math.Pi))
				x := b.hold(v[0])
				return b.overOnePlusExp(x, b.mul(x, b.mulAdd(b.mul(x, x), number(slope*0.044715), number(slope))))
			}),
		mapping("ExactGELU", "is the Gaussian error linear unit.", operands("dst x"),
			func(b *builder, v []value) value { return b.exactGELU(v[0]) }),
		mapping("Sigmoid", "sets dst = 1/(1 + e⁻ˣ).", operands("dst x"),
			func(b *builder, v []value) value {
				return b.overOnePlusExp(number(1), b.do(opXor, v[0], bits(signBit)))
			}),
		mapping("SquaredReLU", "sets dst = max(x, 0)².", operands("dst x"),
			func(b *builder, v []value) value {
				x := b.hold(v[0])
				return b.mul(b.do(opMax, x, number(0)), x)
			}),
		mapping("Softplus", "sets dst = ln(1 + eˣ).", operands("dst x"),
			func(b *builder, v []value) value { return b.softplus(v[0]) }),
		mapping("Decays", "sets dst = eˣ, or to zero where that is under the limit.", operands("dst x, limit"),
			func(b *builder, v []value) value {
				left := b.exp(v[0])
				return b.ifLess(left, v[1], number(0), left)
			}),
		mapping("Softcap", "sets dst = limit·tanh(x/limit).", operands("dst x, limit"),
			func(b *builder, v []value) value {
				return b.subMul(v[1], b.overOnePlusExp(v[1], b.div(b.add(v[0], v[0]), v[1])), number(2))
			}),
	}
}
