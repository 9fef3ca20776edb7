package tune

import (
	"context"
	"errors"
	"math"
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/simd"
	"gqtui/ioformats/target"
)

const (
	calibrationBatch = 16  // sequences that go through each layer together; schemes are priced on the first
	logitRows        = 128 // how many rows of logits exist at once
)

// A calibrator takes batches forwards and backwards through the layers, one layer in memory at a time.
//
// The loss is that of labels drawn from the model's own predictions. The square of its
// gradient is then, on average, the curvature of the KL from the model as it is.
type calibrator struct {
	*job
	*Calibration
	target *target.Target

	trip
	first   int            // the batch's first sequence
	passed  int            // how many layers the batch has come back through
	surveys map[int]survey // by layer, over all batches; only the ends have second moments
}

// Calibrate measures which inputs matter, and what each of a target's schemes would cost each tensor.
func (t *Tuner) Calibrate(ctx context.Context, corpus Corpus, target *target.Target) (*Calibration, error) {
	if corpus.Tokens() == 0 {
		return nil, errors.New("there is no text to calibrate on")
	}
	result := &Calibration{Corpus: corpus, Target: target.Name, Tensors: map[string]*Profile{}, Ends: map[arch.Role][]float32{}}
	err := t.run(ctx, Calibrating, func(j *job) {
		c := &calibrator{job: j, Calibration: result, target: target, surveys: map[int]survey{arch.NoLayer: {}}}
		c.prepare()
		c.resume()
		for ; c.first < len(corpus); c.first += calibrationBatch {
			c.runBatch(corpus[c.first:min(c.first+calibrationBatch, len(corpus))])
		}
		c.describeLayers()
		c.describeEnds()
		c.review()
		c.advance(1)
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (c *calibrator) prepare() {
	c.Narrow = c.Corpus.isNarrow()
	c.total = 1 + len(c.Corpus)*c.workPerSequence()
	for layer := range c.config.Layers {
		c.surveys[layer] = survey{}
		weights := map[arch.Role][]float32{}
		for _, t := range c.tensors(layer) {
			if len(t.Shape) == 2 && c.Effort.Refines() {
				weights[siteOf(t.Role, 0).role] = make([]float32, c.Corpus.Tokens())
			}
		}
		c.TokenWeights = append(c.TokenWeights, weights)
	}
}

func (c *calibrator) workPerSequence() int { return 4*c.config.Layers + 4 }

func (c *calibrator) runBatch(batch Corpus) {
	original := func(layer int) *part { return c.load(layer, stored) }
	ends, gradients := original(arch.NoLayer), c.flowing
	c.goForwards(&c.trip, c.embed(ends, batch), c.config.Layers-c.passed, original)
	if c.passed == 0 {
		c.transpose(ends)
		c.observe(c.surveys[arch.NoLayer], len(batch), func(w *worker, i int) { c.throughHead(w, ends, i) })
	} else {
		c.flowing = gradients
	}
	for c.passed < c.config.Layers {
		p, seen := original(c.config.Layers-1-c.passed), survey{}
		c.transpose(p)
		c.observe(seen, len(batch), func(w *worker, i int) { c.throughLayer(w, p, i) })
		c.absorb(p.layer, seen)
		c.passed++
		c.bookmark(c.save)
	}
	c.observe(c.surveys[arch.NoLayer], len(batch), func(w *worker, i int) { c.intoEmbedding(w, batch[i], flat(c.flowing[i], c.config.Hidden)) })
	c.passed = 0
}

// throughHead turns a sequence's last state into its gradient.
func (c *calibrator) throughHead(w *worker, ends *part, sequence int) {
	random, width := c.random(forLabels+uint64(c.first+sequence)), c.config.Hidden
	var inputs, weights []float32
	outputs := make([]float32, c.config.Vocab)
	for states := range slices.Chunk(c.flowing[sequence], logitRows*width) {
		check(c.stopped())
		x := w.Input(states, width)
		logits := w.steps.Head(ends.Model, x)
		gradient, m := w.like(logits)
		for i := range m.rows {
			simd.Softmax(m.row(i), w.view(logits).row(i), 1)
			simd.Flush(m.row(i), m.row(i), 1e-12)
			m.row(i)[draw(m.row(i), random)]--
		}
		w.backward(logits, gradient)
		head := w.products[0]
		weights = append(weights, make([]float32, m.rows)...)
		w.addEnergies(weights[len(weights)-m.rows:], outputs, w.view(w.gradients[head.y]))
		for i := range m.rows {
			inputs = append(inputs, w.view(head.x).row(i)...)
		}
		w.finish(w.gradients[x], states)
	}
	w.note(site{role: arch.Head}, flat(inputs, width), tempered(weights), c.Effort.Refines()).outputs[arch.Head] = outputs
	c.advance(4)
}

// addEnergies adds the squares of gradients by token and by output.
func (w *worker) addEnergies(byToken, byOutput []float32, gradients matrix) {
	w.values = simd.Resize(w.values, gradients.cols)
	for i := range gradients.rows {
		addSquares(byOutput, gradients.row(i), w.values, 1)
		byToken[i] += simd.Sum(w.values)
	}
}

// tempered turns tokens' squared gradients into their weights. Those rest on one draw
// of the labels, and taken as they are would let a few tokens decide everything.
func tempered(energies []float32) []float32 {
	mean := simd.Sum(energies)/float32(len(energies)) + 1e-30
	for i, energy := range energies {
		energies[i] = float32(math.Pow(float64(energy/mean)+0.05, float64(tokenPower)))
	}
	return energies
}

// throughLayer runs a layer again, takes a sequence's gradient back through it, and notes every site.
func (c *calibrator) throughLayer(w *worker, p *part, sequence int) {
	c.goBack(w, &c.trip, p, sequence)
	bySite := map[site][]*product{}
	for _, product := range w.products {
		at := siteOf(product.Role, product.expert)
		bySite[at] = append(bySite[at], product)
	}
	for at, products := range bySite {
		inputs, outputs := w.view(products[0].x), map[arch.Role][]float32{}
		weights := make([]float32, inputs.rows)
		for _, product := range products {
			outputs[product.Role] = make([]float32, w.view(product.y).cols)
			w.addEnergies(weights, outputs[product.Role], w.view(w.gradients[product.y]))
		}
		w.note(at, inputs, tempered(weights), c.first == 0 && c.Effort.Refines()).outputs = outputs
		if kept := c.TokenWeights[p.layer][at.role]; kept != nil {
			copy(kept[(c.first+sequence)*len(c.Corpus[0]):], weights)
		}
	}
	c.advance(3)
}

// intoEmbedding treats the gradients of a table's rows as its inputs. A token
// brings the same error wherever it occurs, so its gradients add up first.
func (c *calibrator) intoEmbedding(w *worker, tokens []int32, gradients matrix) {
	kinds := slices.Compact(slices.Sorted(slices.Values(tokens)))
	summed, outputs := newMatrix(len(kinds), gradients.cols), make([]float32, c.config.Vocab)
	for i, token := range tokens {
		kind, _ := slices.BinarySearch(kinds, token)
		simd.AddScaled(summed.row(kind), summed.row(kind), gradients.row(i), c.config.EmbeddingScale)
		outputs[token] = 1
	}
	w.note(site{role: arch.Embedding}, summed, nil, c.Effort.Refines()).outputs[arch.Embedding] = outputs
	if table := c.places[arch.Place{Role: arch.Positions, Layer: arch.NoLayer}]; table != nil {
		outputs = make([]float32, table.Rows())
		simd.Offset(outputs[:len(tokens)], outputs, 1)
		w.note(site{role: arch.Positions}, gradients, nil, c.Effort.Refines()).outputs[arch.Positions] = outputs
	}
}

// absorb keeps a batch's sums, and prices a layer's schemes while its Hessians are at hand.
func (c *calibrator) absorb(layer int, seen survey) {
	for at, m := range seen {
		if c.surveys[layer][at] == nil {
			c.surveys[layer][at] = new(moments)
		}
		c.surveys[layer][at].add(&sums{tokens: m.tokens, mass: m.mass, plain: m.plain, weighted: m.weighted})
	}
	if c.first == 0 {
		c.priceLayer(layer, seen, len(c.flowing)*len(c.Corpus[0]))
	}
}
