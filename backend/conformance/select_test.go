package conformance

import (
	"math"
	"slices"
	"testing"

	"gqtui/internal/nn"
)

func TestCuttingAndJoining(t *testing.T) {
	onEachDevice(t, func(b *bench) {
		s := b.stream
		for _, shape := range awkward {
			rows, cols := shape.rows, shape.cols
			x, y := b.normal(rows, cols, 1), b.normal(rows, 5, 1)
			indices := build(rows, 4, func(int, int) float64 { return float64(b.random.IntN(cols)) })
			runs := nn.Runs{{From: cols / 2, Count: cols - cols/2}, {From: 0, Count: 1}, {From: 0, Count: cols}}
			b.expect("Join", s.Join([]nn.Array{b.strided(x), b.strided(x[:1]), b.strided(x)}), slices.Concat(x, x[:1], x), 0)
			b.expect("Rows", s.Rows(b.strided(x), rows/2, rows), x[rows/2:], 0)
			b.expect("Columns", s.Columns(b.strided(x), cols/3, cols/2+1), x.columns(cols/3, cols/2+1), 0)
			b.expect("Pick", s.Pick(b.strided(x), runs), x.pick(runs), 0)
			b.expect("Concat", s.Concat(b.strided(x), b.strided(y)), x.beside(y), 0)
			b.expect("Take", s.Take(b.strided(x), b.strided(indices)), x.take(indices), 0)
		}
	})
}

func (g grid) sorted() grid {
	for _, row := range g {
		slices.Sort(row)
	}
	return g
}

func TestChoosingTheGreatest(t *testing.T) {
	onEachKernel(t, func(b *bench) {
		for _, shape := range awkward {
			x, wide := b.normal(shape.rows, shape.cols, 1), b.normal(shape.rows, 3*shape.cols, 1)
			for _, count := range []int{1, min(8, shape.cols)} {
				got := b.eval("TopIndices", b.stream.TopIndices(b.strided(x), count), shape.rows, count)
				b.compare("TopIndices", got.sorted(), x.topIndices(count).sorted(), 0)
				b.expect("TopMask", b.stream.TopMask(b.strided(wide), shape.cols, count), wide.topMask(shape.cols, count), 0)
			}
		}
	})
}

// Which of equal scores wins is the device's affair. A damaged model's NaNs must still choose experts that exist.
func TestTiesAndNaNsChooseValidColumns(t *testing.T) {
	onEachDevice(t, func(b *bench) {
		nan := math.NaN()
		ties := grid{{1, 1, 1, 1}, {0, 2, 0, 0}}
		b.expect("the count of ties", b.stream.Sum(b.stream.TopMask(b.input(ties), 4, 2), 4), grid{{2}, {2}}, 0)
		for row, got := range b.eval("TopIndices", b.stream.TopIndices(b.input(append(ties, []float64{nan, nan, nan, nan})), 2), 3, 2).sorted() {
			if !(got[0] >= 0 && got[1] < 4) || row < len(ties) && got[0] == got[1] {
				b.Errorf("row %d chooses %v", row, got)
			}
		}
	})
}
