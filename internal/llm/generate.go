package llm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gqtui/internal/arch"
	"gqtui/internal/nn"
)

// An End is the reason that an answer stopped.
type End int

// The reasons. An answer that has not ended is Unfinished.
const (
	Unfinished End = iota
	Stopped        // the model chose a stop token
	TokenLimit
	ContextFull
)

// A Request asks a model to continue a prompt.
type Request struct {
	Prompt    []int32
	Picture   *Picture // may be nil
	Stops     []int32
	MaxTokens int
	Sampling  Sampling
	Exact     bool
	Ranked    bool // keep the likeliest candidates of each step
}

// Validate refuses a request that a model of this config cannot answer.
func (r Request) Validate(config *arch.Config) error {
	switch {
	case config.Retrieval != nil:
		return errors.New("the model is an embedder or a reranker, and writes no text")
	case len(r.Prompt) == 0:
		return errors.New("the prompt is empty")
	case len(r.Prompt) > config.Context:
		return fmt.Errorf("the prompt has %d tokens, and the model's context holds %d: shorten it", len(r.Prompt), config.Context)
	case r.MaxTokens < 1:
		return fmt.Errorf("an answer cannot be limited to %d tokens", r.MaxTokens)
	}
	return r.Sampling.Validate()
}

// A Generation is an answer being written, a token at a time.
type Generation struct {
	Tokens []int32 // without the stop token
	End    End
	// Candidates are those of each step, the stop token's too, from the very logits that it was chosen by.
	Candidates [][]Candidate

	request Request
	session *Session
	sampler *sampler

	reading, writing time.Duration
	steps            int // those after the prompt
}

// Generate starts to answer a valid request. The caller closes the result.
func (m *Model) Generate(device nn.Device, request Request) *Generation {
	prompt := len(request.Prompt)
	session := m.NewSession(device, request.Exact, prompt+min(request.MaxTokens-1, m.config.Context-prompt))
	return &Generation{request: request, session: session, sampler: newSampler(request.Sampling)}
}

// Step adds at most one token to Tokens, and sets End once the answer is whole.
func (g *Generation) Step(ctx context.Context) error {
	start, input, spent := time.Now(), g.request.Prompt, &g.reading
	if len(g.Tokens) > 0 {
		input, spent = g.Tokens[len(g.Tokens)-1:], &g.writing
		g.steps++
	} else if err := g.session.Show(ctx, g.request.Picture); err != nil {
		return err
	}
	logits, err := g.session.Feed(ctx, input)
	if err != nil {
		return err
	}
	err = g.choose(logits, g.session.model.config.Context)
	*spent += time.Since(start)
	return err
}

func (g *Generation) choose(logits []float32, context int) error {
	if g.request.Ranked {
		g.Candidates = append(g.Candidates, likeliest(logits))
	}
	token, err := g.sampler.choose(logits)
	if err != nil {
		return err
	}
	if slices.Contains(g.request.Stops, token) {
		g.End = Stopped
		return nil
	}
	switch g.Tokens = append(g.Tokens, token); {
	case len(g.Tokens) >= g.request.MaxTokens:
		g.End = TokenLimit
	case len(g.request.Prompt)+len(g.Tokens) > context:
		g.End = ContextFull
	}
	return nil
}

// Rates returns the tokens read and written in a second. The first token
// written is part of reading, so an answer of one has a writing rate of 0.
func (g *Generation) Rates() (reading, writing float64) {
	rate := func(tokens int, spent time.Duration) float64 { return float64(tokens) / max(spent, 1).Seconds() }
	return rate(len(g.request.Prompt), g.reading), rate(g.steps, g.writing)
}

// Activations names the precision of the matrix products' inputs.
func (g *Generation) Activations() string { return g.session.Activations() }

// Close frees the answer's cache. Its fields stay valid.
func (g *Generation) Close() { g.session.Close() }
