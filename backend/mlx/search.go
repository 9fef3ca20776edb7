//go:build cgo && unix

package mlx

import (
	"math"

	"gqtui/internal/simd"
	"gqtui/quant"
)

// A trial's arrays have the shape [candidates, vectors, values of a group, lanes],
// with length 1 on the axes that they do not vary along.
const (
	candidateAxis = 0
	groupAxis     = 2
)

// TileWeights implements quant.Device. A GPU needs large tiles to pay for each call.
func (d *Device) TileWeights() int {
	if d.library.GPU {
		return 1 << 19
	}
	return 1 << 15
}

// Search implements quant.Device.
func (*Device) Search(trial *quant.Trial) error {
	return do(func() {
		perValue := func(values []float32) array {
			return upload(values[:trial.Vectors*trial.Size*simd.Lanes], float32Type, 1, trial.Vectors, trial.Size, simd.Lanes)
		}
		perGroup := func(values []float32) array { return vector(values).reshape(-1, trial.Vectors, 1, simd.Lanes) }
		g := groups{grid: trial.Grid, x: perValue(trial.Values), importance: perValue(trial.Importance)}
		candidates := scaling{scale: perGroup(trial.Candidates.Scales)}
		if len(trial.Candidates.Biases) > 0 {
			candidates.bias = perGroup(trial.Candidates.Biases)
		}

		cost, candidates := g.rate(candidates, trial.Refit)
		best := where(cost.equal(cost), cost, scalar(math.MaxFloat32)).argmin(candidateAxis)
		results := []array{candidates.scale.takeAlong(best, candidateAxis)}
		if candidates.bias.given() {
			results = append(results, candidates.bias.takeAlong(best, candidateAxis))
		}
		values := downloadAll(results...)
		copy(trial.Best.Scales, values[0])
		if len(values) > 1 {
			copy(trial.Best.Biases, values[1])
		}
	})
}

type groups struct {
	grid          *simd.Grid
	x, importance array
}

type scaling struct{ scale, bias array }

func (g groups) total(terms array) array { return terms.mul(g.importance).sum(groupAxis) }
func (g groups) mean(terms array) array  { return g.total(terms).div(g.importance.sum(groupAxis)) }

// rate returns each candidate's weighted squared error, or with refit that of the
// least-squares scaling for its codes, less a constant.
func (g groups) rate(s scaling, refit bool) (cost array, rated scaling) {
	x := g.x
	if s.bias.given() {
		x = x.sub(s.bias)
	}
	levels := nearestLevel(g.grid, x.mul(quotient(scalar(1), s.scale)))
	if !refit {
		miss := x.sub(levels.mul(s.scale))
		return g.total(miss.mul(miss)), s
	}
	if !s.bias.given() {
		cost, rated.scale = g.fit(levels, g.x)
		return cost, rated
	}
	meanLevel, meanValue := g.mean(levels), g.mean(g.x)
	cost, rated.scale = g.fit(levels.sub(meanLevel), g.x.sub(meanValue))
	rated.bias = meanValue.sub(rated.scale.mul(meanLevel))
	return cost, rated
}

func (g groups) fit(levels, x array) (cost, scale array) {
	agreement := g.total(levels.mul(x))
	scale = quotient(agreement, g.total(levels.mul(levels)))
	return scale.mul(agreement).times(-1), scale
}

// quotient is zero where the divisor is.
func quotient(a, b array) array { return where(b.abs().less(scalar(0x1p-126)), scalar(0), a.div(b)) }

func nearestLevel(grid *simd.Grid, x array) array {
	x = x.atLeast(scalar(grid.Low)).atMost(scalar(grid.High))
	switch grid.Kind {
	case simd.Table:
		levels := grid.Levels()
		nearest := scalar(levels[0])
		for i, level := range levels[1:] {
			nearest = where(x.less(scalar((levels[i]+level)/2)), nearest, scalar(level))
		}
		return nearest
	case simd.E2M1:
		return nearestFloat(x, 1, 1)
	case simd.E4M3:
		return nearestFloat(x, 3, 0x1p-6)
	default:
		return x.round()
	}
}

// nearestFloat rounds to a float with few mantissa bits, by Veltkamp's splitting.
func nearestFloat(x array, mantissa int, smallestNormal float32) array {
	spread := x.times(float32(int(1)<<(23-mantissa) + 1))
	step := smallestNormal / float32(int(1)<<mantissa)
	return where(x.abs().less(scalar(smallestNormal)), x.times(1/step).round().times(step), spread.sub(spread.sub(x)))
}

// Compare implements quant.Device.
func (*Device) Compare(original, decoded []float32) (quant.Figures, error) {
	// Short runs are summed on the device, and their sums in float64.
	const run = 1024
	runs := len(original)/run + 1
	padded := make([]float32, 2*runs*run)
	copy(padded, original)
	copy(padded[runs*run:], decoded[:len(original)])

	var sums [][]float32
	err := do(func() {
		both := upload(padded, float32Type, 2*runs, run)
		x, y := both.slice(0, 0, runs), both.slice(0, runs, 2*runs)
		miss := x.sub(y)
		sums = downloadAll(x.mul(x).sum(1), y.mul(y).sum(1), miss.mul(miss).sum(1), miss.abs().max(1), y.equal(scalar(0)).as(float32Type).sum(1))
	})
	if err != nil {
		return quant.Figures{}, err
	}
	figures := quant.Figures{Count: int64(len(original)), Zeros: int64(len(original) - runs*run)}
	for i := range runs {
		figures.Add(quant.Figures{
			Signal: float64(sums[0][i]), Decoded: float64(sums[1][i]), Error: float64(sums[2][i]), MaxError: sums[3][i], Zeros: int64(sums[4][i]),
		})
	}
	return figures, nil
}
