package cpu

import (
	"fmt"
	"math"

	"gqtui/internal/nn"
	"gqtui/internal/simd"
)

// A rowJob computes each row of dst from the same row of x, and of y if it has one.
type rowJob struct {
	each      func(j *rowJob, scratch *scratch, dst, x []float32, row int)
	dst, x, y array
	parts     int

	number, other float32
	width, count  int
	runs          nn.Runs
	vector, bias  []float32
	center        bool
	activation    nn.Activation
	rope          *ropeTable
	position      int
	table         *weights
	ids           []int32
}

// costOfValue is roughly what one value of a row costs, in the multiplications of a product.
const costOfValue = 16

func (s *stream) mapRows(job rowJob) nn.Array { return s.mapRowsTo(job.x.cols, job) }

func (s *stream) mapRowsTo(cols int, job rowJob) nn.Array {
	job.dst = s.newArray(job.x.rows, cols)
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

func (s *stream) Add(a, b nn.Array) nn.Array {
	return s.mapRows(rowJob{x: s.arrays[a], y: s.arrays[b], each: func(j *rowJob, _ *scratch, dst, x []float32, row int) {
		simd.Add(dst, x, j.y.row(row))
	}})
}

func (s *stream) Mul(a, b nn.Array) nn.Array {
	return s.mapRows(rowJob{x: s.arrays[a], y: s.arrays[b], each: func(j *rowJob, _ *scratch, dst, x []float32, row int) {
		simd.MulRuns(dst, x, j.y.row(row))
	}})
}

func (s *stream) AddBias(x nn.Array, bias nn.Weights) nn.Array {
	return s.mapRows(rowJob{x: s.arrays[x], bias: loaded(bias).vector, each: func(j *rowJob, _ *scratch, dst, x []float32, _ int) {
		simd.Add(dst, x, j.bias)
	}})
}

func (s *stream) Affine(x nn.Array, factor, offset float32) nn.Array {
	return s.mapRows(rowJob{x: s.arrays[x], number: factor, other: offset, each: func(j *rowJob, _ *scratch, dst, x []float32, _ int) {
		if simd.Scale(dst, x, j.number); j.other != 0 {
			simd.Offset(dst, dst, j.other)
		}
	}})
}

func (s *stream) Clamp(x nn.Array, low, high float32) nn.Array {
	return s.mapRows(rowJob{x: s.arrays[x], number: low, other: high, each: func(j *rowJob, _ *scratch, dst, x []float32, _ int) {
		simd.Clamp(dst, x, j.number, j.other)
	}})
}

func (s *stream) Softmax(x nn.Array) nn.Array {
	return s.mapRows(rowJob{x: s.arrays[x], each: func(_ *rowJob, _ *scratch, dst, x []float32, _ int) { simd.Softmax(dst, x, 1) }})
}

func (s *stream) Sum(x nn.Array, width int) nn.Array {
	return s.mapRowsTo(s.arrays[x].cols/width, rowJob{x: s.arrays[x], width: width, each: func(j *rowJob, _ *scratch, dst, x []float32, _ int) {
		for run := range dst {
			dst[run] = simd.Sum(x[run*j.width:][:j.width])
		}
	}})
}

func (s *stream) Softcap(x nn.Array, limit float32) nn.Array {
	return s.mapRows(rowJob{x: s.arrays[x], number: limit, each: func(j *rowJob, _ *scratch, dst, x []float32, _ int) {
		simd.Softcap(dst, x, j.number)
	}})
}

var activations = [nn.ActivationCount]func(dst, x []float32){
	nn.SiLU: simd.SiLU, nn.GELU: simd.GELU, nn.SquaredReLU: simd.SquaredReLU, nn.Sigmoid: simd.Sigmoid, nn.Softplus: simd.Softplus,
	nn.Exp: simd.Exp, nn.Reciprocal: func(dst, x []float32) { simd.Invert(dst, x, 1) },
	nn.ExactGELU: simd.ExactGELU, nn.Tanh: simd.Tanh,
}

func (s *stream) Activate(x nn.Array, activation nn.Activation) nn.Array {
	return s.mapRows(rowJob{x: s.arrays[x], activation: activation, each: func(j *rowJob, _ *scratch, dst, x []float32, _ int) {
		activations[j.activation](dst, x)
	}})
}

func (s *stream) Gate(gate, up nn.Array, activation nn.Activation) nn.Array {
	return s.mapRows(rowJob{x: s.arrays[gate], y: s.arrays[up], activation: activation, each: func(j *rowJob, _ *scratch, dst, x []float32, row int) {
		activations[j.activation](dst, x)
		simd.Mul(dst, dst, j.y.row(row))
	}})
}

func (s *stream) Norm(x nn.Array, norm nn.Normalization) nn.Array {
	job := rowJob{x: s.arrays[x], number: norm.Epsilon, center: norm.Center, each: normRow}
	switch {
	case norm.Gain == nil:
		job.vector = s.arena.take(norm.Width)
		simd.Fill(job.vector, norm.GainOffset)
	case norm.GainOffset != 0:
		job.vector = s.arena.take(norm.Width)
		simd.Offset(job.vector, loaded(norm.Gain).vector, norm.GainOffset)
	default:
		job.vector = loaded(norm.Gain).vector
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

func (s *stream) Embed(table nn.Weights, ids []int32) nn.Array {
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
	if w.vector != nil {
		copy(dst, w.vector)
		return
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
