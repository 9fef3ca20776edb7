package tune

import (
	"context"
	"errors"
	"math"
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/llm"
	"gqtui/internal/simd"
	"gqtui/ioformats"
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
	target          *ioformats.Target
	narrow, refines bool

	first   int         // the batch's first sequence
	inputs  [][][]byte  // by layer and sequence, as bfloats
	flowing [][]float32 // by sequence: the last layer's output, and then each gradient
	ends    survey
	bySite  []map[site]*sums // by layer, over all batches
}

// Calibrate measures which inputs matter, and what each of a target's schemes would cost each tensor.
func (t *Tuner) Calibrate(ctx context.Context, corpus Corpus, target *ioformats.Target) (*Calibration, error) {
	if corpus.Tokens() == 0 {
		return nil, errors.New("there is no text to calibrate on")
	}
	result := &Calibration{Corpus: corpus, Target: target.Name, Tensors: map[string]*Profile{}, Ends: map[arch.Role][]float32{}}
	err := t.run(ctx, Calibrating, func(j *job) {
		c := &calibrator{job: j, Calibration: result, target: target, ends: survey{}}
		c.prepare()
		for c.first = 0; c.first < len(corpus); c.first += calibrationBatch {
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
	c.narrow = c.Corpus.isNarrow()
	c.refines = c.Effort.Refines() && !c.narrow
	c.total = 1 + len(c.Corpus)*(4*c.config.Layers+4)
	c.inputs = make([][][]byte, c.config.Layers)
	for layer := range c.inputs {
		c.inputs[layer], c.bySite = make([][]byte, calibrationBatch), append(c.bySite, map[site]*sums{})
		weights := map[arch.Role][]float32{}
		for _, t := range c.tensors(layer) {
			if len(t.Shape) == 2 && c.refines {
				weights[siteOf(t.Role, 0).role] = make([]float32, c.Corpus.Tokens())
			}
		}
		c.TokenWeights = append(c.TokenWeights, weights)
	}
}

func (c *calibrator) runBatch(batch Corpus) {
	ends := c.load(arch.NoLayer, stored)
	c.flowing = c.embed(ends, batch)
	for layer := range c.config.Layers {
		p := c.load(layer, stored)
		c.each(len(batch), func(w *worker, i int) {
			c.inputs[layer][i] = simd.Resize(c.inputs[layer][i], 2*len(c.flowing[i]))
			simd.NarrowBF16(c.inputs[layer][i], c.flowing[i])
			w.finish(w.layer(p, w.Input(c.flowing[i], c.config.Hidden)), c.flowing[i])
			c.advance(1)
		})
	}
	c.transpose(ends)
	c.observe(c.ends, len(batch), func(w *worker, i int) { c.throughHead(w, ends, i) })
	for layer := c.config.Layers - 1; layer >= 0; layer-- {
		p, seen := c.load(layer, stored), survey{}
		c.transpose(p)
		c.observe(seen, len(batch), func(w *worker, i int) { c.throughLayer(w, p, i) })
		c.absorb(layer, seen)
	}
	c.observe(c.ends, len(batch), func(w *worker, i int) { c.intoEmbedding(w, batch[i], flat(c.flowing[i], c.config.Hidden)) })
}

// embed returns each sequence's input to the first layer.
func (j *job) embed(ends *part, corpus Corpus) [][]float32 {
	states := make([][]float32, len(corpus))
	j.each(len(corpus), func(w *worker, i int) {
		states[i] = make([]float32, len(corpus[i])*j.config.Hidden)
		w.finish(must(w.steps.Embed(ends.Model, corpus[i], 0)), states[i])
	})
	return states
}

func (w *worker) layer(p *part, x llm.Array) llm.Array {
	return w.steps.FeedForward(p.Model, p.layer, w.steps.Attend(p.Model, p.layer, x, 0))
}

// finish copies out a step's result, and ends it.
func (w *worker) finish(x llm.Array, dst []float32) {
	flat(dst, w.view(x).cols).copyFrom(w.view(x))
	w.end()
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
	w.note(site{role: arch.Head}, flat(inputs, width), tempered(weights), c.refines).outputs[arch.Head] = outputs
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
	gradient := w.Input(c.flowing[sequence], c.config.Hidden)
	x, m := w.like(gradient)
	simd.WidenBF16(m.Values[:m.rows*m.cols], c.inputs[p.layer][sequence])
	w.backward(w.layer(p, x), gradient)
	flat(c.flowing[sequence], m.cols).copyFrom(w.view(w.gradients[x]))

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
		w.note(at, inputs, tempered(weights), c.first == 0 && c.refines).outputs = outputs
		if kept := c.TokenWeights[p.layer][at.role]; kept != nil {
			copy(kept[(c.first+sequence)*m.rows:], weights)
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
	w.note(site{role: arch.Embedding}, summed, nil, c.refines).outputs[arch.Embedding] = outputs
	if table := c.places[arch.Place{Role: arch.Positions, Layer: arch.NoLayer}]; table != nil {
		outputs = make([]float32, table.Rows())
		simd.Offset(outputs[:len(tokens)], outputs, 1)
		w.note(site{role: arch.Positions}, gradients, nil, c.refines).outputs[arch.Positions] = outputs
	}
}

// absorb keeps a batch's sums, and prices a layer's schemes while its Hessians are at hand.
func (c *calibrator) absorb(layer int, seen survey) {
	for at, m := range seen {
		if c.bySite[layer][at] == nil {
			c.bySite[layer][at] = new(sums)
		}
		c.bySite[layer][at].add(&sums{tokens: m.tokens, mass: m.mass, plain: m.plain, weighted: m.weighted})
	}
	if c.first == 0 {
		c.priceLayer(layer, seen, len(c.flowing)*len(c.Corpus[0]))
	}
}

func (c *calibrator) profile(t *ioformats.Tensor) *Profile {
	if c.Tensors[t.Name] == nil {
		c.Tensors[t.Name] = &Profile{Counts: make([]int, experts(t)), Importance: make([]float32, experts(t)*t.Cols()), KL: map[string]float64{}}
	}
	return c.Tensors[t.Name]
}

// matrices returns a layer's tensors that are not vectors.
func (j *job) matrices(layer int) []*ioformats.Tensor {
	return slices.DeleteFunc(j.tensors(layer), func(t *ioformats.Tensor) bool { return len(t.Shape) < 2 })
}

// importance believes a narrow corpus only about the columns that stand far out.
func (c *calibrator) importance(energy []float32) []float32 {
	if c.narrow {
		energy = slices.Clone(energy)
		simd.Offset(energy, energy, 4*simd.Sum(energy)/float32(len(energy)))
	}
	return Soften(energy)
}

func (c *calibrator) describeLayers() {
	for layer, bySite := range c.bySite {
		for _, t := range c.matrices(layer) {
			p := c.profile(t)
			p.Energy = make([]float32, len(p.Importance))
			for expert := range p.Counts {
				if s := bySite[siteOf(t.Role, expert)]; s != nil {
					p.Counts[expert] = s.tokens
					copy(p.Energy[expert*t.Cols():], scaled(s.plain, 1/float32(s.tokens)))
					copy(p.Importance[expert*t.Cols():], c.importance(s.weighted))
				}
			}
		}
	}
}

func (c *calibrator) describeEnds() {
	head := c.ends[site{role: arch.Head}]
	exposureAs := func(t *ioformats.Tensor, role arch.Role) exposure {
		m := c.ends[site{role: role}]
		return exposure{tensor: t, hessian: m.hessian(), rows: scaled(m.outputs[role], 1/float32(head.tokens))}
	}
	for _, t := range c.matrices(arch.NoLayer) {
		e, p := exposureAs(t, t.Role), c.profile(t)
		p.Counts[0], p.Importance = head.tokens, c.importance(e.energy)
		var stretching float64
		switch {
		case t.Role == arch.Head:
			e.rounding = c.roundingCosts(e, &head.sums)
		case t.Role == arch.Embedding && c.config.TiedHead:
			asHead := exposureAs(t, arch.Head)
			p.Importance = c.importance(added(scaled(e.energy, simd.Sum(e.rows)), scaled(asHead.energy, simd.Sum(asHead.rows))))
			asHead, stretching = c.stretch(asHead, e, &head.sums)
			e.rounding = c.roundingCosts(asHead, &head.sums)
			e.merge(asHead)
		}
		if c.multiplies(t) {
			p.Energy = scaled(head.plain, 1/float32(head.tokens))
		}
		p.Scales, p.Centers = e.scales, e.centers
		for name, kl := range c.price(e) {
			p.KL[name] = kl + stretching
		}
		for i := range e.hessian.rows {
			c.Ends[t.Role] = append(c.Ends[t.Role], e.row(i)...)
		}
	}
}
