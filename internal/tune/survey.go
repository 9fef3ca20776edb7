package tune

import (
	"gqtui/internal/arch"
	"gqtui/internal/llm"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
)

// survey takes the corpus through the model a block at a time, and describes each site as soon as it has been seen.
func (c *calibrator) survey() error {
	if err := c.hire(surveying); err != nil {
		return err
	}
	if c.Surveyed == 0 {
		if err := c.surveyEmbedding(); err != nil {
			return err
		}
	}
	passed := 0
	for layer, blocks := range c.tower.Layers {
		if passed += len(blocks); passed > c.Surveyed {
			if err := c.surveyBlocks(layer, blocks[len(blocks)-(passed-c.Surveyed):]); err != nil {
				return err
			}
		}
	}
	return c.surveyHead()
}

func (c *calibrator) surveyEmbedding() error {
	ends, err := c.loadStored(arch.NoLayer)
	if err != nil {
		return err
	}
	c.states = make([][]float32, len(c.Corpus))
	seen, err := c.observe(func(w *worker, i int, _ survey) nn.Array { return w.start(ends, c.Corpus[i]) })
	c.release(arch.NoLayer)
	for _, t := range c.matrices(arch.NoLayer) {
		if err == nil && !c.isLast(t) {
			err = c.describeEnd(t, seen[site{path: t.Entry.Path}])
		}
	}
	return err
}

func (c *calibrator) surveyBlocks(layer int, blocks nn.Layer) error {
	p, err := c.loadRounded(layer)
	if err != nil {
		return err
	}
	for _, block := range blocks {
		seen, err := c.observe(func(w *worker, i int, _ survey) nn.Array {
			defer c.advance(len(c.Corpus[i]))
			return w.run(p, nn.Layer{block}, w.Input(c.states[i], block.In))
		})
		if err != nil {
			return err
		}
		for _, s := range block.Sites() {
			if err := c.describeSite(s, seen); err != nil {
				return err
			}
		}
		c.Surveyed++
		c.bookmark(c.save)
	}
	c.release(layer)
	return nil
}

func (c *calibrator) surveyHead() error {
	ends, err := c.loadStored(arch.NoLayer)
	if err != nil {
		return err
	}
	seen, err := c.observe(func(w *worker, i int, seen survey) nn.Array {
		x := w.Input(c.states[i], c.config.Hidden)
		if head := c.tower.Head; head != nil { // its product would cost much, and show nothing
			seen[site{path: head.Weight.Path}] = w.momentsOf(w.View(w.through(ends, x).HeadInput(x)), true, c.refines())
		} else {
			w.pass.Project(w.pool(ends, x))
		}
		return x
	})
	for _, t := range c.matrices(arch.NoLayer) {
		if err == nil && c.isLast(t) {
			err = c.describeEnd(t, seen[site{path: t.Entry.Path}])
		}
	}
	return err
}

// observe takes each sequence's state a step on, and adds up the moments of the step's products in order.
func (c *calibrator) observe(step func(w *worker, sequence int, seen survey) nn.Array) (survey, error) {
	all, wave := survey{}, 4*c.streams
	for first := 0; first < len(c.Corpus); first += wave {
		seen := make([]survey, min(wave, len(c.Corpus)-first))
		err := c.eachSequence(len(seen), func(w *worker, i int) (err error) {
			seen[i] = survey{}
			c.lay(w, first+i)
			output := step(w, first+i, seen[i])
			for _, product := range w.Products {
				if at := c.siteOf(product.Path, product.Expert); seen[i][at] == nil {
					seen[i][at] = w.momentsOf(w.View(product.X), startsAtFirst(product), c.refines())
				}
			}
			c.states[first+i], err = w.finish(output, c.states[first+i])
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, one := range seen {
			for at, m := range one {
				if !simd.IsFinite(simd.Sum(m.plain)) {
					return nil, llm.ErrNonFinite
				} else if all[at] == nil {
					all[at] = new(moments)
				}
				all[at].add(m, 2*pricedRows(c.byPath[at.path]))
			}
		}
	}
	return all, nil
}
