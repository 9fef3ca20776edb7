package tune

import (
	"cmp"
	"context"
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/dense"
	"gqtui/internal/llm"
	"gqtui/internal/simd"
	"gqtui/internal/tape"
	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

const (
	polishBatch = 4 // sequences for each step
	mostHeldOut = 8 // sequences that no step sees, and that judge the result

	leastPolished = 4 * polishBatch // sequences
)

// A polisher lowers a refined model's KL by gradient descent, on a factor for each row
// of a matrix and for each output of a norm. It runs the model as that would be stored.
type polisher struct {
	refiner
	rough                    *Refinement
	descent                  descent
	trip                     *trip
	teacherEnds, studentEnds *part
}

// polish takes every part that was refined, tunes its scales, and with Rescale its norms, on the whole
// model's KL from the original, and saves it anew. No code changes. If text that was held back
// finds the result no better, the parts are saved as they were.
func (p *Pipeline) polish(ctx context.Context, calibration *Calibration, rough *Refinement, s *shelf) error {
	return p.run(ctx, Polishing, s.entry, func(j *job) (err error) {
		if err := cmp.Or(j.checkCorpus(calibration.Corpus), j.hire(polishing)); err != nil {
			return err
		}
		p := &polisher{refiner: refiner{job: j, Calibration: calibration, schemes: s.schemes}, rough: rough}
		if p.trip, err = j.newTrip(nil); err != nil {
			return err
		}
		defer p.trip.close()
		corpus := p.Corpus[:min(len(p.Corpus), j.polished)]
		heldOut := min(len(corpus)/leastPolished*polishBatch, mostHeldOut)
		if err := p.tune(corpus[heldOut:], corpus[:heldOut]); err != nil {
			return err
		}
		if s.notices = nil; p.descent.Factors == nil {
			s.notices = []string{"tuning the scales did not lower the KL on text that was held back, so they stay as they were"}
		}
		for layer := arch.NoLayer; layer < j.config.Layers; layer++ {
			tensors, err := p.measured(layer)
			if err != nil {
				return err
			}
			if err := s.save(layer, tensors); err != nil {
				return err
			}
		}
		for part := j.config.Layers; part < len(rough.parts)-1 && err == nil; part++ { // a vision tower's
			err = s.save(part, rough.parts[part])
		}
		return err
	})
}

func (p *polisher) tune(lessons, heldOut Corpus) error {
	j, batches := p.job, slices.Collect(slices.Chunk(lessons, polishBatch))
	forwards, backwards := 2*j.config.Layers+headWork, 2*j.config.Layers
	j.total = lessons.Tokens()*(forwards+backwards) + 2*heldOut.Tokens()*forwards
	if err := p.loadEnds(); err != nil {
		return err
	}
	if j.entry.Load(headwayPrefix, &p.descent) {
		j.advance(lessons[:min(p.descent.Steps*polishBatch, len(lessons))].Tokens() * (forwards + backwards))
	}
	for _, batch := range batches[p.descent.Steps:] {
		kl, err := p.compare(batch, true)
		for layer := j.config.Layers - 1; layer >= 0 && err == nil; layer-- {
			err = p.throughLayer(layer)
		}
		if err != nil {
			return err
		}
		p.descent.step(kl, batch.Tokens(), len(batches))
		j.bookmark(func() error { return j.entry.Save(headwayPrefix, p.descent) })
	}
	after, err := p.score(heldOut)
	if err != nil {
		return err
	}
	tuned := p.descent
	p.descent = descent{}
	before, err := p.score(heldOut)
	if after < before {
		p.descent = tuned
	}
	return err
}

func (p *polisher) score(corpus Corpus) (total float32, err error) {
	for batch := range slices.Chunk(corpus, polishBatch) {
		kl, err := p.compare(batch, false)
		if total += kl; err != nil {
			return 0, err
		}
	}
	return total, nil
}

// loadEnds gives the student its embeddings and head as floats, whose inputs no runtime's rounding disturbs.
func (p *polisher) loadEnds() error {
	sources, err := p.sources(arch.NoLayer)
	if err != nil {
		return err
	}
	if p.teacherEnds, err = p.loadStored(arch.NoLayer); err != nil {
		return err
	}
	p.studentEnds, err = p.loadAs(arch.NoLayer, sources, func(t *checkpoint.Tensor) *quant.Scheme {
		if multiplies(t) {
			return quant.BF16
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.transpose(p.studentEnds)
}

// updateEnds gives the student the present gains of the norms outside the layers.
func (p *polisher) updateEnds() error {
	sources, err := p.sources(arch.NoLayer)
	for _, t := range p.tensors(arch.NoLayer) {
		if err == nil && isGain(t) {
			w := p.studentEnds.weights[t.Entry.Path].(*tape.Weight)
			w.Vector = decoded(sources(t))
			w.Matrices[0], err = p.options.Device.Load(sources(t))
		}
	}
	return err
}

func (p *polisher) student(layer int) (*part, error) {
	sources, err := p.sources(layer)
	if err != nil {
		return nil, err
	}
	return p.load(layer, sources)
}

// compare returns a batch's mean KL. If it is to learn, it leaves the gradients of the last layer's output flowing.
func (p *polisher) compare(batch Corpus, learn bool) (float32, error) {
	p.trip.batch = batch
	if err := cmp.Or(p.updateEnds(), p.trip.forwards(p.teacherEnds, p.config.Layers, p.loadStored)); err != nil {
		return 0, err
	}
	wanted := p.trip.flowing
	if err := p.trip.forwards(p.studentEnds, p.config.Layers, p.student); err != nil {
		return 0, err
	}
	kls, width := make([]float32, len(batch)), p.config.Hidden
	err := p.gather(func(w *worker, i int, seen slopes) error {
		for first := 0; first < len(wanted[i]); first += logitRows * width {
			end := min(first+logitRows*width, len(wanted[i]))
			teacher := w.View(w.logits(p.teacherEnds, w.Input(wanted[i][first:end], width)))
			x := w.Input(p.trip.flowing[i][first:end], width)
			logits := w.logits(p.studentEnds, x)
			gradient, m := w.Like(logits)
			kls[i] += klGradient(m, teacher, w.View(logits))
			if learn {
				w.Backward(logits, gradient)
				p.noteSlopes(w, seen)
				x = w.Gradient(x)
			}
			if _, err := w.finish(x, p.trip.flowing[i][first:end]); err != nil {
				return err
			}
			p.advance(headWork * m.Rows)
		}
		return nil
	})
	kl := simd.Sum(kls) / float32(batch.Tokens())
	if err == nil && !simd.IsFinite(kl) {
		err = llm.ErrNonFinite
	}
	return kl, err
}

// klGradient returns the sum of the rows' KLs, and sets its gradient by the student's logits. It uses up the teacher's.
func klGradient(gradient, teacher, student dense.Matrix) (kl float32) {
	for i := range gradient.Rows {
		got, wanted := gradient.Row(i), teacher.Row(i)
		simd.LogSoftmax(got, student.Row(i))
		simd.LogSoftmax(wanted, wanted)
		kl += simd.KL(wanted, got)
		simd.Exp(got, got)
		simd.Exp(wanted, wanted)
		simd.AddScaled(got, got, wanted, -1)
		simd.Flush(got, got, 1e-12)
	}
	return kl
}

func (p *polisher) throughLayer(layer int) error {
	student, err := p.student(layer)
	if err != nil {
		return err
	}
	if err := p.transpose(student); err != nil {
		return err
	}
	return p.gather(func(w *worker, i int, seen slopes) error {
		if err := p.trip.back(w, student, i); err != nil {
			return err
		}
		p.noteSlopes(w, seen)
		return w.end()
	})
}

// gather has each sequence of the batch note its slopes, and adds them up in order.
func (p *polisher) gather(do func(w *worker, sequence int, seen slopes) error) error {
	seen := make([]slopes, len(p.trip.batch))
	err := p.eachSequence(len(seen), func(w *worker, i int) error {
		seen[i] = slopes{}
		return do(w, i, seen[i])
	})
	for _, s := range seen {
		p.descent.add(s)
	}
	return err
}

// noteSlopes notes those of every factor in a step that has been taken backwards.
func (p *polisher) noteSlopes(w *worker, seen slopes) {
	for _, product := range slices.Concat(w.Products, w.Norms) {
		t := p.tensor(product.Param)
		if !p.tunes(t) {
			continue
		}
		outputs := t.Rows()
		if isGain(t) {
			outputs = t.Cols()
		}
		count := outputs / experts(t)
		s := seen.of(t.Index, outputs)
		y, g := w.View(product.Y), w.View(w.Gradient(product.Y))
		w.values = simd.Resize(w.values, count)
		for i := range y.Rows {
			for col := 0; col < y.Cols; col += count {
				simd.Mul(w.values, y.Row(i)[col:], g.Row(i)[col:])
				s.note(product.Expert*count, w.values)
			}
		}
	}
}

// tunes leaves out the embeddings and the head, most of whose rows the text hardly reaches.
func (p *polisher) tunes(t *checkpoint.Tensor) bool {
	return isGain(t) && p.options.Rescale || t.Layer != arch.NoLayer && p.encodes(t) && p.schemes[t.Index].CanScaleRows()
}
