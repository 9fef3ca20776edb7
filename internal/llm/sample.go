package llm

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gqtui/internal/simd"
)

// Sampling says how the next token is chosen. The zero value is greedy.
type Sampling struct {
	Temperature float32
	// TopP keeps the fewest likeliest tokens that have this much probability. 0 keeps all.
	TopP float32
	Seed uint64
}

// Validate refuses settings that have no meaning.
func (s Sampling) Validate() error {
	if s.Temperature < 0 || !simd.IsFinite(float64(s.Temperature)) {
		return fmt.Errorf("the temperature is %g: it must be 0 or more", s.Temperature)
	}
	if s.TopP < 0 || s.TopP > 1 || math.IsNaN(float64(s.TopP)) {
		return fmt.Errorf("top-p is %g: it must be from 0 to 1", s.TopP)
	}
	return nil
}

// A Candidate is a token that could come next.
type Candidate struct {
	Token       int32
	Probability float32
}

type sampler struct {
	Sampling
	random     *rand.Rand
	candidates []Candidate
}

func newSampler(sampling Sampling) *sampler {
	return &sampler{Sampling: sampling, random: rand.New(rand.NewPCG(sampling.Seed, 0))}
}

// choose picks a token, overwriting the logits.
func (s *sampler) choose(logits []float32) (int32, error) {
	best := simd.ArgMax(logits)
	top := logits[best]
	if !simd.IsFinite(float64(top)) {
		return 0, ErrNonFinite
	}
	if s.Temperature == 0 {
		return int32(best), nil
	}
	for i, logit := range logits {
		logits[i] = max((logit-top)/s.Temperature, -80) // e⁻⁸⁰ is as good as 0, and still a normal float
	}
	simd.LogSoftmax(logits, logits)
	simd.Exp(logits, logits)
	candidates, mass := s.nucleus(logits)
	point := s.random.Float64() * mass
	for _, c := range candidates {
		if point -= float64(c.Probability); point < 0 {
			return c.Token, nil
		}
	}
	return int32(best), nil
}

// nucleus returns the tokens that top-p keeps, and their total probability.
func (s *sampler) nucleus(probabilities []float32) (kept []Candidate, mass float64) {
	topP := cmp.Or(s.TopP, 1)
	// Tokens under the floor have less than 1-p together, so they need no sorting.
	floor := (1 - topP) / float32(len(probabilities))
	s.candidates = s.candidates[:0]
	for token, p := range probabilities {
		if p >= floor {
			s.candidates = append(s.candidates, Candidate{int32(token), p})
		}
	}
	if topP < 1 {
		slices.SortFunc(s.candidates, likelierFirst)
	}
	for i, c := range s.candidates {
		if mass += float64(c.Probability); topP < 1 && mass >= float64(topP) {
			return s.candidates[:i+1], mass
		}
	}
	return s.candidates, mass
}

func likelierFirst(a, b Candidate) int {
	return cmp.Or(cmp.Compare(b.Probability, a.Probability), cmp.Compare(a.Token, b.Token))
}
