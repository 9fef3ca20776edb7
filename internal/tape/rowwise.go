package tape

import (
	"math"

	"gqtui/internal/nn"
	"gqtui/internal/simd"
)

// Add implements nn.Stream.
func (t *Tape) Add(a, b nn.Array) nn.Array {
	return t.record(t.Host.Add(a, b), func(g nn.Array) {
		t.accumulate(a, g)
		t.accumulate(b, g)
	})
}

// Mul implements nn.Stream.
func (t *Tape) Mul(a, b nn.Array) nn.Array {
	return t.record(t.Host.Mul(a, b), func(g nn.Array) {
		t.accumulate(a, t.Host.Mul(g, b))
		if g = t.Host.Mul(g, a); t.View(b).Cols < t.View(a).Cols {
			g = t.Host.Sum(g, t.View(a).Cols/t.View(b).Cols)
		}
		t.accumulate(b, g)
	})
}

// AddBias implements nn.Stream.
func (t *Tape) AddBias(x nn.Array, bias nn.Weights) nn.Array {
	return t.recordUnary(t.Host.AddBias(x, OnHost(bias)), x, func(g nn.Array) nn.Array { return g })
}

// Affine implements nn.Stream.
func (t *Tape) Affine(x nn.Array, factor, offset float32) nn.Array {
	return t.recordUnary(t.Host.Affine(x, factor, offset), x, func(g nn.Array) nn.Array { return t.Host.Affine(g, factor, 0) })
}

// Clamp implements nn.Stream.
func (t *Tape) Clamp(x nn.Array, low, high float32) nn.Array {
	y := t.Host.Clamp(x, low, high)
	return t.recordByRow(y, x, func(dst, g []float32, row int) {
		before, after := t.View(x).Row(row), t.View(y).Row(row)
		zeros := make([]float32, len(dst))
		simd.IfLess(dst, after, before, zeros, g)
		simd.IfLess(dst, before, after, zeros, dst)
	})
}

// Activate implements nn.Stream.
func (t *Tape) Activate(x nn.Array, activation nn.Activation) nn.Array {
	return t.recordUnary(t.Host.Activate(x, activation), x, func(g nn.Array) nn.Array { return t.throughSlope(x, g, activation) })
}

// Gate implements nn.Stream.
func (t *Tape) Gate(gate, up nn.Array, activation nn.Activation) nn.Array {
	return t.record(t.Host.Gate(gate, up, activation), func(g nn.Array) {
		t.accumulate(up, t.Host.Gate(gate, g, activation))
		gradient := t.throughSlope(gate, g, activation)
		m := t.View(gradient)
		for i := range m.Rows {
			simd.Mul(m.Row(i), m.Row(i), t.View(up).Row(i))
		}
		t.accumulate(gate, gradient)
	})
}

// throughSlope multiplies a gradient by the activation's slope at x.
func (t *Tape) throughSlope(x, gradient nn.Array, activation nn.Activation) nn.Array {
	result, m := t.Like(x)
	scratch := make([]float32, m.Cols)
	for i := range m.Rows {
		factor := slopes[activation](m.Row(i), t.View(x).Row(i), scratch)
		simd.MulScaled(m.Row(i), m.Row(i), t.View(gradient).Row(i), factor)
	}
	return result
}

// A slope sets dst to an activation's derivative, but for a factor that it returns.
type slope func(dst, x, scratch []float32) float32

var slopes = [nn.ActivationCount]slope{
	nn.SiLU: centralDifference(simd.SiLU), nn.GELU: centralDifference(simd.GELU), nn.Sigmoid: centralDifference(simd.Sigmoid),
	nn.ExactGELU: centralDifference(simd.ExactGELU), nn.Tanh: centralDifference(simd.Tanh),
	nn.SquaredReLU: func(dst, x, _ []float32) float32 { simd.Clamp(dst, x, 0, math.MaxFloat32); return 2 },
	nn.Softplus:    func(dst, x, _ []float32) float32 { simd.Sigmoid(dst, x); return 1 },
	nn.Exp:         func(dst, x, _ []float32) float32 { simd.Exp(dst, x); return 1 },
	nn.Reciprocal: func(dst, x, _ []float32) float32 {
		simd.Mul(dst, x, x)
		simd.Invert(dst, dst, 1)
		return -1
	},
}

// centralDifference is within about 1e-4 for a function that bends as gently as a sigmoid.
func centralDifference(f func(dst, x []float32)) slope {
	const step = 1.0 / 32
	return func(above, x, below []float32) float32 {
		simd.Offset(above, x, step)
		simd.Offset(below, x, -step)
		f(above, above)
		f(below, below)
		simd.AddScaled(above, above, below, -1)
		return 1 / (2 * step)
	}
}

// Softcap implements nn.Stream.
func (t *Tape) Softcap(x nn.Array, limit float32) nn.Array {
	y := t.Host.Softcap(x, limit)
	return t.recordByRow(y, x, func(dst, g []float32, row int) {
		capped := t.View(y).Row(row)
		simd.MulScaled(dst, capped, capped, -1/(limit*limit))
		simd.MulAdd(dst, dst, g, g)
	})
}

// Softmax implements nn.Stream.
func (t *Tape) Softmax(x nn.Array) nn.Array {
	y := t.Host.Softmax(x)
	return t.recordByRow(y, x, func(dst, g []float32, row int) {
		shares := t.View(y).Row(row)
		simd.Offset(dst, g, -simd.Dot(g, shares))
		simd.Mul(dst, dst, shares)
	})
}

// Sum implements nn.Stream.
func (t *Tape) Sum(x nn.Array, width int) nn.Array {
	return t.recordByRow(t.Host.Sum(x, width), x, func(dst, g []float32, _ int) {
		for run, gradient := range g {
			simd.Fill(dst[run*width:][:width], gradient)
		}
	})
}

// Norm implements nn.Stream.
func (t *Tape) Norm(x nn.Array, norm nn.Normalization) nn.Array {
	gain, _ := norm.Gain.(*Weight)
	norm.Gain, norm.Bias = OnHost(norm.Gain), OnHost(norm.Bias)
	y, n := t.Host.Norm(x, norm), norm.Width
	gains, centered := make([]float32, n), make([]float32, n)
	if gain != nil {
		copy(gains, gain.Vector)
		t.Norms = append(t.Norms, &Use{Weight: gain, X: x, Y: y})
	}
	simd.Offset(gains, gains, norm.GainOffset)
	return t.recordByRow(y, x, func(dst, gradient []float32, row int) {
		for col := 0; col < len(dst); col += n {
			g := dst[col:][:n]
			simd.Mul(g, gradient[col:], gains)
			if copy(centered, t.View(x).Row(row)[col:]); norm.Center {
				simd.Offset(centered, centered, -simd.Sum(centered)/float32(n))
				simd.Offset(g, g, -simd.Sum(g)/float32(n))
			}
			variance := simd.Dot(centered, centered)/float32(n) + norm.Epsilon
			simd.AddScaled(g, g, centered, -simd.Dot(g, centered)/float32(n)/variance)
			simd.Scale(g, g, 1/float32(math.Sqrt(float64(variance))))
		}
	})
}
