//go:build cgo && unix

package mlx

import (
	"math"
	"slices"

	"gqtui/internal/llm"
)

const (
	// Attention works on arrays of shape [1, heads, tokens, width].
	tokenAxis = 2
	// cacheStep is how many positions a cache grows by.
	cacheStep = 256
)

type layerCache struct{ keys, values array }

func splitHeads(x array, width int) array {
	return x.reshape(1, x.dim(0), -1, width).transpose(0, 2, 1, 3)
}

func joinHeads(x array) array { return x.transpose(0, 2, 1, 3).reshape(x.dim(tokenAxis), -1) }

func (s *stream) Rope(x llm.Array, rope *llm.Rope, position int) llm.Array {
	return s.apply(x, func(x array) array {
		periods := make([]float32, len(rope.Frequencies))
		for i, frequency := range rope.Frequencies {
			periods[i] = 1 / frequency
		}
		heads := splitHeads(x, rope.HeadDim).rope(vector(periods), position)
		if rotated := 2 * len(periods); rope.Scale != 1 {
			factors := slices.Concat(slices.Repeat([]float32{rope.Scale}, rotated), slices.Repeat([]float32{1}, rope.HeadDim-rotated))
			heads = heads.mul(vector(factors))
		}
		return joinHeads(heads)
	})
}

func (s *stream) Attention(q, k, v llm.Array, attention llm.Attention, layer, position int) llm.Array {
	return s.record(func() array {
		if s.cache[layer] == nil {
			s.cache[layer] = &layerCache{}
		}
		cache, heads := s.cache[layer], func(x llm.Array) array { return splitHeads(s.arrays[x], attention.HeadDim) }
		appendTo(&cache.keys, heads(k), position)
		appendTo(&cache.values, heads(v), position)

		first, end := 0, position+s.arrays[q].dim(0)
		if attention.Window > 0 {
			first = max(0, position+1-attention.Window)
		}
		return joinHeads(attend(heads(q), cache.keys.slice(tokenAxis, first, end), cache.values.slice(tokenAxis, first, end), attention))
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

// attend takes queries that belong to the last of the keys' positions.
func attend(q, k, v array, attention llm.Attention) array {
	queries, keys := q.dim(tokenAxis), k.dim(tokenAxis)
	window := keys
	if attention.Window > 0 {
		window = min(keys, attention.Window)
	}
	if attention.Softcap == 0 && window == keys {
		return fusedAttention(q, k, v, attention.Scale, array{})
	}
	mask := visible(queries, keys, window)
	if attention.Softcap == 0 {
		return fusedAttention(q, k, v, attention.Scale, mask)
	}
	// The fused kernel cannot cap scores.
	grouped := func(x array) array { return x.reshape(attention.KVHeads, -1, x.dim(tokenAxis), attention.HeadDim) }
	scores := softcap(grouped(q).matmul(grouped(k).transpose(0, 1, 3, 2)).times(attention.Scale), attention.Softcap)
	return where(mask, scores, scalar(-math.MaxFloat32)).softmax().matmul(grouped(v)).reshape(q.shape()...)
}

func visible(queries, keys, window int) array {
	mask := make([]byte, queries*keys)
	for query := range queries {
		own := keys - queries + query
		for key := max(0, own+1-window); key <= own; key++ {
			mask[query*keys+key] = 1
		}
	}
	return upload(mask, boolType, queries, keys)
}
