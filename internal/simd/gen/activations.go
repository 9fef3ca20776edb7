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
		mapping("Softcap", "sets dst = limit·tanh(x/limit).", operands("dst x, limit"),
			func(b *builder, v []value) value {
				return b.subMul(v[1], b.overOnePlusExp(v[1], b.div(b.add(v[0], v[0]), v[1])), number(2))
			}),
	}
}
