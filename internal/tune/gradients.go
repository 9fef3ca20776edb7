package tune

import (
	"gqtui/internal/llm"
	"gqtui/internal/simd"
)

// throughSlope multiplies a gradient by f's slope at x, which a central difference gives well enough.
func (s *stream) throughSlope(x, gradient llm.Array, f func(dst, x []float32)) llm.Array {
	const step = 1.0 / 32
	result, m := s.like(x)
	inputs, gradients, below := s.view(x), s.view(gradient), make([]float32, m.cols)
	for i := range m.rows {
		above := m.row(i)
		simd.Offset(above, inputs.row(i), step)
		simd.Offset(below, inputs.row(i), -step)
		f(above, above)
		f(below, below)
		simd.AddScaled(above, above, below, -1)
		simd.MulScaled(above, above, gradients.row(i), 1/(2*step))
	}
	return result
}

func (s *stream) normGradient(x, gradient llm.Array, gain []float32, norm llm.Norm) llm.Array {
	result, m := s.like(x)
	n := len(gain)
	inputs, gradients, gains, centered := s.view(x), s.view(gradient), make([]float32, n), make([]float32, n)
	simd.Offset(gains, gain, norm.GainOffset)
	for i := range m.rows {
		for col := 0; col < m.cols; col += n {
			g := m.row(i)[col:][:n]
			simd.Mul(g, gradients.row(i)[col:], gains)
			if copy(centered, inputs.row(i)[col:]); norm.Center {
				simd.Offset(centered, centered, -simd.Sum(centered)/float32(n))
				simd.Offset(g, g, -simd.Sum(g)/float32(n))
			}
			variance := simd.Dot(centered, centered)/float32(n) + norm.Epsilon
			simd.AddScaled(g, g, centered, -simd.Dot(g, centered)/float32(n)/variance)
			simd.Scale(g, g, 1/sqrt(variance))
		}
	}
	return result
}

// attentionScratch holds one head's matrices. Those named with T are transposed.
type attentionScratch struct {
	keys, keysT, values, valuesT, keyGradientsT, valueGradientsT matrix
	queries, gradients, transposed, shares, scoreGradients       matrix
	slopes                                                       []float32
}

// attentionGradients takes the attention of a whole sequence backwards.
func (s *stream) attentionGradients(q, k, v, gradient llm.Array, attention llm.Attention) {
	dq, queryGradients := s.like(q)
	dk, keyGradients := s.like(k)
	dv, valueGradients := s.like(v)
	a, tokens, sharing := &s.attention, queryGradients.rows, attention.Heads/attention.KVHeads
	head := func(m matrix, head, first, rows int) matrix {
		return m.part(first, head*attention.HeadDim, rows, attention.HeadDim)
	}
	for kv := range attention.KVHeads {
		a.keys.set(head(s.view(k), kv, 0, tokens))
		a.values.set(head(s.view(v), kv, 0, tokens))
		a.keysT.transpose(a.keys)
		a.valuesT.transpose(a.values)
		a.keyGradientsT.reset(attention.HeadDim, tokens)
		a.valueGradientsT.reset(attention.HeadDim, tokens)
		for h := kv * sharing; h < (kv+1)*sharing; h++ {
			for first := 0; first < tokens; first += edge {
				rows := min(edge, tokens-first)
				a.queries.set(head(s.view(q), h, first, rows))
				a.gradients.set(head(s.view(gradient), h, first, rows))
				head(queryGradients, h, first, rows).copyFrom(a.queryGradients(attention, first))
			}
		}
		a.transposed.transpose(a.keyGradientsT)
		head(keyGradients, kv, 0, tokens).copyFrom(a.transposed)
		a.transposed.transpose(a.valueGradientsT)
		head(valueGradients, kv, 0, tokens).copyFrom(a.transposed)
	}
	s.reach(q, dq)
	s.reach(k, dk)
	s.reach(v, dv)
}

// queryGradients serves the queries from position first on, and adds to the keys' and values' gradients.
func (a *attentionScratch) queryGradients(attention llm.Attention, first int) matrix {
	rows, seen := a.queries.rows, first+a.queries.rows
	a.shares.reset(rows, seen)
	a.shares.addProduct(a.queries, a.keysT)
	a.scoreGradients.reset(rows, seen)
	a.scoreGradients.addProduct(a.gradients, a.valuesT)
	for i := range rows {
		a.throughSoftmax(attention, a.shares.row(i), a.scoreGradients.row(i), first+i+1)
	}
	a.transposed.transpose(a.queries)
	a.keyGradientsT.part(0, 0, attention.HeadDim, seen).addProduct(a.transposed, a.scoreGradients)
	a.transposed.transpose(a.gradients)
	a.valueGradientsT.part(0, 0, attention.HeadDim, seen).addProduct(a.transposed, a.shares)
	a.transposed.reset(rows, attention.HeadDim)
	a.transposed.addProduct(a.scoreGradients, a.keys)
	return a.transposed
}

// throughSoftmax turns a query's scores into shares, and the shares' gradients into the scores'.
func (a *attentionScratch) throughSoftmax(attention llm.Attention, shares, gradients []float32, end int) {
	from := 0
	if attention.Window > 0 {
		from = max(end-attention.Window, 0)
	}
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
	simd.Softmax(shares, shares, 1)
	simd.Flush(shares, shares, 1e-12) // products of less would be subnormal, and slow
	simd.Offset(gradients, gradients, -simd.Dot(gradients, shares))
	simd.MulScaled(gradients, gradients, shares, attention.Scale)
	if attention.Softcap > 0 {
		simd.Mul(gradients, gradients, a.slopes)
	}
}
