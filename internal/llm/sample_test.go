package llm

import (
	"math"
	"testing"
)

func TestSamplingFollowsTheDistribution(t *testing.T) {
	probabilities := []float64{0.1, 0.5, 0.15, 0.25}
	for _, c := range []struct {
		sampling Sampling
		want     []float64
	}{
		{Sampling{}, []float64{0, 1, 0, 0}},
		{Sampling{Temperature: 1}, probabilities},
		{Sampling{Temperature: 1, TopP: 0.7}, []float64{0, 2.0 / 3, 0, 1.0 / 3}},
		{Sampling{Temperature: 0.5}, []float64{0.01 / 0.345, 0.25 / 0.345, 0.0225 / 0.345, 0.0625 / 0.345}},
		{Sampling{Temperature: 1e-30, TopP: 1e-9}, []float64{0, 1, 0, 0}},
	} {
		const draws = 10000
		s, shares, logits := newSampler(c.sampling), make([]float64, 4), make([]float32, 4)
		for range draws {
			for i, p := range probabilities {
				logits[i] = float32(math.Log(p))
			}
			token, err := s.choose(logits)
			if err != nil {
				t.Fatal(err)
			}
			shares[token] += 1.0 / draws
		}
		for i := range shares {
			if math.Abs(shares[i]-c.want[i]) > 0.02 || c.want[i] == 0 && shares[i] > 0 {
				t.Errorf("%+v: got %.3f, want %.3f", c.sampling, shares, c.want)
				break
			}
		}
	}
}

func TestMeaninglessSamplingIsRefused(t *testing.T) {
	nan := float32(math.NaN())
	for _, s := range []Sampling{{Temperature: -1}, {Temperature: nan}, {TopP: 1.5}, {TopP: nan}} {
		if s.Validate() == nil {
			t.Errorf("%+v was accepted", s)
		}
	}
}
