package llm

import (
	"context"
	"slices"

	"gqtui/internal/nn"
)

// A Picture is an image in a prompt.
type Picture struct {
	Tiles []nn.Sequence
	// Positions are those of the prompt that the vision tower's outputs go to, in order.
	Positions []int
	// Layout is the prompt's, without its features.
	nn.Layout
}

// See returns the layout of a prompt with a picture, which may be nil. The model remembers the last.
func (m *Model) See(ctx context.Context, device nn.Device, exact bool, p *Picture) (nn.Layout, error) {
	if p == nil {
		return nn.Layout{}, nil
	}
	if p != m.picture {
		outputs, _, err := m.sight.Project(ctx, device, exact, p.Tiles, nil)
		if err != nil {
			return nn.Layout{}, err
		}
		m.picture, m.seen = p, p.Layout
		m.seen.Features = make([][]float32, slices.Max(p.Positions)+1)
		for i, at := range p.Positions {
			m.seen.Features[at] = outputs[i]
		}
	}
	return m.seen, nil
}

// Show has the model see a picture, which may be nil, in the sequences that follow.
func (s *Session) Show(ctx context.Context, p *Picture) (err error) {
	s.pass.Layout, err = s.model.See(ctx, s.device, s.exact, p)
	return err
}

// Show has both models see a picture in the sequences that follow.
func (p *Pair) Show(ctx context.Context, picture *Picture) error {
	if err := p.reference.Show(ctx, picture); err != nil {
		return err
	}
	return p.model.Show(ctx, picture)
}

// Answer returns the tokens of a whole answer.
func (m *Model) Answer(ctx context.Context, device nn.Device, request Request) ([]int32, error) {
	if err := request.Validate(m.config); err != nil {
		return nil, err
	}
	g := m.Generate(device, request)
	defer g.Close()
	for g.End == Unfinished {
		if err := g.Step(ctx); err != nil {
			return nil, err
		}
	}
	return g.Tokens, nil
}

// ScoreAnswers compares the models' predictions of what the reference answers to so many requests.
func (p *Pair) ScoreAnswers(ctx context.Context, count int, ask func(i int) (Request, error)) (Score, error) {
	var t tally
	for i := range count {
		request, err := ask(i)
		if err != nil {
			return Score{}, err
		}
		request.Exact = p.reference.exact
		answer, err := p.reference.model.Answer(ctx, p.reference.device, request)
		if len(answer) < request.MaxTokens && len(request.Stops) > 0 && len(request.Prompt)+len(answer) < p.reference.model.config.Context {
			answer = append(answer, request.Stops[0])
		}
		if err == nil {
			err = p.Show(ctx, request.Picture)
		}
		if err == nil {
			err = p.each(ctx, slices.Concat(request.Prompt, answer), len(request.Prompt), t.add)
		}
		if err != nil {
			return Score{}, err
		}
		t.endChunk()
	}
	return t.score(), nil
}
