//go:build cgo && unix

package mlx

import (
	"fmt"
	"math"
	"slices"

	"gqtui/internal/nn"
)

func (s *stream) Input(values []float32, width int) nn.Array {
	values = slices.Clone(values)
	return s.record(func() array { return vector(values).reshape(-1, width) })
}

func (s *stream) Embed(table nn.Weights, ids []int32) nn.Array {
	ids = slices.Clone(ids)
	return s.record(func() array {
		w := table.(*weights)
		for _, id := range ids {
			// MLX does not check a gather's bounds.
			if id < 0 || int(id) >= w.rows {
				panic(fmt.Sprintf("row %d is outside a table of %d rows", id, w.rows))
			}
		}
		return w.gather(indices(ids...))
	})
}

func (s *stream) Linear(x nn.Array, w nn.Weights) nn.Array {
	return s.apply(x, func(x array) array { return w.(*weights).multiply(x) })
}

func (s *stream) Norm(x nn.Array, norm nn.Normalization) nn.Array {
	return s.apply(x, func(x array) array {
		gain := zeros(norm.Width)
		if norm.Gain != nil {
			gain = norm.Gain.(*weights).vector()
		}
		if norm.GainOffset != 0 {
			gain = gain.add(scalar(norm.GainOffset))
		}
		runs := x.reshape(x.dim(0), -1, gain.dim(0))
		if norm.Center {
			runs = runs.layerNorm(gain, norm.Epsilon)
		} else {
			runs = runs.rmsNorm(gain, norm.Epsilon)
		}
		if norm.Bias != nil {
			runs = runs.add(norm.Bias.(*weights).vector())
		}
		return runs.reshape(x.shape()...)
	})
}

func (s *stream) LinearExperts(x, chosen nn.Array, stack nn.Stack) nn.Array {
	return s.combine(x, chosen, func(x, chosen array) array {
		w, tokens := stack.Weights.(*weights), x.dim(0)
		chosen = chosen.as(uint32Type)
		products := w.multiplyExperts(x.reshape(tokens, -1, 1, w.cols), chosen, stack.Count).reshape(tokens, -1)
		if stack.Bias == nil {
			return products
		}
		return products.add(stack.Bias.(*weights).gather(chosen.reshape(-1)).reshape(tokens, -1))
	})
}

// runsOf gives x an axis for each of some equal runs of its columns.
func runsOf(x array, count int) array { return x.reshape(x.dim(0), count, -1) }

func mulRuns(x, factors array) array {
	return runsOf(x, factors.dim(1)).mul(runsOf(factors, factors.dim(1)))
}

func (s *stream) Mix(x, shares nn.Array) nn.Array {
	return s.combine(x, shares, func(x, shares array) array { return mulRuns(x, shares).sum(1).reshape(x.dim(0), -1) })
}

func (s *stream) Mul(a, b nn.Array) nn.Array {
	return s.combine(a, b, func(a, b array) array { return mulRuns(a, b).reshape(a.shape()...) })
}

func (s *stream) Add(a, b nn.Array) nn.Array { return s.combine(a, b, array.add) }

func (s *stream) AddBias(x nn.Array, bias nn.Weights) nn.Array {
	return s.apply(x, func(x array) array { return x.add(bias.(*weights).vector()) })
}

func (s *stream) Affine(x nn.Array, factor, offset float32) nn.Array {
	return s.apply(x, func(x array) array {
		if offset == 0 {
			return x.times(factor)
		}
		return x.times(factor).add(scalar(offset))
	})
}

func (s *stream) Clamp(x nn.Array, low, high float32) nn.Array {
	return s.apply(x, func(x array) array { return x.atLeast(scalar(low)).atMost(scalar(high)) })
}

func (s *stream) Activate(x nn.Array, activation nn.Activation) nn.Array {
	return s.apply(x, activations[activation])
}

func (s *stream) Gate(gate, up nn.Array, activation nn.Activation) nn.Array {
	return s.combine(gate, up, func(gate, up array) array { return activations[activation](gate).mul(up) })
}

func (s *stream) Softcap(x nn.Array, limit float32) nn.Array {
	return s.apply(x, func(x array) array { return softcap(x, limit) })
}

func (s *stream) Softmax(x nn.Array) nn.Array { return s.apply(x, array.softmax) }

func (s *stream) Sum(x nn.Array, width int) nn.Array {
	return s.apply(x, func(x array) array { return runsOf(x, x.dim(1)/width).sum(2).reshape(x.dim(0), -1) })
}

var activations = [nn.ActivationCount]func(array) array{
	nn.SiLU: func(x array) array { return x.mul(x.sigmoid()) },
	nn.GELU: func(x array) array {
		// (1 + tanh u)/2 is sigmoid 2u, with u = √(2/π)·(x + 0.044715x³).
		const slope = 2 * 0.7978845608028654
		return x.mul(x.mul(x).times(slope * 0.044715).add(scalar(slope)).mul(x).sigmoid())
	},
	nn.SquaredReLU: func(x array) array { return x.atLeast(scalar(0)).mul(x) },
	nn.Sigmoid:     array.sigmoid,
	nn.Softplus:    array.softplus,
	nn.Exp:         array.exp,
	nn.Reciprocal:  func(x array) array { return scalar(1).div(x) },
	nn.ExactGELU:   func(x array) array { return x.times(1 / math.Sqrt2).erf().add(scalar(1)).mul(x).times(0.5) },
	nn.Tanh:        array.tanh,
}

func softcap(x array, limit float32) array { return x.times(1 / limit).tanh().times(limit) }
