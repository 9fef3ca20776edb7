package tune

import (
	"errors"
	"math/rand/v2"

	"gqtui/internal/llm"
)

// A Corpus is sequences of tokens, all of one length.
type Corpus [][]int32

// Tokens returns how many there are in all.
func (c Corpus) Tokens() int {
	if len(c) == 0 {
		return 0
	}
	return len(c) * len(c[0])
}

// Read picks as many passages of a text as the effort takes, from all over it.
func (t *Tuner) Read(text string) (Corpus, error) {
	if t.Checkpoint.Config == nil {
		return nil, t.Checkpoint.ConfigErr
	}
	tokenizer, err := t.Checkpoint.Tokenizer()
	if err != nil {
		return nil, err
	}
	tokens, err := tokenizer.Encode(text)
	if err != nil {
		return nil, err
	}
	bos, added := tokenizer.BOS()
	if !added {
		bos = llm.NoBOS
	}
	load := workloads[t.Effort]
	chunks, err := llm.Chunks(tokens, min(load.length, t.Checkpoint.Config.Context), bos)
	if err != nil {
		return nil, errors.New("the calibration text is only a few words long: give a few pages at least, or none, and the model writes its own")
	}
	t.random(0).Shuffle(len(chunks), func(a, b int) { chunks[a], chunks[b] = chunks[b], chunks[a] })
	return chunks[:min(len(chunks), load.sequences)], nil
}

// random returns a generator of its own for each use.
func (t *Tuner) random(use uint64) *rand.Rand { return rand.New(rand.NewPCG(t.Seed, use)) }

// The uses of random numbers, to which a sequence's index is added.
const (
	forSampling = 1 << 32
	forLabels   = 2 << 32
)
