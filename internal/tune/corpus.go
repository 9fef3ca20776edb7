package tune

import (
	"errors"
	"math/rand/v2"
	"slices"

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

// isNarrow reports whether the corpus has too few different tokens to stand for any other text.
func (c Corpus) isNarrow() bool {
	const fewest = 16
	return len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(c...))))) < fewest
}

// Read picks as many passages of a text as the effort takes, from all over it.
func (t *Tuner) Read(text string) (Corpus, error) {
	if err := t.Checkpoint.Runnable(); err != nil {
		return nil, err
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
	switch {
	case len(tokens) == 0:
		return nil, errors.New("the calibration text is empty: give a few pages at least, or none, and the model writes its own")
	case err != nil: // too short for a chunk, which Calibrate will remark on
		return Corpus{tokens[:min(len(tokens), t.Checkpoint.Config.Context)]}, nil //nolint:nilerr // as above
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
