package conformance

import (
	"cmp"
	"math"
	"slices"

	"gqtui/internal/nn"
)

func (g grid) linear(w grid) grid {
	return build(len(g), len(w), func(row, col int) float64 { return dot(g[row], w[col]) })
}

func (g grid) softcap(limit float64) grid {
	return g.each(func(x float64) float64 { return limit * math.Tanh(x/limit) })
}

func softmax(scores []float64) []float64 {
	top := slices.Max(scores)
	powers := grid{scores}.each(func(x float64) float64 { return math.Exp(x - top) })
	return powers.scaled(1 / sum(powers[0]))[0]
}

// norm takes its weights from gain and bias, either of which may be nil, and the rest from the options.
func (g grid) norm(gain, bias grid, options nn.Normalization) grid {
	width := options.Width
	if gain == nil {
		gain = zeros(1, width)
	}
	out := make(grid, len(g))
	for row := range g {
		for run := range slices.Chunk(g[row], width) {
			x := grid{run}
			if mean := sum(run) / float64(width); options.Center {
				x = x.each(func(x float64) float64 { return x - mean })
			}
			x = x.scaled(1 / math.Sqrt(dot(x[0], x[0])/float64(width)+float64(options.Epsilon)))
			x = x.times(gain.each(func(x float64) float64 { return x + float64(options.GainOffset) }))
			if bias != nil {
				x = x.plus(bias)
			}
			out[row] = append(out[row], x[0]...)
		}
	}
	return out
}

func (g grid) rope(rope *nn.Rope, position int) grid {
	half := len(rope.Frequencies)
	return build(len(g), len(g[0]), func(row, col int) float64 {
		i := col % rope.HeadDim
		if i >= 2*half {
			return g[row][col]
		}
		sin, cos := math.Sincos(float64(position+row) * float64(rope.Frequencies[i%half]))
		factor := float64(rope.Scale)
		if rope.Growth != 0 {
			factor *= 1 + float64(rope.Growth)*math.Log(float64(1+(position+row)/rope.Context))
		}
		if i < half {
			return factor * (g[row][col]*cos - g[row][col+half]*sin)
		}
		return factor * (g[row][col]*cos + g[row][col-half]*sin)
	})
}

var activations = [nn.ActivationCount]func(float64) float64{
	nn.SiLU:        func(x float64) float64 { return x / (1 + math.Exp(-x)) },
	nn.GELU:        func(x float64) float64 { return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) },
	nn.SquaredReLU: func(x float64) float64 { return max(x, 0) * x },
	nn.Sigmoid:     func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
	nn.Softplus:    func(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) },
	nn.Exp:         math.Exp,
	nn.Reciprocal:  func(x float64) float64 { return 1 / x },
	nn.ExactGELU:   func(x float64) float64 { return x / 2 * (1 + math.Erf(x/math.Sqrt2)) },
	nn.Tanh:        math.Tanh,
}

func (g grid) activate(activation nn.Activation) grid { return g.each(activations[activation]) }

func (g grid) affine(factor, offset float64) grid {
	return g.each(func(x float64) float64 { return x*factor + offset })
}

func (g grid) clamp(low, high float64) grid {
	return g.each(func(x float64) float64 { return min(max(x, low), high) })
}

func (g grid) softmax() grid {
	out := make(grid, len(g))
	for row := range g {
		out[row] = softmax(g[row])
	}
	return out
}

func (g grid) sums(width int) grid {
	return build(len(g), len(g[0])/width, func(row, run int) float64 { return sum(g[row][run*width:][:width]) })
}

// linearExperts takes the rows of all of count experts, and a bias that may be nil.
func (g grid) linearExperts(chosen, stack, bias grid, count int) grid {
	outputs, inputs := len(stack)/count, len(stack[0])
	return build(len(g), len(chosen[0])*outputs, func(row, col int) float64 {
		choice, x := col/outputs, g[row]
		if len(x) > inputs {
			x = x[choice*inputs:]
		}
		expert := int(chosen[row][choice])
		y := dot(stack[expert*outputs+col%outputs], x)
		if bias != nil {
			y += bias[expert][col%outputs]
		}
		return y
	})
}

func (g grid) mix(shares grid) grid {
	width := len(g[0]) / len(shares[0])
	return build(len(g), width, func(row, col int) (total float64) {
		for run, share := range shares[row] {
			total += share * g[row][run*width+col]
		}
		return total
	})
}

func greatestFirst(values []float64) []int {
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(values[b], values[a]) })
	return order
}

func (g grid) topIndices(count int) grid {
	return build(len(g), count, func(row, rank int) float64 { return float64(greatestFirst(g[row])[rank]) })
}

func (g grid) topMask(width, count int) grid {
	mask := zeros(len(g), len(g[0]))
	for row := range g {
		for first := 0; first < len(g[row]); first += width {
			for _, col := range greatestFirst(g[row][first:][:width])[:count] {
				mask[row][first+col] = 1
			}
		}
	}
	return mask
}

func (g grid) take(indices grid) grid {
	return build(len(g), len(indices[0]), func(row, col int) float64 { return g[row][int(indices[row][col])] })
}

func (g grid) pick(runs nn.Runs) grid {
	out := zeros(len(g), 0)
	for _, run := range runs {
		out = out.beside(g.columns(run.From, run.From+run.Count))
	}
	return out
}
