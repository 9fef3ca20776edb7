package tape

import (
	"slices"

	"gqtui/internal/nn"
	"gqtui/internal/simd"
)

// TopMask implements nn.Stream. A choice has no gradient.
func (t *Tape) TopMask(x nn.Array, width, count int) nn.Array { return t.Host.TopMask(x, width, count) }

// TopIndices implements nn.Stream. A choice has no gradient.
func (t *Tape) TopIndices(x nn.Array, count int) nn.Array { return t.Host.TopIndices(x, count) }

// Take implements nn.Stream.
func (t *Tape) Take(x, indices nn.Array) nn.Array {
	return t.recordByRow(t.Host.Take(x, indices), x, func(dst, g []float32, row int) {
		for i, index := range t.View(indices).Row(row) {
			dst[int(index)] += g[i]
		}
	})
}

// Rows implements nn.Stream.
func (t *Tape) Rows(x nn.Array, from, to int) nn.Array {
	return t.recordUnary(t.Host.Rows(x, from, to), x, func(g nn.Array) nn.Array {
		result, m := t.Like(x)
		m.Part(from, 0, to-from, m.Cols).CopyFrom(t.View(g))
		return result
	})
}

// Columns implements nn.Stream.
func (t *Tape) Columns(x nn.Array, from, to int) nn.Array {
	return t.recordByRow(t.Host.Columns(x, from, to), x, func(dst, g []float32, _ int) { copy(dst[from:], g) })
}

// Pick implements nn.Stream.
func (t *Tape) Pick(x nn.Array, runs nn.Runs) nn.Array {
	return t.recordByRow(t.Host.Pick(x, runs), x, func(dst, g []float32, _ int) {
		for _, run := range runs {
			sums := dst[run.From:][:run.Count]
			simd.Add(sums, sums, g)
			g = g[run.Count:]
		}
	})
}

// Concat implements nn.Stream.
func (t *Tape) Concat(left, right nn.Array) nn.Array {
	return t.record(t.Host.Concat(left, right), func(g nn.Array) {
		t.accumulate(left, t.Host.Columns(g, 0, t.View(left).Cols))
		t.accumulate(right, t.Host.Columns(g, t.View(left).Cols, t.View(g).Cols))
	})
}

// Join implements nn.Stream.
func (t *Tape) Join(parts []nn.Array) nn.Array {
	parts = slices.Clone(parts)
	return t.record(t.Host.Join(parts), func(g nn.Array) {
		first := 0
		for _, part := range parts {
			t.accumulate(part, t.Host.Rows(g, first, first+t.View(part).Rows))
			first += t.View(part).Rows
		}
	})
}
