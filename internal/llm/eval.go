package llm

import (
	"context"
	_ "embed" // for the built-in text
	"fmt"
	"slices"

	"gqtui/internal/nn"
)

// EvalText is the built-in text: prose, code, dialogue and several languages.
// It is for scoring only. Calibrating on it would flatter every score.
//
//go:embed evaltext.txt
var EvalText string

// ChunkLength is how many tokens are scored with one context, as in llama-perplexity.
const ChunkLength = 512

const shortestChunk = 16

// NoBOS stands for the first token of a vocabulary that adds none.
const NoBOS = -1

// Chunks cuts a text's tokens as llama-perplexity does: into runs of the given
// length with the tail dropped, and bos in place of each one's first token. A
// text shorter than that is one chunk.
func Chunks(tokens []int32, length int, bos int32) ([][]int32, error) {
	if length = min(length, len(tokens)); length < shortestChunk {
		return nil, fmt.Errorf("the text gives %d tokens in a row, and scoring needs at least %d", length, shortestChunk)
	}
	chunks := slices.Collect(slices.Chunk(slices.Clone(tokens[:len(tokens)-len(tokens)%length]), length))
	if bos != NoBOS {
		for _, chunk := range chunks {
			chunk[0] = bos
		}
	}
	return chunks, nil
}

// A Pair runs the same tokens through a reference and a model.
type Pair struct {
	reference, model *Session // the same session if the models are the same
	copied           []float32
	// Kept, unless nil, holds the reference's last states, so that it reads each sequence once for many models.
	Kept *Kept
	read int // how many sequences
}

// Kept is by sequence, in the order of reading. It is far smaller than the logits.
type Kept struct{ states [][]float32 }

// NewPair prepares to compare two models on sequences of at most the given length.
func NewPair(device nn.Device, reference, model *Model, exact bool, length int) (*Pair, error) {
	if a, b := reference.config.Vocab, model.config.Vocab; a != b {
		return nil, fmt.Errorf("the models cannot be compared: their vocabularies have %d and %d tokens", a, b)
	}
	p := &Pair{reference: reference.NewSession(device, exact, length)}
	if p.model = p.reference; !model.sameAs(reference) {
		p.model = model.NewSession(device, exact, length)
	}
	return p, nil
}

// Activations names the precision of the matrix products' inputs.
func (p *Pair) Activations() string { return p.model.Activations() }

// Close frees both sessions.
func (p *Pair) Close() {
	p.reference.Close()
	if p.model != p.reference {
		p.model.Close()
	}
}

// each visits both models' logits for every token of a sequence from first on, which is at least 1.
func (p *Pair) each(ctx context.Context, tokens []int32, first int, visit func(reference, logits []float32, token int32) error) error {
	if err := CheckTokens(tokens, p.model.model.config.Vocab); err != nil {
		return err
	}
	inputs := tokens[:len(tokens)-1]
	references, err := p.readReference(ctx, inputs, first-1)
	rows := references
	if err == nil && p.model != p.reference {
		rows, err = p.model.Read(ctx, inputs, first-1)
	}
	if err != nil {
		return err
	}
	for _, token := range tokens[first:] {
		reference, logits, err := p.next(references, rows)
		if err != nil {
			return err
		}
		if err := visit(reference, logits, token); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (p *Pair) readReference(ctx context.Context, tokens []int32, first int) (*Logits, error) {
	if p.read++; p.Kept != nil && p.read <= len(p.Kept.states) {
		return p.reference.logitsOf(p.Kept.states[p.read-1]), nil
	}
	logits, err := p.reference.Read(ctx, tokens, first)
	if err == nil && p.Kept != nil {
		p.Kept.states = append(p.Kept.states, slices.Clone(logits.hidden))
	}
	return logits, err
}

func (p *Pair) next(references, rows *Logits) (reference, logits []float32, err error) {
	if reference, err = references.Next(); err != nil {
		return nil, nil, err
	}
	if rows == references {
		p.copied = append(p.copied[:0], reference...)
		return reference, p.copied, nil
	}
	logits, err = rows.Next()
	return reference, logits, err
}

// Score compares the models' predictions from the second half of each chunk.
func (p *Pair) Score(ctx context.Context, chunks [][]int32, progress func(done int)) (Score, error) {
	var t tally
	for i, chunk := range chunks {
		progress(i)
		if err := p.each(ctx, chunk, len(chunk)/2+1, t.add); err != nil {
			return Score{}, err
		}
		t.endChunk()
	}
	progress(len(chunks))
	return t.score(), nil
}
