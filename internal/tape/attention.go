package tape

import (
	"math"

	"gqtui/internal/dense"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
)

// Rope implements nn.Stream.
func (t *Tape) Rope(x nn.Array, rope *nn.Rope, position int) nn.Array {
	return t.recordUnary(t.Host.Rope(x, rope, position), x, func(g nn.Array) nn.Array {
		if t.inverses[rope] == nil {
			inverse := *rope
			inverse.Frequencies = make([]float32, len(rope.Frequencies))
			simd.Scale(inverse.Frequencies, rope.Frequencies, -1)
			t.inverses[rope] = &inverse
		}
		return t.Host.Rope(g, t.inverses[rope], position)
	})
}

// Attention implements nn.Stream. Its gradient is that of a whole sequence.
func (t *Tape) Attention(q, k, v nn.Array, attention nn.Attending, at nn.Cursor) nn.Array {
	onHost := attention
	onHost.Sinks = OnHost(attention.Sinks)
	return t.record(t.Host.Attention(q, k, v, onHost, at), func(g nn.Array) { t.attentionGradients(q, k, v, g, attention) })
}

// attentionScratch holds one head's matrices. Those named with T are transposed.
type attentionScratch struct {
	keys, keysT, values, valuesT, keyGradientsT, valueGradientsT dense.Matrix
	queries, gradients, transposed, shares, scoreGradients       dense.Matrix
	slopes                                                       []float32
	sink                                                         float32
}

// attentionGradients takes the attention of a whole sequence backwards.
func (t *Tape) attentionGradients(q, k, v, gradient nn.Array, attention nn.Attending) {
	dq, queryGradients := t.Like(q)
	dk, keyGradients := t.Like(k)
	dv, valueGradients := t.Like(v)
	a, tokens, sharing := &t.attention, queryGradients.Rows, attention.Count/attention.KeyCount
	queryHead := func(m dense.Matrix, head, first, rows int) dense.Matrix {
		return m.Part(first, head*m.Cols/attention.Count, rows, m.Cols/attention.Count)
	}
	keyHead := func(m dense.Matrix, head int) dense.Matrix {
		return m.Part(0, head*m.Cols/attention.KeyCount, tokens, m.Cols/attention.KeyCount)
	}
	for kv := range attention.KeyCount {
		a.keys.Set(keyHead(t.View(k), kv))
		a.values.Set(keyHead(t.View(v), kv))
		a.keysT.Transpose(a.keys)
		a.valuesT.Transpose(a.values)
		a.keyGradientsT.Reset(attention.KeyDim, tokens)
		a.valueGradientsT.Reset(attention.ValueDim, tokens)
		for h := kv * sharing; h < (kv+1)*sharing; h++ {
			if a.sink = float32(math.Inf(-1)); attention.Sinks != nil {
				a.sink = attention.Sinks.(*Weight).Vector[h]
			}
			for first := 0; first < tokens; first += dense.Edge {
				rows := min(dense.Edge, tokens-first)
				a.queries.Set(queryHead(t.View(q), h, first, rows))
				a.gradients.Set(queryHead(t.View(gradient), h, first, rows))
				queryHead(queryGradients, h, first, rows).CopyFrom(a.queryGradients(attention, first))
			}
		}
		a.transposed.Transpose(a.keyGradientsT)
		keyHead(keyGradients, kv).CopyFrom(a.transposed)
		a.transposed.Transpose(a.valueGradientsT)
		keyHead(valueGradients, kv).CopyFrom(a.transposed)
	}
	t.accumulate(q, dq)
	t.accumulate(k, dk)
	t.accumulate(v, dv)
}

// queryGradients serves the queries from position first on, and adds to the keys' and values' gradients.
func (a *attentionScratch) queryGradients(attention nn.Attending, first int) dense.Matrix {
	rows := a.queries.Rows
	_, seen := attention.Visible(first+rows-1, 0)
	seen = min((seen+dense.Edge-1)/dense.Edge*dense.Edge, a.keys.Rows) // a product writes whole tiles
	a.shares.Reset(rows, seen)
	a.shares.AddProduct(a.queries, a.keysT)
	a.scoreGradients.Reset(rows, seen)
	a.scoreGradients.AddProduct(a.gradients, a.valuesT)
	for i := range rows {
		a.throughSoftmax(attention, a.shares.Row(i), a.scoreGradients.Row(i), first+i)
	}
	a.transposed.Transpose(a.queries)
	a.keyGradientsT.Part(0, 0, attention.KeyDim, seen).AddProduct(a.transposed, a.scoreGradients)
	a.transposed.Transpose(a.gradients)
	a.valueGradientsT.Part(0, 0, attention.ValueDim, seen).AddProduct(a.transposed, a.shares)
	a.transposed.Reset(rows, attention.KeyDim)
	a.transposed.AddProduct(a.scoreGradients, a.keys)
	return a.transposed
}

// throughSoftmax turns a query's scores into shares, and the shares' gradients into the scores'.
func (a *attentionScratch) throughSoftmax(attention nn.Attending, shares, gradients []float32, row int) {
	from, end := attention.Visible(row, 0)
	for _, hidden := range [...][]float32{shares[:from], shares[end:], gradients[:from], gradients[end:]} {
		clear(hidden)
	}
	shares, gradients = shares[from:end], gradients[from:end]
	simd.Scale(shares, shares, attention.Scale)
	if limit := attention.Softcap; limit > 0 {
		a.slopes = simd.Resize(a.slopes, len(shares))
		simd.Softcap(shares, shares, limit)
		simd.MulScaled(a.slopes, shares, shares, -1/(limit*limit))
		simd.Offset(a.slopes, a.slopes, 1)
	}
	simd.SoftmaxWithSink(shares, shares, 1, a.sink)
	simd.Flush(shares, shares, 1e-12) // products of less would be subnormal, and slow
	simd.Offset(gradients, gradients, -simd.Dot(gradients, shares))
	simd.MulScaled(gradients, gradients, shares, attention.Scale)
	if attention.Softcap > 0 {
		simd.Mul(gradients, gradients, a.slopes)
	}
}
