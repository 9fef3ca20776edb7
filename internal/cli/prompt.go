package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gqtui/backend"
	"gqtui/internal/picture"
	"gqtui/internal/plan"
	"gqtui/ioformats"
	"gqtui/views"
)

type answerReport struct {
	Text         string  `json:"text"`
	PromptTokens []int32 `json:"prompt_tokens"`
	Tokens       []int32 `json:"tokens"`
	PromptRate   float64 `json:"prompt_tokens_per_s"`
	Rate         float64 `json:"tokens_per_s"`
	Activations  string  `json:"activations"`
	End          string  `json:"end"`
	*comparisonReport
}

var ends = map[backend.End]string{backend.Stopped: "stop", backend.TokenLimit: "max_tokens", backend.ContextFull: "context"}

func newAnswerReport(answer backend.Answer) answerReport {
	return answerReport{
		Text: answer.Text, PromptTokens: answer.PromptTokens, Tokens: append([]int32{}, answer.Tokens...),
		PromptRate: answer.PromptRate, Rate: answer.Rate, Activations: answer.Activations, End: ends[answer.End],
	}
}

func (a *app) prompt() *cobra.Command {
	command := &cobra.Command{
		Use:   "prompt MODEL [PLAN] TEXT",
		Short: "Answer a prompt, with the model as stored or as planned",
		Long:  "Answer a prompt. With no PLAN the model runs as it is stored. An embedder or a\nreranker takes TEXT as a query, and ranks the passages by it. A TEXT of - is\nstandard input.\n\n" + planHelp,
		Example: `  gqtui prompt model.gguf 'What is the capital of France?'
  gqtui prompt ./model --scheme q4_0 --compare --raw 'Once upon a time'
  gqtui prompt ./vision-model --preset q4_k_m --compare --image cat.jpg 'What is this?'
  gqtui prompt ./embedder --scheme q4_0 --compare --passages notes.txt 'how to reset it'`,
		Args: arguments("MODEL", "TEXT"),
	}
	flags, own := addPlanFlags(command), command.Flags()
	var job backend.Prompt
	var passages []string
	var passagesFile, against string
	own.StringVar(&job.System, "system", "", "begin with this system `message`")
	own.StringVar(&against, "against", "", "have this quantized `model` answer beside the original, in place of a plan")
	own.StringVar(&job.Image, "image", "", "show the model this PNG or JPEG `file` before the text")
	own.StringArrayVar(&passages, "passage", nil, "a `text` for an embedder or a reranker to rank; may repeat")
	own.StringVar(&passagesFile, "passages", "", "rank the lines of this `file`")
	own.BoolVar(&job.Raw, "raw", false, "continue the text, with no chat template")
	own.Var(&job.Thinking, "thinking", "set the chat template's thinking to `MODE`: on or off, or for gpt-oss low, medium or high")
	own.IntVar(&job.MaxTokens, "max-tokens", backend.DefaultMaxTokens, "stop after `N` tokens")
	own.BoolVar(&job.Compare, "compare", false, "show the original's answer too, where they part, and the tokens of highest KL")
	own.BoolVar(&job.Exact, "exact", false, "compute in float32, without 8-bit activations")
	own.Float32Var(&job.Sampling.Temperature, "temperature", 0, "sample at temperature `T`; 0 is greedy")
	own.Float32Var(&job.Sampling.TopP, "top-p", 1, "sample among the likeliest tokens that add up to `P`")
	own.Uint64Var(&job.Sampling.Seed, "seed", 0, "sample from seed `N`")
	command.RunE = func(command *cobra.Command, args []string) error {
		if job.Text = args[1]; job.Text == "-" {
			text, err := interruptible(command.Context(), func() (plan.File, error) { return plan.ReadTextFrom("standard input", command.InOrStdin()) })
			if err != nil {
				return err
			}
			job.Text = strings.TrimSuffix(text.Content(), "\n")
		}
		if against != "" && flags.given() {
			return errAgainstAndPlan
		}
		if err := checkPrompt(job); err != nil {
			return err
		}
		if passagesFile != "" {
			text, err := interruptible(command.Context(), func() (plan.File, error) { return plan.ReadText(passagesFile) })
			if err != nil {
				return err
			}
			passages = append(passages, slices.DeleteFunc(strings.Split(text.Content(), "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })...)
		}
		return a.withSession(command.Context(), args[0], flags, "", func(s *session) error { return s.ask(command.Context(), job, against, passages) })
	}
	return command
}

func (s *session) ask(ctx context.Context, job backend.Prompt, against string, passages []string) error {
	if err := s.checkModel(job, passages); err != nil {
		return err
	}
	if err := s.calibrate(ctx, backend.Export{}); err != nil {
		return err
	}
	job.Plan = s.plan.Refined()
	if against != "" {
		other, err := s.open(ctx, against, ioformats.Options{})
		if err != nil {
			return err
		}
		defer other.Close()
		job.Against, job.Compare = other, true
	} else if job.Compare && !s.flags.given() {
		s.log.note("With no PLAN, both sides are the model as it is stored.")
	}
	if s.checkpoint.Retrieval() != nil {
		return s.rank(ctx, backend.Rank{Plan: job.Plan, Against: job.Against, Query: job.Text, Passages: passages, Exact: job.Exact, Compare: job.Compare})
	}
	return s.answer(ctx, job)
}

func checkPrompt(job backend.Prompt) error {
	switch temperature, topP := float64(job.Sampling.Temperature), job.Sampling.TopP; {
	case job.Raw && job.Thinking != "":
		return usage("--thinking is a switch of the chat template, so it does not go with --raw")
	case job.Raw && job.System != "":
		return usage("--system goes into the chat template, so it does not go with --raw")
	case job.MaxTokens < 1:
		return usage("--max-tokens takes 1 or more, not %d", job.MaxTokens)
	case !(temperature >= 0) || math.IsInf(temperature, 0):
		return usage("--temperature takes 0 or more, not %v", job.Sampling.Temperature)
	case !(topP > 0 && topP <= 1):
		return usage("--top-p takes more than 0 and at most 1, not %v", topP)
	case job.Image != "":
		_, err := picture.Open(job.Image)
		return err
	}
	return nil
}

// checkModel comes before a calibration, which may take long.
func (s *session) checkModel(job backend.Prompt, passages []string) error {
	switch c := s.checkpoint; {
	case job.Image != "" && c.SightErr() != nil:
		return c.SightErr()
	case c.Retrieval() != nil:
		return nil
	case passages != nil && c.Runnable() == nil:
		return usage("passages are for an embedder or a reranker, and %s writes text", c.Name)
	}
	if t, err := s.checkpoint.Tokenizer(); err == nil && !job.Raw { // the job reports a tokenizer's error
		if err := t.CheckThinking(job.Thinking); err != nil {
			return err
		}
		if !t.HasTemplate() {
			s.log.note("The model has no chat template, so it continues the text.")
		}
	}
	return nil
}

func (s *session) answer(ctx context.Context, job backend.Prompt) error {
	var comparison backend.Comparison
	answers := map[backend.Side]backend.Answer{}
	streams, lineIsOpen := !s.json && !job.Compare, false
	out := bufio.NewWriter(s.stdout) // it holds on to its first error
	err := s.run(ctx, job, func(report backend.Report) {
		switch report := report.(type) {
		case backend.Token:
			if streams {
				s.log.clear()
				fmt.Fprint(out, views.SafeText(report.Text))
				out.Flush()
				lineIsOpen = true
			}
		case backend.Answer:
			answers[report.Side] = report
		case backend.Comparison:
			comparison = report
		}
	})
	if lineIsOpen {
		fmt.Fprintln(out)
	}
	if err = cmp.Or(err, out.Flush()); err != nil {
		return err
	}
	r := newAnswerReport(answers[backend.Quantized])
	if job.Compare {
		r.comparisonReport = newComparisonReport(answers[backend.Original], comparison)
	}
	if !streams {
		return s.print(r, func(p *page) { s.writeComparison(p, r, comparison.SameText) })
	}
	s.log.note("%s", r.summary())
	return nil
}

func (r answerReport) summary() string {
	text := fmt.Sprintf("Read %s at %.0f a second and wrote %d at %.0f, with %s activations",
		counted(len(r.PromptTokens), "token"), r.PromptRate, len(r.Tokens), r.Rate, r.Activations)
	switch r.End {
	case ends[backend.TokenLimit]:
		return text + "; stopped by --max-tokens."
	case ends[backend.ContextFull]:
		return text + "; the context is full."
	}
	return text + "."
}
