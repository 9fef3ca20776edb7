package backend

import (
	"cmp"
	"context"
	"fmt"

	"gqtui/internal/checks"
	"gqtui/internal/llm"
	"gqtui/internal/plan"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats/checkpoint"
)

// CheckTokens is the length at which a check's answer is cut, unless a Check says otherwise.
const CheckTokens = 48

// Checking is the stage in which checks are answered.
const Checking Stage = "Checking"

// Check has a plan, or else another checkpoint, and the original answer some checks greedily. It reports Progress and Checked.
type Check struct {
	Plan      plan.Plan
	Against   *checkpoint.Checkpoint
	Checks    []checks.Check
	MaxTokens int
}

// Checked has a result for each check.
type Checked struct{ Results []CheckResult }

func (Checked) isReport() {}

// A CheckResult has both sides' answers.
type CheckResult struct {
	Name                string
	Quantized, Original CheckAnswer
	// Shared is the text before the token at which they part.
	Shared string
}

// A CheckAnswer is one side's.
type CheckAnswer struct {
	Text    string
	Failure string // empty if it passes
	Repeats bool
	Stops   bool
}

// IsBroken reports whether only the original passes.
func (r CheckResult) IsBroken() bool { return r.Quantized.Failure != "" && r.Original.Failure == "" }

// Outcome is a word or two.
func (r CheckResult) Outcome() string {
	switch {
	case r.IsBroken():
		return "broken"
	case r.Quantized.Failure != "":
		return "both fail"
	}
	return "passes"
}

// Remarks are why the answer fails, and what else is amiss with it.
func (r CheckResult) Remarks() (remarks []string) {
	if r.Quantized.Failure != "" {
		remarks = append(remarks, r.Quantized.Failure)
	}
	if r.Quantized.Repeats {
		remarks = append(remarks, "repeats itself")
	}
	if !r.Quantized.Stops && r.Original.Stops {
		remarks = append(remarks, "does not stop in time")
	}
	return remarks
}

func (job Check) run(ctx context.Context, w *Worker, report func(Report)) error {
	defer w.turns.enter(foreground)()
	vocabulary, err := w.checkpoint.Tokenizer()
	if err = cmp.Or(w.checkpoint.Runnable(), err); err != nil {
		return err
	}
	requests, err := job.requests(w.checkpoint, vocabulary)
	if err != nil {
		return err
	}
	key, longest := fmt.Sprint(requests), 0
	for _, request := range requests {
		longest = max(longest, len(request.Prompt))
	}
	var answers [2][]*llm.Generation
	if known, ok := w.originalAnswers.Load(key); ok {
		answers[Original] = known.([]*llm.Generation)
	}
	tokens := requests[0].MaxTokens
	s := sides{plan: job.Plan, against: job.Against, compare: answers[Original] == nil}
	s.sessions = int64(min(len(requests), llm.BatchWidth)) * w.sessionBytes(longest, min(longest+tokens, w.checkpoint.Config.Context), false)
	err = w.withSides(ctx, s, report, func(models []*llm.Model) (err error) {
		progress := newMeter(Checking, 0, int64(len(models)*len(requests)*tokens), report)
		for side := 0; side < len(models) && err == nil; side++ {
			answers[side], err = models[side].AnswerAll(ctx, w.device, requests, func(done int) { progress.add(int64(done)) })
		}
		return err
	})
	if err != nil {
		return err
	}
	w.originalAnswers.Store(key, answers[Original])
	var checked Checked
	for i, check := range job.Checks {
		checked.Results = append(checked.Results, judge(check, answers[Quantized][i], answers[Original][i], vocabulary))
	}
	report(checked)
	return nil
}

// requests switch thinking off where the template can, since it would use up a short answer.
func (job Check) requests(c *checkpoint.Checkpoint, vocabulary *tokenizer.Tokenizer) (requests []llm.Request, err error) {
	asked := Prompt{MaxTokens: cmp.Or(job.MaxTokens, CheckTokens)}
	for _, mode := range []tokenizer.Thinking{"low", "off"} {
		if vocabulary.HasTemplate() && vocabulary.CheckThinking(mode) == nil {
			asked.Thinking = mode
		}
	}
	for _, check := range job.Checks {
		if asked.Text, asked.System = check.Prompt, check.System; !vocabulary.HasTemplate() && check.System != "" {
			asked.Text, asked.System = check.System+"\n\n"+check.Prompt, ""
		}
		request, err := asked.request(c, vocabulary)
		if err == nil {
			err = request.Validate(c.Config)
		}
		if err != nil {
			return nil, fmt.Errorf("check %d: %w", len(requests)+1, err)
		}
		requests = append(requests, request)
	}
	return requests, nil
}

func judge(check checks.Check, quantized, original *llm.Generation, vocabulary *tokenizer.Tokenizer) CheckResult {
	answer := func(g *llm.Generation) CheckAnswer {
		text := vocabulary.Decode(g.Tokens)
		return CheckAnswer{text, check.Failure(text, vocabulary.Decode(original.Tokens)), checks.Repeats(g.Tokens), g.End == Stopped}
	}
	r := CheckResult{Name: check.Name, Quantized: answer(quantized), Original: answer(original)}
	decoder := vocabulary.NewDecoder()
	for i := 0; i < min(len(quantized.Tokens), len(original.Tokens)) && quantized.Tokens[i] == original.Tokens[i]; i++ {
		r.Shared += decoder.Add(original.Tokens[i])
	}
	return r
}
