package tune

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"gqtui/internal/dataset"
	"gqtui/internal/llm"
	"gqtui/internal/nn"
)

// A Corpus is sequences of tokens.
type Corpus [][]int32

// Tokens returns how many there are in all.
func (c Corpus) Tokens() (count int) {
	for _, sequence := range c {
		count += len(sequence)
	}
	return count
}

// A material is all that is calibrated on.
type material struct {
	Corpus
	layouts []nn.Layout // by sequence, or nil for plain text
	images  []string
	notices []string
}

// isNarrow reports whether the corpus has too few different tokens to stand for any other text.
func (c Corpus) isNarrow() bool {
	const fewest = 16
	return len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(c...))))) < fewest
}

// passages picks as many as the effort takes, from the texts or else the built-in one.
// Each set gives an equal share, or all that it has, from all over it.
func (p *Pipeline) passages() (m material, err error) {
	c := p.options.Checkpoint
	if err := c.Runnable(); err != nil {
		return m, err
	}
	d := &drawing{length: min(p.length, c.Config.Context), count: p.sequences}
	if d.tokenizer, err = c.Tokenizer(); err != nil {
		return m, err
	}
	sets, err := p.options.Texts.Sets()
	for _, set := range sets {
		if m.images = append(m.images, set.Images...); set.Images != nil && !p.sees() {
			err = fmt.Errorf("%s is a folder, which stands for its images, and %w", set.Path, c.SightErr())
		}
	}
	switch sets = slices.DeleteFunc(sets, func(set dataset.Set) bool { return set.Images != nil }); {
	case err != nil:
	case c.Config.Retrieval != nil:
		m.Corpus, m.layouts, err = p.trials(llm.Reader{Config: c.Config, Tokenizer: d.tokenizer, Longest: p.length}, sets)
		return m, err
	case len(sets) == 0:
		err = p.drawBuiltin(d)
	}
	if err != nil {
		return m, err
	}
	for i, set := range sets {
		if err := d.add(set, p.random(uint64(i))); err != nil {
			return m, fmt.Errorf("%s: %w", set.Path, err)
		}
	}
	m.Corpus, err = d.deal(p.random(forSets))
	m.notices = d.notices
	return m, err
}

// random returns a generator of its own for each use.
func (p *Pipeline) random(use uint64) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(p.options.Seed), use))
}

// The uses of random numbers, to which a sequence's index is added.
const (
	forSampling = 1 << 32
	forLabels   = 2 << 32
	forChats    = 3 << 32
	forSets     = 1 << 48
)
