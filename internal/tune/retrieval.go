package tune

import (
	_ "embed"
	"errors"
	"slices"
	"strings"

	"gqtui/internal/dataset"
	"gqtui/internal/llm"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
)

// An embedder reads short texts, so it also gets these, which are model-written like the rest.
//
//go:embed text/queries.txt
var builtinQueries string

// passagesOf lists the texts of a set: its records, the turns of its conversations, or its lines or sentences.
func passagesOf(set dataset.Set) []string {
	passages := llm.Passages(set.Text)
	for _, record := range set.Records {
		passages = append(passages, record.Text)
		for _, turn := range record.Turns {
			passages = append(passages, turn.Content)
		}
	}
	return slices.DeleteFunc(passages, func(text string) bool { return strings.TrimSpace(text) == "" })
}

// builtinPassages has sentences, and some whole paragraphs.
func builtinPassages() (sets [][]string) {
	for _, text := range []string{builtinProse, builtinMixed} {
		text = strings.ReplaceAll(text, "\n⁂\n", "\n\n")
		sets = append(sets, llm.Passages(text))
	}
	paragraphs := slices.DeleteFunc(strings.Split(builtinProse, "\n"), func(line string) bool { return len(line) < 200 })
	return append(sets, paragraphs, llm.Passages(builtinQueries))
}

// trials is passages for an embedder or a reranker: texts from all over the sets, packed into sequences.
func (p *Pipeline) trials(reader llm.Reader, given []dataset.Set) (Corpus, []nn.Layout, error) {
	var sets [][]string
	for _, set := range given {
		sets = append(sets, passagesOf(set))
	}
	if sets == nil {
		sets = builtinPassages()
	}
	var runs [][]string
	for _, passages := range sets {
		runs = slices.AppendSeq(runs, slices.Chunk(passages, llm.RankedTogether))
	}
	shuffle(p.random(forSets), runs)
	var texts []llm.Text
	for tokens := 0; len(runs) > 0 && tokens < p.sequences*p.length; runs = runs[1:] {
		own, err := reader.Trials(runs[0])
		if err != nil {
			return nil, nil, err
		}
		for _, text := range own {
			texts, tokens = append(texts, text), tokens+len(text.Tokens)
		}
	}
	if texts == nil {
		return nil, nil, errors.New("the calibration text is empty: give a few hundred passages, or none, for the built-in text")
	}
	shuffle(p.random(forChats), texts)
	corpus, layouts := apart(llm.Pack(reader.Config, texts, p.length))
	return corpus, layouts, nil
}

func apart(sequences []nn.Sequence) (corpus Corpus, layouts []nn.Layout) {
	for _, s := range sequences {
		corpus, layouts = append(corpus, s.Tokens), append(layouts, s.Layout)
	}
	return corpus, layouts
}

// throughProjector turns a sequence's last state into its gradient, given a way to find that of the tower's outputs.
func (c *calibrator) throughProjector(w *worker, ends *part, sequence int, seen sensitivities) error {
	x := w.Input(c.states[sequence], c.tower.Hidden)
	pooled := w.pool(ends, x)
	outputs := w.pass.Project(pooled)
	gradient, m := w.Like(outputs)
	if c.config.Sight != nil {
		copy(m.Values, c.ImageGradients[sequence])
	} else {
		c.drawDamage(m.Values, w.copyOut(outputs, nil), sequence)
	}
	w.Backward(outputs, gradient)
	w.noteProducts(seen, false)
	spread := w.copyOut(w.Gradient(pooled), nil)
	if err := w.end(); err != nil {
		return err
	}
	x = w.Input(c.states[sequence], c.tower.Hidden)
	w.Backward(w.pass.Normalized(x), w.pass.Unpool(spread, w.pass.Count))
	_, err := w.finish(w.Gradient(x), c.states[sequence])
	c.advance(headWork * w.pass.Count)
	return err
}

// drawDamage gives gradients whose squares are, on average, the curvature of the damage. They are
// scaled up, since sensitivities are taken for each token and the damage is for each text.
func (c *calibrator) drawDamage(gradients, outputs []float32, sequence int) {
	texts, width, random := 0, c.tower.Outputs(), c.random(forLabels+uint64(sequence))
	for _, layout := range c.layouts[:len(c.probeCorpus())] {
		texts += len(layout.Pooled)
	}
	scale := sqrt(float32(c.probeCorpus().Tokens()) / float32(texts))
	sign := func() float32 { return scale * float32(2*random.IntN(2)-1) }
	for first := 0; first < len(outputs); first += width {
		g, y := gradients[first:][:width], outputs[first:][:width]
		if c.config.Retrieval.Ranks() {
			simd.Scale(g, c.config.Retrieval.ScoreWeights(), sqrt(2)*sign())
			continue
		}
		for i := range g {
			g[i] = sign()
		}
		simd.AddScaled(g, g, y, -ratio(simd.Dot(g, y), simd.Dot(y, y))) // a change of length costs nothing
		simd.Scale(g, g, ratio(1, sqrt(simd.Dot(y, y))))
	}
}
