package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/llm"
	"gqtui/internal/tokenizer"
	"gqtui/internal/vision"
	"gqtui/ioformats/checkpoint"
)

func (job Prompt) run(ctx context.Context, w *Worker, report func(Report)) error {
	defer w.turns.enter(foreground)()
	if err := w.checkpoint.Runnable(); err != nil {
		return err
	}
	vocabulary, err := w.checkpoint.Tokenizer()
	if err != nil {
		return err
	}
	request, err := job.request(w.checkpoint, vocabulary)
	if err != nil {
		return err
	}
	if err := request.Validate(w.checkpoint.Config); err != nil {
		return err
	}
	read := len(request.Prompt)
	sessions := w.sessionBytes(read, read+min(request.MaxTokens, w.checkpoint.Config.Context-read), job.Exact)
	if job.Compare {
		sessions *= 2
	}
	return w.withSides(ctx, sides{job.Plan, job.Against, job.Compare, job.Image != "", sessions}, report, func(models []*llm.Model) error {
		speakers, err := w.answer(ctx, models, request, vocabulary, report)
		if err != nil || !job.Compare {
			return err
		}
		return w.compare(ctx, models, speakers, request, vocabulary, report)
	})
}

func (job Prompt) request(c *checkpoint.Checkpoint, vocabulary *tokenizer.Tokenizer) (request llm.Request, err error) {
	request = llm.Request{
		Stops: vocabulary.Stops(), MaxTokens: cmp.Or(job.MaxTokens, DefaultMaxTokens), Sampling: job.Sampling, Exact: job.Exact, Ranked: job.Compare,
	}
	messages := append(slices.Clip(job.Earlier), tokenizer.Message{Role: "user", Content: job.Text})
	if job.System != "" {
		messages = append([]tokenizer.Message{{Role: "system", Content: job.System}}, messages...)
	}
	switch {
	case len(messages) > 1 && (job.Raw || !vocabulary.HasTemplate()):
		return request, errors.New("a system message and earlier turns need a chat template; put all the text in the prompt")
	case job.Image != "":
		var view *vision.View
		if view, err = vision.Look(c, job.Image, false); err != nil {
			return request, err
		}
		request.Prompt, request.Picture, err = view.Ask(messages, job.Thinking, job.Raw)
	case job.Raw || !vocabulary.HasTemplate() && job.Thinking == tokenizer.DefaultThinking:
		request.Prompt, err = vocabulary.Encode(job.Text)
	default:
		request.Prompt, err = vocabulary.ChatWithThinking(messages, job.Thinking)
	}
	if err != nil {
		return request, fmt.Errorf("reading the prompt: %w", err)
	}
	return request, nil
}

// A speaker turns one side's tokens into reports.
type speaker struct {
	*llm.Generation
	side    Side
	decoder *tokenizer.Decoder
	text    strings.Builder
}

// answer lets the models, one for each side, write a token in turn.
func (w *Worker) answer(ctx context.Context, models []*llm.Model, request llm.Request, vocabulary *tokenizer.Tokenizer, report func(Report)) ([]*speaker, error) {
	speakers := make([]*speaker, len(models))
	for side, model := range models {
		speakers[side] = &speaker{Generation: model.Generate(w.device, request), side: Side(side), decoder: vocabulary.NewDecoder()}
		defer speakers[side].Close()
	}
	for turn, unfinished := 0, len(speakers); unfinished > 0; turn++ {
		s := speakers[turn%len(speakers)]
		if s.End != llm.Unfinished {
			continue
		}
		if err := s.step(ctx, report); err != nil {
			return nil, err
		}
		if s.End != llm.Unfinished {
			unfinished--
			report(s.answer(request.Prompt))
		}
	}
	return speakers, nil
}

func (s *speaker) step(ctx context.Context, report func(Report)) error {
	if err := s.Step(ctx); err != nil {
		return err
	}
	text := ""
	if s.End != Stopped {
		text = s.decoder.Add(s.Tokens[len(s.Tokens)-1])
	}
	if s.End != llm.Unfinished {
		text += s.decoder.Flush()
	}
	if text != "" {
		s.text.WriteString(text)
		report(Token{s.side, text})
	}
	return nil
}

func (s *speaker) answer(prompt []int32) Answer {
	reading, writing := s.Rates()
	return Answer{
		Side: s.side, Text: s.text.String(), PromptTokens: prompt, Tokens: append([]int32{}, s.Tokens...),
		PromptRate: reading, Rate: writing, Activations: s.Activations(), End: s.End,
	}
}
