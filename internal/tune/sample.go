package tune

import (
	"cmp"
	"context"
	"math/rand/v2"

	"gqtui/internal/arch"
	"gqtui/internal/dense"
	"gqtui/internal/llm"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
	"gqtui/internal/store"
)

const (
	sampleBatch = 16 // sequences that share each reading of the weights
	// Just under 1, text stays varied and seldom falls apart.
	sampleTemperature = 0.9
)

// sample has the model write more calibration text, from varied openings and questions.
func (p *Pipeline) sample(ctx context.Context, entry *store.Entry, count int) (Corpus, error) {
	corpus := make(Corpus, count)
	return corpus, p.run(ctx, Sampling, entry, func(j *job) error {
		seeds, err := j.seeds()
		if err := cmp.Or(err, j.checkMemory(Sampling), j.hire(sampling)); err != nil {
			return err
		}
		parts, err := j.loadForSampling()
		if err != nil {
			return err
		}
		length := min(j.length, j.config.Context)
		j.total = count * length
		return j.eachSequence(simd.CeilDiv(count, sampleBatch), func(w *worker, i int) error {
			d := j.openDraft(i*sampleBatch, min(sampleBatch, count-i*sampleBatch), seeds)
			err := j.write(w, parts, d, length)
			for k, writer := range d.Writers {
				corpus[i*sampleBatch+k] = writer.Tokens
			}
			return err
		})
	})
}

// loadForSampling returns the ends and then each layer.
func (j *job) loadForSampling() (parts []*part, err error) {
	load := j.loadStored
	if j.needs(nil).samplingCopy() > 0 {
		load = j.loadRounded
	}
	parts = make([]*part, 1+j.config.Layers)
	for i := 0; i < len(parts) && err == nil; i++ {
		parts[i], err = load(arch.NoLayer + i)
	}
	return parts, err
}

// write extends a draft's sequences in step, to a length.
func (j *job) write(w *worker, parts []*part, d *draft, length int) error {
	s, ends, host := &nn.Batch{Stream: w.Tape, Width: sampleBatch}, parts[0], w.Host.(memory)
	for i := range d.Writers {
		s.Lanes = append(s.Lanes, nn.Lane{Index: i})
	}
	pass := nn.Pass{Stream: s, Tower: j.tower, Length: length}
	predict := func(position int) dense.Matrix {
		pass.Position, pass.Weights = position, ends.weights
		x := s.Start(&pass, func(lane nn.Lane) []int32 { return d.Writers[lane.Index].Tokens[position:][:1] })
		for layer, blocks := range j.tower.Layers {
			pass.Weights = parts[1+layer].weights
			x = s.Keep(pass.Run(blocks, x))
		}
		pass.Weights = ends.weights
		return w.View(pass.Logits(x))
	}
	if 0 < d.position() && d.position() < length-1 {
		predict(0) // makes the caches
		if err := w.end(); err != nil {
			return err
		}
		if !d.restoreCache(host) {
			*d = *j.newDraft(d.first, len(d.Writers), d.seeds)
		}
	}
	for j.advance(len(d.Writers) * (d.position() + 1)); d.position() < length-1; j.advance(len(d.Writers)) {
		logits := predict(d.position())
		for i, writer := range d.Writers {
			if err := writer.extend(logits.Row(i), d.seeds); err != nil {
				return err
			}
		}
		if err := w.end(); err != nil {
			return err
		}
		if d.position()%draftSpan == 0 {
			d.bookmark(func() error { return d.saveWithCache(host) })
		}
		if err := j.stopped(); err != nil {
			return err
		}
	}
	d.finish()
	return nil
}

// draw picks an index by its probability.
func draw(probabilities []float32, random *rand.Rand) (int32, error) {
	point, first := random.Float32(), 0
	for _, span := range [...]int{1024, 32, 1} {
		for ; first+span < len(probabilities); first += span {
			mass := simd.Sum(probabilities[first : first+span])
			if !simd.IsFinite(mass) {
				return 0, llm.ErrNonFinite
			}
			if point < mass {
				break
			}
			point -= mass
		}
	}
	return int32(first), nil
}
