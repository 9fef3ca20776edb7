package cpu

import (
	"math"

	"gqtui/internal/nn"
	"gqtui/internal/simd"
)

func (s *stream) Rows(x nn.Array, from, to int) nn.Array {
	a := s.arrays[x]
	return s.hold(array{View: a.From(from, 0), rows: to - from, cols: a.cols})
}

func (s *stream) Join(parts []nn.Array) nn.Array {
	rows := 0
	for _, part := range parts {
		rows += s.arrays[part].rows
	}
	all, filled := s.newArray(rows, s.arrays[parts[0]].cols), 0
	for _, part := range parts {
		for row := range s.arrays[part].rows {
			filled += copy(all.Values[filled:], s.arrays[part].row(row))
		}
	}
	return s.hold(all)
}

func (s *stream) Columns(x nn.Array, from, to int) nn.Array {
	a := s.arrays[x]
	return s.hold(array{View: a.From(0, from), rows: a.rows, cols: to - from})
}

func (s *stream) Pick(x nn.Array, runs nn.Runs) nn.Array {
	return s.mapRowsTo(runs.Width(), rowJob{x: s.arrays[x], runs: runs, each: func(j *rowJob, _ *scratch, dst, x []float32, _ int) {
		for _, run := range j.runs {
			dst = dst[copy(dst, x[run.From:][:run.Count]):]
		}
	}})
}

func (s *stream) Concat(left, right nn.Array) nn.Array {
	x, y := s.arrays[left], s.arrays[right]
	return s.mapRowsTo(x.cols+y.cols, rowJob{x: x, y: y, each: func(j *rowJob, _ *scratch, dst, x []float32, row int) {
		copy(dst[copy(dst, x):], j.y.row(row))
	}})
}

func (s *stream) Take(x, indices nn.Array) nn.Array {
	y := s.arrays[indices]
	return s.mapRowsTo(y.cols, rowJob{x: s.arrays[x], y: y, each: func(j *rowJob, _ *scratch, dst, x []float32, row int) {
		for i, index := range j.y.row(row) {
			dst[i] = x[int(index)]
		}
	}})
}

func (s *stream) TopIndices(x nn.Array, count int) nn.Array {
	return s.mapRowsTo(count, rowJob{x: s.arrays[x], each: func(_ *rowJob, scratch *scratch, dst, x []float32, _ int) {
		scratch.rows = simd.Resize(scratch.rows, len(x))
		copy(scratch.rows, x)
		for i := range dst {
			dst[i] = float32(takeGreatest(scratch.rows))
		}
	}})
}

func (s *stream) TopMask(x nn.Array, width, count int) nn.Array {
	return s.mapRows(rowJob{x: s.arrays[x], width: width, count: count, each: func(j *rowJob, scratch *scratch, dst, x []float32, _ int) {
		scratch.rows = simd.Resize(scratch.rows, len(x))
		copy(scratch.rows, x)
		clear(dst)
		for first := 0; first < len(x); first += j.width {
			for range j.count {
				dst[first+takeGreatest(scratch.rows[first:][:j.width])] = 1
			}
		}
	}})
}

func takeGreatest(values []float32) int {
	best := simd.ArgMax(values)
	values[best] = float32(math.Inf(-1))
	return best
}
