package tune

import (
	"context"
	"fmt"
	"slices"

	"gqtui/internal/simd"
	"gqtui/internal/store"
)

// A calibrator goes through the model twice, one layer in memory at a time. Probing takes
// a few tokens forwards and backwards, to learn how much each matrix matters. Surveying takes
// many forwards only, to learn how its inputs go together.
type calibrator struct {
	*job
	headway
	states     [][]float32 // by sequence, what flows between two layers
	factorizer *factorizer
	savedAs    string
	narrow     bool
}

// headway is a calibrator between two layers.
type headway struct {
	*Calibration
	Sensitivities sensitivities
	// Probed counts the layers that gradients have come back through, and Surveyed the blocks that are done.
	Probed, Surveyed, Done int
	// ImageGradients are those of the vision tower's outputs, for each image that was probed.
	ImageGradients [][]float32
}

func newHeadway(corpus Corpus) headway {
	return headway{Calibration: &Calibration{Corpus: corpus, Tensors: map[string]*Profile{}, Factors: map[string]bool{}}, Sensitivities: sensitivities{}}
}

func (j *job) newCalibrator(corpus Corpus) *calibrator {
	return &calibrator{job: j, headway: newHeadway(corpus), factorizer: newFactorizer(j.team), narrow: corpus.isNarrow()}
}

func (p *Pipeline) calibrate(ctx context.Context, entry *store.Entry, m material) (result *Calibration, err error) {
	err = p.run(ctx, Calibrating, entry, func(j *job) (err error) {
		corpus, images := m.Corpus, new(album)
		if j.layouts = m.layouts; m.images != nil {
			if corpus, images, err = j.illustrate(ctx, corpus, m.images); err != nil {
				return err
			}
		}
		c := j.newCalibrator(corpus)
		j.total = c.probeCorpus().Tokens()*(3*j.config.Layers+headWork) + corpus.Tokens()*(len(j.tower.Residuals())+1) + images.work(j.config.Vision)
		if c.resume(); c.Surveyed == 0 {
			if err := c.probe(); err != nil {
				return err
			}
			c.keepImageGradients(images)
		}
		if err := c.survey(); err != nil {
			return err
		}
		c.describeIdle()
		c.review()
		c.advance(corpus.Tokens())
		if result, c.Corpus = c.Calibration, m.Corpus; m.images == nil {
			return nil
		}
		return c.calibrateVision(images)
	})
	return result, err
}

// headWork is how many passes through a layer the head counts for, there and back.
const headWork = 4

func (h *headway) statesName() string {
	return fmt.Sprintf("%s-%d-%d.states", headwayPrefix, h.Probed, h.Surveyed)
}

func (c *calibrator) save() error {
	pieces := make([][]byte, len(c.states))
	for i, state := range c.states {
		pieces[i] = simd.Bytes(state)
	}
	if err := c.entry.Write(c.statesName(), pieces...); err != nil {
		return err
	}
	c.Done = c.done
	if err := c.entry.Save(headwayPrefix, c.headway); err != nil {
		return err
	}
	if c.savedAs != "" {
		c.entry.Remove(c.savedAs)
	}
	c.savedAs = c.statesName()
	return nil
}

func (c *calibrator) resume() {
	saved := newHeadway(nil)
	if !c.entry.Load(headwayPrefix, &saved) {
		return
	}
	mapping, ok := c.entry.Map(saved.statesName())
	if !ok {
		return
	}
	defer mapping.Close()
	values, corpus := simd.Cast[float32](mapping.Data), c.Corpus
	if saved.Surveyed == 0 {
		corpus = c.probeCorpus()
	}
	width := len(values) / corpus.Tokens()
	for _, sequence := range corpus {
		c.states, values = append(c.states, slices.Clone(values[:len(sequence)*width])), values[len(sequence)*width:]
	}
	if c.headway, c.savedAs = saved, saved.statesName(); c.Surveyed > 0 {
		c.advance(c.Done)
	} else { // the way forwards is taken again, as far as it is needed
		c.advance(c.probeCorpus().Tokens() * (3*c.Probed + headWork))
	}
}
