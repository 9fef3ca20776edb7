package cpu

import (
	"math"

	"gqtui/internal/nn"
	"gqtui/internal/simd"
)

// Each dimension of a key goes to its own cache line, which costs about this many multiplications.
const costOfCacheLine = 256

type attentionJob struct {
	nn.Attending
	q, k, v, dst array
	cache        *cache
	sinks        []float32
	position     int
	blockRows    int // tokens in a part
	groups       int // of the heads that share one of the cache
	parts        int
}

func (s *stream) Attention(q, k, v nn.Array, attention nn.Attending, at nn.Cursor) nn.Array {
	key := stateKey{at.Slot, attention.Heads}
	if s.caches[key] == nil {
		s.caches[key] = newCache(attention.Heads, s.exact)
	}
	j := &s.attentionJob
	*j = attentionJob{
		Attending: attention, q: s.arrays[q], cache: s.caches[key], position: at.Position,
		blockRows: simd.CeilDiv(4*simd.TileRows, attention.Count/attention.KeyCount),
	}
	if attention.Sinks != nil {
		j.sinks = loaded(attention.Sinks).vector
	}
	j.cache.reserve(at.Position + j.q.rows)
	j.dst = s.newArray(j.q.rows, j.Count*j.ValueDim)
	if k != nn.None {
		j.k, j.v = s.arrays[k], s.arrays[v]
		j.parts = s.partsFor(j.KeyCount, j.k.rows*j.k.cols*costOfCacheLine)
		s.share(j.parts, storeHeads)
	}
	// With too few blocks for the threads, those that share a head of the cache are parted too.
	blocks := j.KeyCount * simd.CeilDiv(j.q.rows, j.blockRows)
	j.groups = min(simd.CeilDiv(len(s.scratch), blocks), j.Count/j.KeyCount)
	s.share(blocks*j.groups, attendBlock)
	return s.hold(j.dst)
}

func storeHeads(s *stream, scratch *scratch, part int) {
	j := &s.attentionJob
	for head, end := portion(j.KeyCount, part, j.parts); head < end; head++ {
		for row := range j.k.rows {
			j.cache.store(head, j.position+row, j.k.row(row)[head*j.KeyDim:][:j.KeyDim], j.v.row(row)[head*j.ValueDim:][:j.ValueDim], scratch)
		}
	}
}

// attendBlock serves some tokens' queries for a group of the heads that share one head of the cache.
func attendBlock(s *stream, scratch *scratch, part int) {
	j := &s.attentionJob
	blocks := simd.CeilDiv(j.q.rows, j.blockRows)
	head, firstRow := part/j.groups/blocks, part/j.groups%blocks*j.blockRows
	from, to := portion(j.Count/j.KeyCount, part%j.groups, j.groups)
	firstHead, sharing := head*j.Count/j.KeyCount+from, to-from
	rows, span := min(j.blockRows, j.q.rows-firstRow), sharing*j.KeyDim
	count := rows * sharing

	scratch.queries = simd.Resize(scratch.queries, rows*span)
	for row := range rows {
		copy(scratch.queries[row*span:], j.q.row(firstRow + row)[firstHead*j.KeyDim:][:span])
	}
	first, _ := j.Visible(firstRow, j.position)
	_, end := j.Visible(firstRow+rows-1, j.position)
	first = first / pagePositions * pagePositions

	scores := zeroed(&scratch.rows, count, simd.RoundUp(end-first, pagePositions))
	for position := first; position < end; position += simd.StripWidth() {
		j.cache.multiply(scores.From(0, position-first), simd.View{Values: scratch.queries, Pitch: j.KeyDim}, j.cache.keys(head, position), count, j.KeyDim)
	}
	for i := range count {
		from, to := j.Visible(firstRow+i/sharing, j.position)
		j.toProbabilities(scores.From(i, 0).Values[:simd.RoundUp(end-first, simd.Lanes)], from-first, to-first, firstHead+i%sharing)
	}

	out := zeroed(&scratch.out, count, j.cache.paddedDim)
	for position := first; position < end; position += pagePositions {
		for col := 0; col < j.cache.paddedDim; col += simd.StripWidth() {
			j.cache.multiply(out.From(0, col), scores.From(0, position-first), j.cache.values(head, position, col), count, min(pagePositions, end-position))
		}
	}
	for i := range count {
		copy(j.dst.row(firstRow + i/sharing)[(firstHead+i%sharing)*j.ValueDim:][:j.ValueDim], out.From(i, 0).Values)
	}
}

// toProbabilities masks all but [from, to). It works on whole vectors, as a ragged end would be slow.
func (j *attentionJob) toProbabilities(scores []float32, from, to, head int) {
	factor := j.Scale
	if j.Softcap > 0 {
		simd.Scale(scores, scores, factor)
		simd.Softcap(scores, scores, j.Softcap)
		factor = 1
	}
	simd.Fill(scores[:from], float32(math.Inf(-1)))
	simd.Fill(scores[to:], float32(math.Inf(-1)))
	if j.sinks == nil {
		simd.Softmax(scores, scores, factor)
	} else {
		simd.SoftmaxWithSink(scores, scores, factor, j.sinks[head])
	}
}

func zeroed(buffer *[]float32, rows, cols int) simd.View {
	*buffer = simd.Resize(*buffer, rows*cols)
	clear(*buffer)
	return simd.View{Values: *buffer, Pitch: cols}
}
