package backend_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/internal/testmodel"
)

func (r rig) answer(job backend.Prompt) backend.Answer {
	r.t.Helper()
	return last[backend.Answer](r.do(job))
}

var warm = backend.Sampling{Temperature: 1, Seed: 7}

func TestAnswerStreamsAndRepeatsWithItsSeed(t *testing.T) {
	r := open(t, testmodel.Tiny().Dir(t), 2)
	job := backend.Prompt{Plan: r.uniform("q4_k"), Text: "hello", MaxTokens: 10, Sampling: warm}
	reports := r.do(job)
	var streamed strings.Builder
	for _, token := range all[backend.Token](reports) {
		streamed.WriteString(token.Text)
	}
	answer := last[backend.Answer](reports)
	if answer.Text != streamed.String() || len(answer.Tokens) != 10 || answer.End != backend.TokenLimit || answer.PromptTokens[0] != testmodel.StartToken {
		t.Errorf("streamed %q for %+v", streamed.String(), answer)
	}
	if !slices.Equal(r.answer(job).Tokens, answer.Tokens) {
		t.Error("one seed gave two answers")
	}
	if job.Sampling.Seed++; slices.Equal(r.answer(job).Tokens, answer.Tokens) {
		t.Error("two seeds gave one answer")
	}
}

func TestAnswerEndsAtAStopTokenOrTheContext(t *testing.T) {
	ask := func(m *testmodel.Model, text string) (backend.Answer, error) {
		r := open(t, m.Dir(t), 1)
		reports, err := r.try(backend.Prompt{Plan: plan.Stored(r.checkpoint), Text: text, Raw: true, Sampling: warm})
		if err != nil {
			return backend.Answer{}, err
		}
		return last[backend.Answer](reports), nil
	}
	m := testmodel.Tiny()
	m.Config["max_position_embeddings"] = 12
	full, err := ask(m, "abc")
	if err != nil || full.End != backend.ContextFull || len(full.PromptTokens)+len(full.Tokens) != 13 {
		t.Fatalf("got %+v and %v", full, err)
	}
	m.Files["generation_config.json"] = map[string]any{"eos_token_id": []int32{testmodel.EndToken, full.Tokens[3]}}
	if stopped, _ := ask(m, "abc"); stopped.End != backend.Stopped || !slices.Equal(stopped.Tokens, full.Tokens[:3]) {
		t.Errorf("got %+v after %v", stopped, full.Tokens)
	}
	for text, cause := range map[string]string{"": "empty", strings.Repeat("x", 13): "context"} {
		if _, err := ask(m, text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestAnEditLoadsOnlyItsOwnTensor(t *testing.T) {
	r := open(t, testmodel.Tiny().Dir(t), 2)
	p := r.uniform("q4_k")
	r.answer(backend.Prompt{Plan: p, Text: "a", MaxTokens: 1})
	before := r.device.loads.Load()
	r.answer(backend.Prompt{Plan: p.Set([]int{r.up()}, "q8_0"), Text: "a", MaxTokens: 1})
	if loads := r.device.loads.Load() - before; loads != 1 {
		t.Errorf("%d tensors were loaded", loads)
	}
}

func TestComparison(t *testing.T) {
	r := open(t, testmodel.Tiny().Dir(t), 2)
	job := backend.Prompt{Plan: r.uniform("q4_0"), Text: "hello", MaxTokens: 30, Compare: true, Exact: true}
	reports := r.do(job)
	var answers [2]backend.Answer
	for _, answer := range all[backend.Answer](reports) {
		answers[answer.Side] = answer
	}
	quantized, original, c := answers[backend.Quantized], answers[backend.Original], last[backend.Comparison](reports)
	job.Plan, job.Compare = plan.Stored(r.checkpoint), false
	if !slices.Equal(original.Tokens, r.answer(job).Tokens) || len(c.Steps) != len(quantized.Tokens) {
		t.Fatalf("got %+v and %+v", answers, c)
	}
	for i, step := range c.Steps[:min(c.Same+1, len(c.Steps))] {
		if step.Piece != step.Quantized[0].Piece || step.KL <= 0 || (i < c.Same) != (original.Tokens[i] == quantized.Tokens[i]) {
			t.Errorf("step %d, with %d the same, is %+v", i, c.Same, step)
		}
	}
	if !strings.HasPrefix(original.Text, c.SameText) || !strings.HasPrefix(quantized.Text, c.SameText) {
		t.Errorf("%q does not begin both answers", c.SameText)
	}
}

// Huge inputs that the head ignores, as in GPT-2, make its rounding in 8 bits coarse enough to turn many steps.
func TestComparisonRanksFirstWhatWasChosen(t *testing.T) {
	m := testmodel.Tiny()
	gains, head := m.Tensor("model.norm.weight").Values, m.Tensor("lm_head.weight").Values
	for i := 0; i < len(head); i += 32 {
		gains[i%len(gains)], head[i] = 128, 0
	}
	source := open(t, m.Dir(t), 2)
	quantized, _ := source.export(source.uniform("q8_0"))
	r := open(t, quantized, 2)
	reports := r.do(backend.Prompt{Plan: plan.Stored(r.checkpoint), Text: "hello", MaxTokens: 100, Compare: true})
	c := last[backend.Comparison](reports)
	for i, step := range c.Steps {
		if step.Quantized[0].Piece != step.Piece || i < c.Same && step.Original[0].Piece != step.Piece {
			t.Errorf("step %d, with %d the same, is %+v", i, c.Same, step)
		}
	}
	if len(c.Steps) < 20 {
		t.Errorf("only %d steps", len(c.Steps))
	}
}

func TestCancelStopsAPrompt(t *testing.T) {
	r := open(t, testmodel.Tiny().Dir(t), 2)
	id := r.Submit(backend.Prompt{Plan: r.uniform("q4_k"), Text: "a", MaxTokens: 2000})
	r.Cancel(id)
	if err := r.await(id); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestUnknownFamilyIsNamed(t *testing.T) {
	m := testmodel.Tiny()
	m.Config["model_type"] = "mamba"
	r := open(t, m.Dir(t), 1)
	p := plan.Stored(r.checkpoint)
	for _, job := range []backend.Job{backend.Prompt{Plan: p, Text: "a"}, backend.Eval{Plan: p}, backend.LiveKL{Plan: p}} {
		if _, err := r.try(job); err == nil || !strings.Contains(err.Error(), "mamba") {
			t.Errorf("%T gave %v", job, err)
		}
	}
}
