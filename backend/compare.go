package backend

import (
	"context"
	"strings"

	"gqtui/internal/llm"
	"gqtui/internal/tokenizer"
)

// compare follows the quantized answer through both models.
func (w *Worker) compare(ctx context.Context, models []*llm.Model, answers []Answer, exact bool, vocabulary *tokenizer.Tokenizer, report func(Report)) error {
	quantized := answers[Quantized]
	pair, err := llm.NewPair(w.device, models[Original], models[Quantized], exact, len(quantized.PromptTokens)+len(quantized.Tokens)-1)
	if err != nil {
		return err
	}
	defer pair.Close()
	steps, err := pair.Trace(ctx, quantized.PromptTokens, quantized.Tokens)
	if err != nil {
		return err
	}
	var comparison Comparison
	comparison.Same, comparison.SameText = commonStart(answers[Original].Tokens, quantized.Tokens, vocabulary)
	named := func(candidates []llm.Candidate) (result []Candidate) {
		for _, c := range candidates {
			result = append(result, Candidate{vocabulary.Piece(c.Token), float64(c.Probability)})
		}
		return result
	}
	for _, step := range steps {
		comparison.Steps = append(comparison.Steps, Step{vocabulary.Piece(step.Token), step.KL, named(step.Reference), named(step.Model)})
	}
	report(comparison)
	return nil
}

// commonStart returns how many tokens two answers begin with in common, and the whole characters among them.
func commonStart(a, b []int32, vocabulary *tokenizer.Tokenizer) (count int, text string) {
	var common strings.Builder
	decoder := vocabulary.NewDecoder()
	for ; count < min(len(a), len(b)) && a[count] == b[count]; count++ {
		common.WriteString(decoder.Add(a[count]))
	}
	if count == len(a) && count == len(b) {
		common.WriteString(decoder.Flush())
	}
	return count, common.String()
}
