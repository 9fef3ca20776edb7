package tune

import (
	"slices"

	"gqtui/internal/llm"
	"gqtui/internal/simd"
)

// Experts runs a mixture as plain products, so that each expert's can be watched.
func (s *stream) Experts(x llm.Array, mixture llm.Mixture) llm.Array {
	logits := s.Linear(x, mixture.Router)
	shares, routed := s.route(logits, mixture)
	sum, total := s.like(x)
	for expert, tokens := range routed {
		if len(tokens) == 0 {
			continue
		}
		in := s.gather(x, tokens)
		gated := s.Gate(s.multiply(in, ours(mixture.Gate), expert), s.multiply(in, ours(mixture.Up), expert), mixture.Activation)
		out := s.multiply(gated, ours(mixture.Down), expert)
		for i, token := range tokens {
			simd.AddScaled(total.row(token), total.row(token), s.view(out).row(i), shares.row(token)[expert])
		}
		s.record(sum, func(g llm.Array) {
			outGradient, outs := s.like(out)
			scores := s.view(s.gradients[logits])
			for i, token := range tokens {
				simd.Scale(outs.row(i), s.view(g).row(token), shares.row(token)[expert])
				pull := simd.Dot(outs.row(i), s.view(out).row(i))
				simd.AddScaled(scores.row(token), scores.row(token), shares.row(token), -pull)
				scores.row(token)[expert] += pull
			}
			s.reach(out, outGradient)
		})
	}
	// Every expert adds to these two in place: a copy for each would outgrow the model.
	return s.record(sum, func(llm.Array) {
		for _, shared := range []llm.Array{x, logits} {
			zeros, _ := s.like(shared)
			s.reach(shared, zeros)
		}
	})
}

// route returns each token's softmax, over its chosen experts if they are normalized, and each expert's tokens.
func (s *stream) route(logits llm.Array, mixture llm.Mixture) (shares matrix, routed [][]int) {
	_, shares = s.like(logits)
	routed = make([][]int, mixture.Count)
	for token := range shares.rows {
		row := shares.row(token)
		simd.Softmax(row, s.view(logits).row(token), 1)
		left := slices.Clone(row)
		for range mixture.Used {
			expert := simd.ArgMax(left)
			routed[expert], left[expert] = append(routed[expert], token), -1
		}
		if mixture.Normalize {
			simd.Clamp(left, left, -1, 0)
			simd.Mul(row, row, left)
			simd.DivideBy(row, row, simd.Sum(row))
		}
	}
	return shares, routed
}

func (s *stream) gather(x llm.Array, rows []int) llm.Array {
	result := s.Zeros(len(rows), s.view(x).cols)
	for i, row := range rows {
		copy(s.view(result).row(i), s.view(x).row(row))
	}
	return s.record(result, func(g llm.Array) {
		m := s.view(s.gradients[x])
		for i, row := range rows {
			simd.Add(m.row(row), m.row(row), s.view(g).row(i))
		}
	})
}
