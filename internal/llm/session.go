package llm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gqtui/internal/nn"
	"gqtui/internal/simd"
)

const (
	tokenBatch = 512 // how many tokens of a prompt go through the layers together
	logitBatch = 64  // how many rows of logits exist at once
)

// ErrNonFinite says that a model computed NaN or infinite logits.
var ErrNonFinite = errors.New("the model's outputs are not finite: `gqtui stats` names any tensor that holds NaN or Inf")

// A Session runs one sequence at a time through a model. After an error it can only be closed.
type Session struct {
	pass           *pass
	model          *Model
	device         nn.Device
	exact          bool
	position       int
	hidden, logits []float32
}

// NewSession starts a session for sequences of at most the given length. An
// exact one computes in float32 throughout.
func (m *Model) NewSession(device nn.Device, exact bool, length int) *Session {
	return &Session{pass: newPass(device, m.config, exact, length), model: m, device: device, exact: exact}
}

// Activations names the precision of the matrix products' inputs.
func (s *Session) Activations() string { return s.pass.Activations() }

// Close frees the session's cache.
func (s *Session) Close() { s.pass.Close() }

// Feed appends at least one token to the sequence, and returns the logits of
// the token that follows. They are valid until the next call.
func (s *Session) Feed(ctx context.Context, tokens []int32) ([]float32, error) {
	s.hidden, s.logits = simd.Resize(s.hidden, s.model.config.Hidden), simd.Resize(s.logits, s.model.config.Vocab)
	for {
		batch := s.batch(tokens, s.position)
		x, err := s.run(ctx, batch, s.position, len(batch)-1, false)
		if err != nil {
			return nil, err
		}
		s.position += len(batch)
		if tokens = tokens[len(batch):]; len(tokens) == 0 {
			return s.logits, s.pass.logits(s.model.ends, x, s.logits)
		}
		if err := s.pass.Eval(x, s.hidden); err != nil {
			return nil, err
		}
	}
}

// Read runs a sequence by itself, forgetting any earlier one, and returns the
// logits that follow each token from the first given on.
func (s *Session) Read(ctx context.Context, tokens []int32, first int) (*Logits, error) {
	width := s.model.config.Hidden
	s.position, s.hidden = 0, simd.Resize(s.hidden, (len(tokens)-first)*width)
	var batch []int32
	for start := 0; start < len(tokens); start += len(batch) {
		batch = s.batch(tokens[start:], start)
		// A batch that ends before the first row still yields one, which a later batch overwrites.
		skip := min(max(first-start, 0), len(batch)-1)
		x, err := s.run(ctx, batch, start, skip, len(batch) == len(tokens))
		if err != nil {
			return nil, err
		}
		if err := s.pass.Eval(x, s.hidden[max(start+skip-first, 0)*width:][:(len(batch)-skip)*width]); err != nil {
			return nil, err
		}
	}
	return s.logitsOf(s.hidden), nil
}

func (s *Session) logitsOf(hidden []float32) *Logits {
	s.logits = simd.Resize(s.logits, logitBatch*s.model.config.Vocab)
	return &Logits{pass: s.pass, ends: s.model.ends, hidden: hidden, buffer: s.logits}
}

// batch returns the first of some tokens from a position on. It does not part those that see each other.
func (s *Session) batch(tokens []int32, position int) []int32 {
	count := min(len(tokens), tokenBatch)
	if last := position + count - 1; last < len(s.pass.Spans) {
		count = min(s.pass.Spans[last].To-position, len(tokens))
	}
	return tokens[:count]
}

// run takes tokens through every layer, and returns the rows after those skipped. Whole says that they are all of a sequence.
func (s *Session) run(ctx context.Context, tokens []int32, position, skip int, whole bool) (nn.Array, error) {
	if err := CheckTokens(tokens, s.model.config.Vocab); err != nil {
		return 0, err
	}
	// A layer that borrows keys needs the lender's state for the rows that are skipped.
	s.pass.Position, s.pass.Skip, s.pass.Alone = position, skip, whole && !s.pass.Tower.Carries()
	return s.through(ctx, s.pass.embed(s.model, tokens))
}

func (s *Session) through(ctx context.Context, x nn.Array) (nn.Array, error) {
	for layer := range s.model.layers {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		x = s.pass.Keep(s.pass.layer(s.model, layer, x))
	}
	return x, nil
}

// CheckTokens refuses a token that the embedding has no row for.
func CheckTokens(tokens []int32, vocab int) error {
	if highest := slices.Max(tokens); int(highest) >= vocab {
		return fmt.Errorf("the text has token %d, but the embedding has only %d rows: the tokenizer does not match the weights", highest, vocab)
	}
	return nil
}

// logits ends a step with the head. A NaN anywhere before it reaches every logit of its row.
func (p *pass) logits(ends *layerWeights, x nn.Array, dst []float32) error {
	p.Weights = ends.byPath
	if err := p.Eval(p.Logits(x), dst); err != nil {
		return err
	}
	for row := 0; row < len(dst); row += p.config.Vocab {
		if !simd.IsFinite(float64(dst[row])) {
			return ErrNonFinite
		}
	}
	return nil
}

// Logits computes rows of logits from the last layer's output, a batch at a
// time. It is valid until its session is used again.
type Logits struct {
	pass   *pass
	ends   *layerWeights
	hidden []float32 // the rows not yet computed
	buffer []float32
	ready  []float32 // the rows computed and not yet taken
}

// Next returns the next row, which the caller may change. It must not be called past the last.
func (l *Logits) Next() ([]float32, error) {
	width, vocab := l.pass.config.Hidden, l.pass.config.Vocab
	if len(l.ready) == 0 {
		rows := min(len(l.hidden)/width, logitBatch)
		l.ready = l.buffer[:rows*vocab]
		if err := l.pass.logits(l.ends, l.pass.Input(l.hidden[:rows*width], width), l.ready); err != nil {
			return nil, err
		}
		l.hidden = l.hidden[rows*width:]
	}
	row := l.ready[:vocab]
	l.ready = l.ready[vocab:]
	return row, nil
}
