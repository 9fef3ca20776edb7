package backend

import (
	"context"
	"strings"

	"gqtui/internal/llm"
	"gqtui/internal/tokenizer"
)

// compare follows the quantized answer through both models. Wherever a model chose a token itself, its
// candidates are those that it chose among: reading rounds otherwise than writing, and can turn a near tie.
func (w *Worker) compare(ctx context.Context, models []*llm.Model, speakers []*speaker, request llm.Request, vocabulary *tokenizer.Tokenizer, report func(Report)) error {
	original, quantized := speakers[Original], speakers[Quantized]
	pair, err := llm.NewPair(w.device, models[Original], models[Quantized], request.Exact, len(request.Prompt)+len(quantized.Tokens)-1)
	if err != nil {
		return err
	}
	defer pair.Close()
	if err := pair.Show(ctx, request.Picture); err != nil {
		return err
	}
	steps, err := pair.Trace(ctx, request.Prompt, quantized.Tokens)
	if err != nil {
		return err
	}
	var comparison Comparison
	comparison.Same, comparison.SameText = commonStart(original.Tokens, quantized.Tokens, vocabulary)
	named := func(candidates []llm.Candidate) (result []Candidate) {
		for _, c := range candidates {
			result = append(result, Candidate{vocabulary.Piece(c.Token), float64(c.Probability)})
		}
		return result
	}
	decoder := vocabulary.NewDecoder()
	for i, step := range steps {
		if i <= comparison.Same {
			step.Reference = original.Candidates[i]
		}
		comparison.Steps = append(comparison.Steps, Step{
			vocabulary.Piece(step.Token), decoder.Add(step.Token), step.KL, named(step.Reference), named(quantized.Candidates[i]),
		})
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
