package cpu

import (
	"gqtui/internal/llm"
	"gqtui/internal/simd"
	"gqtui/quant"
)

// A productJob multiplies x by strips of weights, each simd.StripWidth rows. The
// output is padded to whole strips and tiles, so that no kernel meets an edge.
type productJob struct {
	multiply      func(j *productJob, scratch *scratch, dst simd.View, firstRow int)
	x             array
	w             *weights
	dst           simd.View
	first, strips int
	parts         int
}

// Up to this many rows of activations, unpacking the weights costs more than it saves.
const fewRows = 3

func (s *stream) Linear(x llm.Array, w llm.Weights) llm.Array {
	return s.product(x, loaded(w), 0, loaded(w).rows)
}

// product multiplies by rows [from, to) of w.
func (s *stream) product(x llm.Array, w *weights, from, to int) llm.Array {
	few, width := s.arrays[x].rows <= fewRows, simd.StripWidth()
	job := productJob{w: w, first: from / width * width, multiply: mulDecoded}
	switch {
	case w.panels != nil && !s.exact:
		s.roundActivations(&s.arrays[x], w.panels.Chunks)
		job.multiply = mulUnpacked
		if few {
			job.multiply = mulPacked
		}
	case few && w.panels == nil && rowProducts[w.matrix.Scheme] != nil && w.cols%(4*simd.Lanes) == 0:
		job.multiply = mulInPlace
	case !few && !s.exact && w.matrix.Scheme == quant.BF16 && simd.HasBF16() && w.cols%8 == 0:
		s.narrowActivations(&s.arrays[x])
		job.multiply = mulPairs
	}
	job.x, job.strips = s.arrays[x], simd.CeilDiv(to-job.first, width)
	job.dst = s.newSkewed(paddedRows(job.x.rows), job.strips*width)
	job.parts = s.partsFor(job.strips, job.x.rows*(to-from)*w.cols)
	s.productJob = job
	s.share(job.parts, multiplyStrips)
	return s.hold(array{View: job.dst.From(0, from-job.first), rows: job.x.rows, cols: to - from})
}

func paddedRows(rows int) int {
	if rows <= fewRows {
		return rows
	}
	return simd.RoundUp(rows, simd.IntTileRows())
}

func multiplyStrips(s *stream, scratch *scratch, part int) {
	j, width := &s.productJob, simd.StripWidth()
	for strip, end := portion(j.strips, part, j.parts); strip < end; strip++ {
		dst, firstRow := j.dst.From(0, strip*width), j.first+strip*width
		j.multiply(j, scratch, dst, firstRow)
		if p := j.w.panels; p != nil && p.Multipliers != nil {
			for row := range j.x.rows {
				products := dst.From(row, 0).Values[:width]
				simd.Mul(products, products, p.Multipliers[firstRow:])
			}
		}
	}
}

// roundActivations gives x its records, which several products may share.
func (s *stream) roundActivations(x *array, chunks int) {
	if x.records != nil {
		return
	}
	s.usedInt8 = true
	rowBytes := chunks * simd.RecordBytes
	x.records = simd.Bytes(s.arena.take(paddedRows(x.rows) * rowBytes / 4))
	clear(x.records[x.rows*rowBytes:])
	s.runRows(rowJob{x: *x, dst: *x, each: func(j *rowJob, scratch *scratch, _, x []float32, row int) {
		scratch.rounder.Round(j.x.recordsFrom(row), x)
	}})
}

// narrowActivations gives x its pairs, which several products may share.
func (s *stream) narrowActivations(x *array) {
	if x.pairs.Values != nil {
		return
	}
	s.usedBF16 = true
	x.pairs = s.newSkewed(paddedRows(x.rows), x.cols/2)
	clear(x.pairs.From(x.rows, 0).Values)
	s.runRows(rowJob{x: *x, dst: array{View: x.pairs, cols: x.cols / 2}, each: func(_ *rowJob, _ *scratch, dst, x []float32, _ int) {
		simd.NarrowBF16(simd.Bytes(dst), x)
	}})
}

func (a *array) recordsFrom(row int) []byte {
	return a.records[row*simd.CeilDiv(a.cols, simd.ChunkCols)*simd.RecordBytes:]
}
