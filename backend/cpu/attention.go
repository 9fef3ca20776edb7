package cpu

import (
	"gqtui/internal/llm"
	"gqtui/internal/simd"
)

// pagePositions is how many positions the cache grows by: a whole number of strips.
const pagePositions = 64

// A cache is one layer's pages. In a page, each head has its keys, transposed, and
// then its values, so that both are the right side of a MulStrip as they lie.
type cache [][]float32

type attentionJob struct {
	llm.Attention
	q, k, v, dst array
	pages        cache
	position     int
	paddedDim    int // of a value: whole strips
	blockRows    int // tokens in a part
	parts        int
}

func (j *attentionJob) headFloats() int { return (j.HeadDim + j.paddedDim) * pagePositions }

// page returns a head's keys and values from a position on.
func (j *attentionJob) page(head, position int) (keys, values simd.View) {
	memory, slot := j.pages[position/pagePositions][head*j.headFloats():], position%pagePositions
	return simd.View{Values: memory[slot:], Pitch: pagePositions},
		simd.View{Values: memory[j.HeadDim*pagePositions+slot*j.paddedDim:], Pitch: j.paddedDim}
}

func (s *stream) Attention(q, k, v llm.Array, attention llm.Attention, layer, position int) llm.Array {
	j := &s.attentionJob
	*j = attentionJob{
		Attention: attention, q: s.arrays[q], k: s.arrays[k], v: s.arrays[v], position: position,
		paddedDim: roundUp(attention.HeadDim, simd.StripWidth()),
		blockRows: ceilDiv(4*simd.TileRows, attention.Heads/attention.KVHeads),
	}
	for len(s.caches) <= layer {
		s.caches = append(s.caches, nil)
	}
	for len(s.caches[layer])*pagePositions < position+j.q.rows {
		s.caches[layer] = append(s.caches[layer], simd.Resize[float32](nil, j.KVHeads*j.headFloats()))
	}
	j.pages, j.dst = s.caches[layer], s.newArray(j.q.rows, j.q.cols)

	j.parts = s.partsFor(j.KVHeads, j.k.rows*j.k.cols*4*costOfValue)
	s.share(j.parts, storeHeads)
	s.share(j.KVHeads*ceilDiv(j.q.rows, j.blockRows), attendBlock)
	return s.hold(j.dst)
}

func storeHeads(s *stream, _ *scratch, part int) {
	j := &s.attentionJob
	for head, end := portion(j.KVHeads, part, j.parts); head < end; head++ {
		for row := range j.k.rows {
			keys, values := j.page(head, j.position+row)
			for i, key := range j.k.row(row)[head*j.HeadDim:][:j.HeadDim] {
				keys.Values[i*pagePositions] = key
			}
			copy(values.Values, j.v.row(row)[head*j.HeadDim:][:j.HeadDim])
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
	blocks, sharing := ceilDiv(j.q.rows, j.blockRows), j.Heads/j.KVHeads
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

	scores := zeroed(&scratch.rows, count, roundUp(end-first, pagePositions))
	for position := first; position < end; position += simd.StripWidth() {
		keys, _ := j.page(head, position)
		simd.MulStrip(scores.From(0, position-first), simd.View{Values: scratch.queries, Pitch: j.HeadDim}, keys, count, j.HeadDim)
	}
	for i := range count {
		from, to := j.visible(firstRow + i/sharing)
		j.toProbabilities(scores.From(i, 0).Values[:end-first], from-first, to-first)
	}

	out := zeroed(&scratch.out, count, j.paddedDim)
	for position := first; position < end; position += pagePositions {
		_, values := j.page(head, position)
		for col := 0; col < j.paddedDim; col += simd.StripWidth() {
			simd.MulStrip(out.From(0, col), scores.From(0, position-first), values.From(0, col), count, min(pagePositions, end-position))
		}
	}
	for i := range count {
		copy(j.dst.row(firstRow + i/sharing)[head*span+i%sharing*j.HeadDim:][:j.HeadDim], out.From(i, 0).Values)
	}
}

func (j *attentionJob) toProbabilities(scores []float32, from, to int) {
	clear(scores[:from])
	clear(scores[to:])
	scores, factor := scores[from:to], j.Scale
	if j.Softcap > 0 {
		simd.Scale(scores, scores, factor)
		simd.Softcap(scores, scores, j.Softcap)
		factor = 1
	}
	simd.Softmax(scores, scores, factor)
}

func zeroed(buffer *[]float32, rows, cols int) simd.View {
	*buffer = simd.Resize(*buffer, rows*cols)
	clear(*buffer)
	return simd.View{Values: *buffer, Pitch: cols}
}
