//go:build cgo && unix

package mlx

import (
	"math"
	"slices"

	"gqtui/internal/nn"
	"gqtui/internal/simd"
)

const (
	// Attention works on arrays of shape [1, heads, tokens, width].
	tokenAxis = 2
	// cacheStep is how many positions a cache grows by.
	cacheStep = 256
)

// A state is what the operations of one slot remember.
type state struct{ keys, values, history, recurrence array }

// A stateKey has the shape too, since blocks of several shapes may take turns in one slot.
type stateKey struct {
	slot  int
	shape nn.Heads
}

func (s *stream) stateOf(key stateKey) *state {
	if s.states[key] == nil {
		s.states[key] = new(state)
	}
	return s.states[key]
}

func splitHeads(x array, width int) array {
	return x.reshape(1, x.dim(0), -1, width).transpose(0, 2, 1, 3)
}

func joinHeads(x array) array { return x.transpose(0, 2, 1, 3).reshape(x.dim(tokenAxis), -1) }

func (s *stream) Rope(x nn.Array, rope *nn.Rope, position int) nn.Array {
	return s.apply(x, func(x array) array {
		periods := make([]float32, len(rope.Frequencies))
		for i, frequency := range rope.Frequencies {
			periods[i] = 1 / frequency
		}
		heads := splitHeads(x, rope.HeadDim).rope(vector(periods), position)
		if rope.Scale != 1 || rope.Growth != 0 {
			factors := slices.Repeat([]float32{1}, x.dim(0)*rope.HeadDim)
			for token := range x.dim(0) {
				simd.Fill(factors[token*rope.HeadDim:][:2*len(periods)], rope.Factor(position+token))
			}
			heads = heads.mul(vector(factors).reshape(-1, rope.HeadDim))
		}
		return joinHeads(heads)
	})
}

func (s *stream) Attention(q, k, v nn.Array, attention nn.Attending, at nn.Cursor) nn.Array {
	return s.record(func() array {
		cache, position := s.stateOf(stateKey{at.Slot, attention.Heads}), at.Position
		if k != nn.None {
			appendTo(&cache.keys, splitHeads(s.arrays[k], attention.KeyDim), position)
			appendTo(&cache.values, splitHeads(s.arrays[v], attention.ValueDim), position)
		}
		first, _ := attention.Visible(0, position)
		_, end := attention.Visible(s.arrays[q].dim(0)-1, position)
		keys, values := cache.keys.slice(tokenAxis, first, end), cache.values.slice(tokenAxis, first, end)
		return joinHeads(attend(splitHeads(s.arrays[q], attention.KeyDim), keys, values, attention, position, first))
	})
}

// appendTo writes entries into a cache, which MLX does in place while nothing else holds it.
func appendTo(cache *array, entries array, position int) {
	shape, target := entries.shape(), *cache
	end := position + shape[tokenAxis]
	if !target.given() || target.dim(tokenAxis) < end {
		shape[tokenAxis] = (end + cacheStep - 1) / cacheStep * cacheStep
		target = zeros(shape...)
		if position > 0 {
			target = target.with(cache.slice(tokenAxis, 0, position), tokenAxis, 0)
		}
	}
	cache.replace(target.with(entries, tokenAxis, position))
}

// attend takes queries from a position on, and keys from the first that is visible.
func attend(q, k, v array, attention nn.Attending, position, first int) array {
	queries, keys := q.dim(tokenAxis), k.dim(tokenAxis)
	var sinks array
	if attention.Sinks != nil {
		sinks = attention.Sinks.(*weights).vector()
	}
	if from, _ := attention.Visible(queries-1, position); attention.Softcap == 0 && attention.Spans == nil && from == first {
		return fusedAttention(q, k, v, attention.Scale, array{}, sinks)
	}
	seen := make([]byte, queries*keys)
	for query := range queries {
		for key, end := attention.Visible(query, position); key < end; key++ {
			seen[query*keys+key-first] = 1
		}
	}
	mask := upload(seen, boolType, queries, keys)
	if attention.Softcap == 0 {
		return fusedAttention(q, k, v, attention.Scale, mask, sinks)
	}
	// The fused kernel cannot cap scores.
	grouped := func(x array) array { return x.reshape(attention.KeyCount, -1, x.dim(tokenAxis), x.dim(3)) }
	scores := softcap(grouped(q).matmul(grouped(k).transpose(0, 1, 3, 2)).times(attention.Scale), attention.Softcap)
	if scores = where(mask, scores, scalar(-math.MaxFloat32)); sinks.given() {
		scores = concat(scores, sinks.reshape(attention.KeyCount, -1, 1, 1).add(zeros(queries, 1)), 3)
	}
	return scores.softmax().slice(3, 0, keys).matmul(grouped(v)).reshape(1, attention.Count, queries, -1)
}
