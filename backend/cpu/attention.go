package cpu

import (
	"math"

	"gqtui/internal/llm"
	"gqtui/internal/simd"
)

// Each dimension of a key goes to its own cache line, which costs about this many multiplications.
const costOfCacheLine = 256

type attentionJob struct {
	llm.Attention
	q, k, v, dst array
	cache        *cache
	position     int
	blockRows    int // tokens in a part
	parts        int
}

func (s *stream) Attention(q, k, v llm.Array, attention llm.Attention, layer, position int) llm.Array {
	for len(s.caches) <= layer {
		s.caches = append(s.caches, newCache(attention, s.exact))
	}
	j := &s.attentionJob
	*j = attentionJob{
		Attention: attention, q: s.arrays[q], k: s.arrays[k], v: s.arrays[v], cache: s.caches[layer], position: position,
		blockRows: simd.CeilDiv(4*simd.TileRows, attention.Heads/attention.KVHeads),
	}
	j.cache.reserve(position + j.q.rows)
	j.dst = s.newArray(j.q.rows, j.q.cols)

	j.parts = s.partsFor(j.KVHeads, j.k.rows*j.k.cols*costOfCacheLine)
	s.share(j.parts, storeHeads)
	s.share(j.KVHeads*simd.CeilDiv(j.q.rows, j.blockRows), attendBlock)
	return s.hold(j.dst)
}

func storeHeads(s *stream, scratch *scratch, part int) {
	j := &s.attentionJob
	for head, end := portion(j.KVHeads, part, j.parts); head < end; head++ {
		for row := range j.k.rows {
			j.cache.store(head, j.position+row, j.k.row(row)[head*j.HeadDim:][:j.HeadDim], j.v.row(row)[head*j.HeadDim:][:j.HeadDim], scratch)
		}
	}
}

// visible returns the positions that a row attends to.
func (j *attentionJob) visible(row int) (from, to int) {
	to = j.position + row + 1
	if j.Window > 0 {
		from = max(to-j.Window, 0)
	}
	return from, to
}

// attendBlock serves some tokens' queries for every head that shares one head of the cache.
func attendBlock(s *stream, scratch *scratch, part int) {
	j := &s.attentionJob
	blocks, sharing := simd.CeilDiv(j.q.rows, j.blockRows), j.Heads/j.KVHeads
	head, firstRow := part/blocks, part%blocks*j.blockRows
	rows, span := min(j.blockRows, j.q.rows-firstRow), sharing*j.HeadDim
	count := rows * sharing

	scratch.queries = simd.Resize(scratch.queries, rows*span)
	for row := range rows {
		copy(scratch.queries[row*span:], j.q.row(firstRow + row)[head*span:][:span])
	}
	first, _ := j.visible(firstRow)
	_, end := j.visible(firstRow + rows - 1)
	first = first / pagePositions * pagePositions

	scores := zeroed(&scratch.rows, count, simd.RoundUp(end-first, pagePositions))
	for position := first; position < end; position += simd.StripWidth() {
		j.cache.multiply(scores.From(0, position-first), simd.View{Values: scratch.queries, Pitch: j.HeadDim}, j.cache.keys(head, position), count, j.HeadDim)
	}
	for i := range count {
		from, to := j.visible(firstRow + i/sharing)
		j.toProbabilities(scores.From(i, 0).Values[:simd.RoundUp(end-first, simd.Lanes)], from-first, to-first)
	}

	out := zeroed(&scratch.out, count, j.cache.paddedDim)
	for position := first; position < end; position += pagePositions {
		for col := 0; col < j.cache.paddedDim; col += simd.StripWidth() {
			j.cache.multiply(out.From(0, col), scores.From(0, position-first), j.cache.values(head, position, col), count, min(pagePositions, end-position))
		}
	}
	for i := range count {
		copy(j.dst.row(firstRow + i/sharing)[head*span+i%sharing*j.HeadDim:][:j.HeadDim], out.From(i, 0).Values)
	}
}

// toProbabilities masks all but [from, to). It works on whole vectors, as a ragged end would be slow.
func (j *attentionJob) toProbabilities(scores []float32, from, to int) {
	factor := j.Scale
	if j.Softcap > 0 {
		simd.Scale(scores, scores, factor)
		simd.Softcap(scores, scores, j.Softcap)
		factor = 1
	}
	simd.Fill(scores[:from], float32(math.Inf(-1)))
	simd.Fill(scores[to:], float32(math.Inf(-1)))
	simd.Softmax(scores, scores, factor)
}

func zeroed(buffer *[]float32, rows, cols int) simd.View {
	*buffer = simd.Resize(*buffer, rows*cols)
	clear(*buffer)
	return simd.View{Values: *buffer, Pitch: cols}
}
