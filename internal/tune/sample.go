package tune

import (
	"context"
	"math/rand/v2"
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/llm"
	"gqtui/internal/simd"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats"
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
			first := i * sampleBatch
			writers := make([]*writer, min(sampleBatch, j.sequences-first))
			for k := range writers {
				writers[k] = &writer{seeds: seeds, random: t.random(forSampling + uint64(first+k))}
				writers[k].pending = slices.Clone(seeds.starts[(first+k)%len(seeds.starts)])
				writers[k].take()
			}
			j.write(w, parts, writers, length)
			for k, writer := range writers {
				corpus[first+k] = writer.tokens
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
	source := func(t *ioformats.Tensor) quant.Source {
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

// write extends every writer's sequence in step.
func (j *job) write(w *worker, parts []*part, writers []*writer, length int) {
	s := &abreast{stream: w.stream}
	steps, ends := llm.NewSteps(s, j.config, length), parts[len(parts)-1].Model
	for position := range length - 1 {
		check(j.stopped())
		x := s.stack(len(writers), func(i int) llm.Array { return must(steps.Embed(ends, writers[i].tokens[position:], position)) })
		for _, p := range parts[:len(parts)-1] {
			s.layer = p.layer
			x = s.Keep(steps.FeedForward(p.Model, p.layer, steps.Attend(p.Model, p.layer, x, position)))
		}
		logits := s.view(steps.Head(ends, x))
		for i, writer := range writers {
			writer.extend(logits.row(i))
		}
		s.end()
		j.advance(len(writers))
	}
	j.advance(len(writers))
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

// A writer makes one sequence. Where the model stops, it goes on from another seed.
type writer struct {
	*seeds
	random          *rand.Rand
	tokens, pending []int32
}

func (w *writer) extend(logits []float32) {
	if len(w.pending) == 0 {
		simd.Softmax(logits, logits, 1/sampleTemperature)
		token := draw(logits, w.random)
		if w.pending = []int32{token}; slices.Contains(w.stops, token) {
			w.pending = append(w.pending, w.starts[w.random.IntN(len(w.starts))]...)
		}
	}
	w.take()
}

func (w *writer) take() { w.tokens, w.pending = append(w.tokens, w.pending[0]), w.pending[1:] }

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

// seeds are the tokens that a sequence may start from, and those that end one.
type seeds struct {
	starts [][]int32
	stops  []int32
}

func (j *job) seeds() *seeds {
	t := must(j.Checkpoint.Tokenizer())
	s := &seeds{stops: t.Stops()}
	for i, opening := range openings {
		start := must(t.Encode(opening))
		if t.HasTemplate() && i%3 == 2 {
			// A template that refuses a lone question leaves the opening in its place.
			if chat, err := t.Chat([]tokenizer.Message{{Role: "user", Content: questions[i/3]}}); err == nil {
				start = chat
			}
		}
		if len(start) == 0 {
			start = []int32{int32(i % j.config.Vocab)}
		}
		s.starts = append(s.starts, start)
	}
	return s
}
