package tune

import (
	"context"
	"math/rand/v2"

	"gqtui/internal/arch"
	"gqtui/internal/llm"
	"gqtui/internal/simd"
	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

const (
	sampleBatch = 16 // sequences that share each reading of the weights
	// Just under 1, text stays varied and seldom falls apart.
	sampleTemperature = 0.9
)

// Sample has the model write its own calibration text, from varied openings and questions.
func (t *Tuner) Sample(ctx context.Context) (corpus Corpus, err error) {
	err = t.run(ctx, Sampling, func(j *job) {
		seeds := j.seeds()
		parts := j.loadForSampling()
		corpus = make(Corpus, j.sequences)
		length := min(j.length, j.config.Context)
		j.total = j.sequences * length
		j.each(simd.CeilDiv(j.sequences, sampleBatch), func(w *worker, i int) {
			d := j.openDraft(i*sampleBatch, seeds)
			j.write(w, parts, d, length)
			for k, writer := range d.Writers {
				corpus[i*sampleBatch+k] = writer.Tokens
			}
		})
	})
	if err != nil {
		return nil, err
	}
	return corpus, nil
}

// loadForSampling returns each layer and then the ends.
func (j *job) loadForSampling() (parts []*part) {
	source := func(t *checkpoint.Tensor) quant.Source {
		if j.samplingCopy() == 0 || t.IsQuantized() || len(t.Shape) < 2 || t.Role == arch.Positions || !quant.Q8_0.Fits(t.Cols()) {
			return t.Weights
		}
		return converted(t.Weights, quant.Q8_0)
	}
	for layer := range j.config.Layers {
		parts = append(parts, j.load(layer, source))
	}
	return append(parts, j.load(arch.NoLayer, source))
}

// write extends a draft's sequences in step, to a length.
func (j *job) write(w *worker, parts []*part, d *draft, length int) {
	s := &abreast{stream: w.stream}
	steps, ends := llm.NewSteps(s, j.config, length), parts[len(parts)-1].Model
	predict := func(position int) matrix {
		x := s.stack(len(d.Writers), func(i int) llm.Array {
			return must(steps.Embed(ends, d.Writers[i].Tokens[position:][:1], position))
		})
		for _, p := range parts[:len(parts)-1] {
			s.layer = p.layer
			x = s.Keep(steps.FeedForward(p.Model, p.layer, steps.Attend(p.Model, p.layer, x, position)))
		}
		return s.view(steps.Head(ends, x))
	}
	if 0 < d.position() && d.position() < length-1 {
		predict(0) // makes the caches
		s.end()
		if !d.restoreCache(s) {
			*d = *j.newDraft(d.first, d.seeds)
		}
	}
	for j.advance(len(d.Writers) * (d.position() + 1)); d.position() < length-1; j.advance(len(d.Writers)) {
		check(j.stopped())
		logits := predict(d.position())
		for i, writer := range d.Writers {
			writer.extend(logits.row(i), d.seeds)
		}
		s.end()
		if d.position()%draftSpan == 0 {
			d.bookmark(func() error { return d.saveWithCache(s) })
		}
	}
	d.finish()
}

// An abreast stream takes each row for the next token of a sequence of its own.
type abreast struct {
	*stream
	layer int
}

func (s *abreast) stack(rows int, row func(i int) llm.Array) (all llm.Array) {
	for i := range rows {
		one := s.view(row(i))
		if i == 0 {
			all = s.Zeros(rows, one.cols)
		}
		copy(s.view(all).row(i), one.row(0))
	}
	return all
}

func (s *abreast) Rope(x llm.Array, rope *llm.Rope, position int) llm.Array {
	return s.stack(s.view(x).rows, func(i int) llm.Array { return s.hostStream.Rope(s.Rows(x, i, i+1), rope, position) })
}

func (s *abreast) Attention(q, k, v llm.Array, attention llm.Attention, _, position int) llm.Array {
	return s.stack(s.view(q).rows, func(i int) llm.Array {
		return s.hostStream.Attention(s.Rows(q, i, i+1), s.Rows(k, i, i+1), s.Rows(v, i, i+1), attention, s.layer*sampleBatch+i, position)
	})
}

// draw picks an index by its probability.
func draw(probabilities []float32, random *rand.Rand) int32 {
	point, first := random.Float32(), 0
	for _, span := range [...]int{1024, 32, 1} {
		for ; first+span < len(probabilities); first += span {
			mass := simd.Sum(probabilities[first : first+span])
			if !simd.IsFinite(mass) {
				check(llm.ErrNonFinite)
			}
			if point < mass {
				break
			}
			point -= mass
		}
	}
	return int32(first)
}
