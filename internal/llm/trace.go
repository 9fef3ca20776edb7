package llm

import (
	"context"
	"slices"

	"gqtui/internal/simd"
)

const topCandidates = 5

// A Step is what two models made of one token of an answer.
type Step struct {
	Token     int32
	KL        float64
	Reference []Candidate // the likeliest first
}

// Trace follows an answer through both models.
func (p *Pair) Trace(ctx context.Context, prompt, answer []int32) ([]Step, error) {
	if len(answer) == 0 {
		return nil, nil
	}
	var steps []Step
	err := p.each(ctx, slices.Concat(prompt, answer), len(prompt), func(reference, logits []float32, token int32) error {
		kl, err := divergence(reference, logits)
		steps = append(steps, Step{token, kl, likeliest(reference)})
		return err
	})
	return steps, err
}

func likeliest(logits []float32) []Candidate {
	top := make([]Candidate, 0, topCandidates+1)
	for token, value := range logits {
		if len(top) == topCandidates && value <= top[topCandidates-1].Probability {
			continue
		}
		top = append(top, Candidate{int32(token), value})
		slices.SortFunc(top, likelierFirst)
		top = top[:min(len(top), topCandidates)]
	}
	probabilities := make([]float32, len(logits))
	simd.Softmax(probabilities, logits, 1)
	for i := range top {
		top[i].Probability = probabilities[top[i].Token]
	}
	return top
}
