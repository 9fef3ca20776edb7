package cpu

import (
	"fmt"
	"math"

	"gqtui/internal/llm"
	"gqtui/internal/simd"
)

// A rowJob computes each row of dst from the same row of x, and of y if it has one.
type rowJob struct {
	each      func(j *rowJob, scratch *scratch, dst, x []float32, row int)
	dst, x, y array
	parts     int

	number       float32
	vector, bias []float32
	center       bool
	activation   llm.Activation
	rope         *ropeTable
	position     int
	table        *weights
	ids          []int32
}

// costOfValue is roughly what one value of a row costs, in the multiplications of a product.
const costOfValue = 16

func (s *stream) mapRows(job rowJob) llm.Array {
	job.dst = s.newArray(job.x.rows, job.x.cols)
	s.runRows(job)
	return s.hold(job.dst)
}

func (s *stream) runRows(job rowJob) {
	job.parts = s.partsFor(job.x.rows, job.x.rows*job.x.cols*costOfValue)
	s.rowJob = job
	s.share(job.parts, func(s *stream, scratch *scratch, part int) {
		j := &s.rowJob
		for row, end := portion(j.x.rows, part, j.parts); row < end; row++ {
			j.each(j, scratch, j.dst.row(row), j.x.row(row), row)
		}
	})
}

func (s *stream) Add(a, b llm.Array) llm.Array {
	return s.mapRows(rowJob{x: s.arrays[a], y: s.arrays[b], each: func(j *rowJob, _ *scratch, dst, x []float32, row int) {
		simd.Add(dst, x, j.y.row(row))
	}})
}

func (s *stream) AddBias(x llm.Array, bias llm.Weights) llm.Array {
	return s.mapRows(rowJob{x: s.arrays[x], bias: loaded(bias).vector, each: func(j *rowJob, _ *scratch, dst, x []float32, _ int) {
		simd.Add(dst, x, j.bias)
	}})
}

func (s *stream) Scale(x llm.Array, factor float32) llm.Array {
	return s.mapRows(rowJob{x: s.arrays[x], number: factor, each: func(j *rowJob, _ *scratch, dst, x []float32, _ int) {
		simd.Scale(dst, x, j.number)
	}})
}

func (s *stream) Softcap(x llm.Array, limit float32) llm.Array {
	return s.mapRows(rowJob{x: s.arrays[x], number: limit, each: func(j *rowJob, _ *scratch, dst, x []float32, _ int) {
		simd.Softcap(dst, x, j.number)
	}})
}

var activations = [...]func(dst, x []float32){llm.SiLU: simd.SiLU, llm.GELU: simd.GELU}

func (s *stream) Activate(x llm.Array, activation llm.Activation) llm.Array {
	return s.mapRows(rowJob{x: s.arrays[x], activation: activation, each: func(j *rowJob, _ *scratch, dst, x []float32, _ int) {
		activations[j.activation](dst, x)
	}})
}

func (s *stream) Gate(gate, up llm.Array, activation llm.Activation) llm.Array {
	return s.mapRows(rowJob{x: s.arrays[gate], y: s.arrays[up], activation: activation, each: func(j *rowJob, _ *scratch, dst, x []float32, row int) {
		activations[j.activation](dst, x)
		simd.Mul(dst, dst, j.y.row(row))
	}})
}

func (s *stream) Norm(x llm.Array, norm llm.Norm) llm.Array {
	job := rowJob{x: s.arrays[x], vector: loaded(norm.Gain).vector, number: norm.Epsilon, center: norm.Center, each: normRow}
	if norm.GainOffset != 0 {
		gain := s.arena.take(len(job.vector))
		simd.Offset(gain, job.vector, norm.GainOffset)
		job.vector = gain
	}
	if norm.Bias != nil {
		job.bias = loaded(norm.Bias).vector
	}
	return s.mapRows(job)
}

func normRow(j *rowJob, _ *scratch, dst, x []float32, _ int) {
	width := len(j.vector)
	for first := 0; first < len(x); first += width {
		dst, x := dst[first:][:width], x[first:][:width]
		if j.center {
			simd.Offset(dst, x, -simd.Sum(x)/float32(width))
			x = dst
		}
		simd.MulScaled(dst, x, j.vector, float32(1/math.Sqrt(float64(simd.Dot(x, x)/float32(width)+j.number))))
		if j.bias != nil {
			simd.Add(dst, dst, j.bias)
		}
	}
}

func (s *stream) Embed(table llm.Weights, ids []int32) llm.Array {
	w := loaded(table)
	dst := s.newArray(len(ids), w.cols)
	s.runRows(rowJob{dst: dst, x: dst, table: w, ids: ids, each: func(j *rowJob, scratch *scratch, dst, _ []float32, row int) {
		j.table.decodeRow(dst, int(j.ids[row]), scratch)
	}})
	return s.hold(dst)
}

func (w *weights) decodeRow(dst []float32, row int, scratch *scratch) {
	if row < 0 || row >= w.rows {
		panic(fmt.Sprintf("row %d of a table of %d", row, w.rows))
	}
	p := w.panels
	if p == nil {
		w.matrix.Slice(row, row+1).Decode(dst)
		return
	}
	scratch.strip = simd.Resize(scratch.strip, p.Chunks*simd.ChunkCols*simd.Lanes)
	scratch.Decode(simd.View{Values: scratch.strip, Pitch: simd.Lanes}, p, row/simd.Lanes)
	lane := scratch.strip[row%simd.Lanes:]
	for col := range dst {
		dst[col] = lane[col*simd.Lanes]
	}
	if p.Multipliers != nil {
		simd.Scale(dst, dst, p.Multipliers[row])
	}
}
