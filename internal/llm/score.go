package llm

import (
	"math"
	"slices"

	"gqtui/internal/simd"
)

// A Figure is a mean over tokens, with its standard error.
type Figure struct{ Value, StdErr float64 }

// A Score says how far a model's predictions are from a reference's.
type Score struct {
	KL                              Figure // of the model from the reference, in nats
	KLP99                           float64
	Top1                            Figure // how often both rank the same token first
	Perplexity, ReferencePerplexity Figure
	Tokens, Chunks                  int

	kls  []float64 // by token
	ends []int
}

// KLOver returns how far the KL is above that of another score of the same tokens. What makes a token hard
// is common to both, so its error is less than theirs.
func (s Score) KLOver(other Score) Figure { return clustered(differences(s.kls, other.kls), s.ends) }

func differences(values, others []float64) []float64 {
	values = slices.Clone(values)
	for i := range values {
		values[i] -= others[i]
	}
	return values
}

// clustered is the mean of values in chunks that end where given. A chunk's tokens are easy or hard together, so the
// error is by chunk. It is never less than that by token, since a few chunks may agree by chance.
func clustered(values []float64, ends []int) Figure {
	all, first := mean(values), 0
	var sums []float64
	for _, end := range ends {
		sums, first = append(sums, (mean(values[first:end]).Value-all.Value)*float64((end-first)*len(ends))/float64(len(values))), end
	}
	all.StdErr = max(all.StdErr, mean(sums).StdErr)
	return all
}

// A tally holds one value a scored token for each figure.
type tally struct {
	kl, top1, loss, referenceLoss []float64
	ends                          []int // of each chunk
}

func (t *tally) endChunk() { t.ends = append(t.ends, len(t.kl)) }

// add scores one position, and turns both rows of logits into log-probabilities.
func (t *tally) add(reference, logits []float32, next int32) error {
	agree := 0.0
	if simd.ArgMax(reference) == simd.ArgMax(logits) {
		agree = 1
	}
	kl, err := divergence(reference, logits)
	t.kl, t.top1 = append(t.kl, kl), append(t.top1, agree)
	t.loss, t.referenceLoss = append(t.loss, -float64(logits[next])), append(t.referenceLoss, -float64(reference[next]))
	return err
}

// divergence turns both rows of logits into log-probabilities, and returns their KL.
func divergence(reference, logits []float32) (float64, error) {
	simd.LogSoftmax(reference, reference)
	simd.LogSoftmax(logits, logits)
	kl := float64(simd.KL(reference, logits))
	if !simd.IsFinite(kl) {
		return 0, ErrNonFinite
	}
	return max(kl, 0), nil // rounding can take it just under
}

func (t *tally) score() Score {
	return Score{
		KL: clustered(t.kl, t.ends), KLP99: quantile(t.kl, 0.99), Top1: clustered(t.top1, t.ends),
		Perplexity: perplexity(clustered(t.loss, t.ends)), ReferencePerplexity: perplexity(clustered(t.referenceLoss, t.ends)),
		Tokens: len(t.kl), Chunks: len(t.ends), kls: t.kl, ends: t.ends,
	}
}

func mean(values []float64) Figure {
	var sum, spread float64
	for _, v := range values {
		sum += v
	}
	n := float64(len(values))
	for _, v := range values {
		spread += (v - sum/n) * (v - sum/n)
	}
	return Figure{sum / n, math.Sqrt(spread / n / max(n-1, 1))}
}

func perplexity(loss Figure) Figure {
	value := math.Exp(min(loss.Value, 700)) // a ruined model's stays finite, as JSON needs
	return Figure{value, value * loss.StdErr}
}

// quantile interpolates between the two nearest values.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	whole, part := math.Modf(q * float64(len(sorted)-1))
	below := int(whole)
	return (1-part)*sorted[below] + part*sorted[min(below+1, len(sorted)-1)]
}
