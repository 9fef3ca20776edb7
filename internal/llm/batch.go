package llm

import (
	"context"
	"slices"

	"gqtui/internal/nn"
	"gqtui/internal/simd"
)

// BatchWidth is how many answers are written at once.
const BatchWidth = 8

// AnswerAll answers valid requests that have no picture, all as exactly as the first. Progress gets the tokens that are done or need not be written.
func (m *Model) AnswerAll(ctx context.Context, device nn.Device, requests []Request, progress func(tokens int)) (answers []*Generation, err error) {
	for batch := range slices.Chunk(requests, BatchWidth) {
		for _, request := range batch {
			answers = append(answers, &Generation{request: request, sampler: newSampler(request.Sampling)})
		}
		if err := m.answerBatch(ctx, device, answers[len(answers)-len(batch):], progress); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func (m *Model) answerBatch(ctx context.Context, device nn.Device, answers []*Generation, progress func(tokens int)) error {
	length := 0
	for _, g := range answers {
		length = max(length, min(len(g.request.Prompt)+g.request.MaxTokens-1, m.config.Context))
	}
	s := m.NewSession(device, answers[0].request.Exact, length)
	defer s.Close()
	lanes := &nn.Batch{Stream: s.pass.Stream, Width: len(answers)}
	s.pass.Stream = lanes
	var going []nn.Lane
	take := func(index int, logits []float32) error {
		g := answers[index]
		err := g.choose(logits, m.config.Context)
		if g.End != Unfinished {
			progress(g.request.MaxTokens - len(g.Tokens))
		} else {
			going = append(going, nn.Lane{Index: index, Ahead: len(g.request.Prompt) + len(g.Tokens) - 1})
		}
		if g.End != Stopped {
			progress(1)
		}
		return err
	}
	for i, g := range answers {
		lanes.Lanes, s.position = []nn.Lane{{Index: i}}, 0
		logits, err := s.Feed(ctx, g.request.Prompt)
		if err == nil {
			err = take(i, logits)
		}
		if err != nil {
			return err
		}
	}
	for len(going) > 0 {
		lanes.Lanes, going = going, nil
		s.pass.Position, s.pass.Skip, s.pass.Weights = 0, 0, m.ends.byPath
		x, err := s.through(ctx, lanes.Start(&s.pass.Pass, func(lane nn.Lane) []int32 { t := answers[lane.Index].Tokens; return t[len(t)-1:] }))
		if s.logits = simd.Resize(s.logits, len(lanes.Lanes)*m.config.Vocab); err == nil {
			err = s.pass.logits(m.ends, x, s.logits)
		}
		for i := 0; i < len(lanes.Lanes) && err == nil; i++ {
			err = take(lanes.Lanes[i].Index, s.logits[i*m.config.Vocab:][:m.config.Vocab])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
