package tune

import (
	"math"
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/dense"
	"gqtui/internal/llm"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
	"gqtui/internal/tape"
)

// Probing's loss is that of labels drawn from the model's own predictions. The square of its
// gradient is then, on average, the curvature of the KL from the model as it is.

const logitRows = 128 // how many rows of logits exist at once

// A sensitivity says how much errors in a tensor matter, summed over the tokens that were probed.
type sensitivity struct {
	// The squared input times the squared gradient of the output: at attention sinks, and at the other tokens.
	AtSinks, Elsewhere float32
	// Steady is what the mean input adds to that. It brings each token the same error, and attention sums those of its values.
	Steady float32
	// Rows is how that is shared among the outputs. A stack of experts has none.
	Rows []float32
	// RowGain is the share of the cost that is left once rows make up for each other, or 0 if they do not.
	RowGain float32

	// Of a table: how many sequences looked up each row, and the squared gradient of each column.
	Lookups, Columns []float32

	gradients [][]dense.Packed // by sequence
}

// sensitivities are by path.
type sensitivities map[string]*sensitivity

func (s sensitivities) of(path string) *sensitivity {
	if s[path] == nil {
		s[path] = new(sensitivity)
	}
	return s[path]
}

func (s *sensitivity) add(other *sensitivity) {
	s.AtSinks, s.Elsewhere, s.gradients = s.AtSinks+other.AtSinks, s.Elsewhere+other.Elsewhere, append(s.gradients, other.gradients...)
	s.Steady += other.Steady
	s.Rows, s.Lookups, s.Columns = added(s.Rows, other.Rows), added(s.Lookups, other.Lookups), added(s.Columns, other.Columns)
}

func (c *calibrator) probeCorpus() (probed Corpus) {
	for _, sequence := range c.Corpus[:min(c.probes, len(c.Corpus))] {
		probed = append(probed, sequence[:min(c.probeLength, len(sequence))])
	}
	return probed
}

func (c *calibrator) probe() error {
	if err := c.hire(probing); err != nil {
		return err
	}
	corpus := c.probeCorpus()
	t, err := c.newTrip(corpus)
	if err != nil {
		return err
	}
	defer t.close()
	ends, err := c.loadRounded(arch.NoLayer)
	if err != nil {
		return err
	}
	if err := t.forwards(ends, c.config.Layers-c.Probed, c.loadRounded); err != nil {
		return err
	}
	if c.Probed > 0 {
		t.flowing = c.states
	}
	c.states = t.flowing
	if err := c.transpose(ends); err != nil {
		return err
	}
	if c.Probed == 0 {
		through := c.throughHead
		if c.tower.Projector != nil {
			through = c.throughProjector
		}
		if err := c.gather(func(w *worker, i int, seen sensitivities) error { return through(w, ends, i, seen) }); err != nil {
			return err
		}
	}
	ends.dropTransposes(c.tower.LastMatrices())
	for c.Probed < c.config.Layers {
		if err := c.throughLayer(t, c.config.Layers-1-c.Probed); err != nil {
			return err
		}
		c.Probed++
		c.bookmark(c.save)
	}
	if c.tower.Embedding.Patches != nil { // it holds nothing that is quantized
		return nil
	}
	return c.gather(func(w *worker, i int, seen sensitivities) error {
		w.Backward(w.start(ends, corpus[i]), w.Input(c.states[i], c.tower.Layers[0].In()))
		w.noteProducts(seen, false)
		w.noteLookups(seen)
		return w.end()
	})
}

// gather has each sequence note its sensitivities, and adds them up in order.
func (c *calibrator) gather(note func(w *worker, sequence int, seen sensitivities) error) error {
	seen := make([]sensitivities, len(c.states))
	err := c.eachSequence(len(seen), func(w *worker, i int) error {
		seen[i] = sensitivities{}
		c.lay(w, i)
		return note(w, i, seen[i])
	})
	for _, one := range seen {
		for path, s := range one {
			if c.Sensitivities.of(path).add(s); err == nil && !simd.IsFinite(s.Elsewhere+s.AtSinks) {
				err = llm.ErrNonFinite
			}
		}
	}
	return err
}

// throughHead turns a sequence's last state into its gradient.
func (c *calibrator) throughHead(w *worker, ends *part, sequence int, seen sensitivities) error {
	random, width, position := c.random(forLabels+uint64(sequence)), c.config.Hidden, 0
	for states := range slices.Chunk(c.states[sequence], logitRows*width) {
		x := w.Input(states, width)
		logits := w.logits(ends, x)
		gradient, m := w.Like(logits)
		for i := range m.Rows {
			simd.Softmax(m.Row(i), w.View(logits).Row(i), 1)
			simd.Flush(m.Row(i), m.Row(i), 1e-12)
			label, err := draw(m.Row(i), random)
			if err != nil {
				return err
			}
			if m.Row(i)[label]--; isPictured(w.pass.Layout, position) {
				clear(m.Row(i))
			}
			position++
		}
		w.Backward(logits, gradient)
		w.noteProduct(seen, w.Products[0], false)
		if _, err := w.finish(w.Gradient(x), states); err != nil {
			return err
		}
		c.advance(headWork * m.Rows)
	}
	return nil
}

func (c *calibrator) throughLayer(t *trip, layer int) error {
	p, err := c.loadRounded(layer)
	if err != nil {
		return err
	}
	if err := c.transpose(p); err != nil {
		return err
	}
	err = c.gather(func(w *worker, i int, seen sensitivities) error {
		if err := t.back(w, p, i); err != nil {
			return err
		}
		w.noteProducts(seen, c.refines())
		return w.end()
	})
	for _, tensor := range c.matrices(layer) {
		if err == nil {
			err = c.coupleRows(tensor)
		}
	}
	return err
}

// noteProducts notes those of a step that has been taken backwards.
func (w *worker) noteProducts(seen sensitivities, keepGradients bool) {
	for _, product := range w.Products {
		if weights := w.noteProduct(seen, product, startsAtFirst(product)); keepGradients && product.IDs == nil && product.Rows() >= rowBlock {
			seen[product.Path].gradients = [][]dense.Packed{w.pack(w.View(w.Gradient(product.Y)), weights)}
		}
	}
}

// noteProduct returns weights that even out the tokens' gradients. Those rest on one draw
// of the labels, and taken as they are would let a few tokens decide everything.
func (w *worker) noteProduct(seen sensitivities, product *tape.Use, startsAtFirst bool) []float32 {
	s, gradients := seen.of(product.Path), w.View(w.Gradient(product.Y))
	inputs, weights := tokenWeights(w.View(product.X), startsAtFirst)
	outputs := rowEnergies(gradients)
	mean := simd.Sum(outputs) / float32(len(outputs))
	if s.Rows == nil && product.IDs == nil {
		s.Rows = make([]float32, gradients.Cols)
	}
	w.values = simd.Resize(w.values, gradients.Cols)
	steady, byText := steadyCosts(w.View(product.X), gradients, weights, outputs, w.textsOf(product))
	s.Steady, s.Elsewhere = s.Steady+steady, s.Elsewhere+byText
	for i, output := range outputs {
		if weights[i] == 0 {
			s.AtSinks += inputs[i] * output
			continue
		}
		s.Elsewhere += inputs[i] * output
		weights[i] = float32(math.Pow(float64(ratio(output, mean))+0.05, -0.3))
		if s.Rows != nil {
			addSquares(s.Rows, gradients.Row(i), w.values, weights[i])
		}
	}
	return weights
}

// textsOf returns the runs of a product's rows that are averaged into one output, or nil.
func (w *worker) textsOf(product *tape.Use) []nn.Span {
	if product.IDs != nil || w.View(product.X).Rows != len(w.pass.Types) {
		return nil
	}
	return w.pass.Pooled
}

// steadyCosts returns the cost of the mean input's error beyond what it would be if the tokens' gradients were
// independent. Where texts are pooled, all of a text's tokens have much the same gradient, so each text's own mean costs more too.
func steadyCosts(x, gradients dense.Matrix, weights, energies []float32, texts []nn.Span) (steady, byText float32) {
	together := func(span nn.Span) (mean []float32, excess float32) {
		mean, sum, apart := make([]float32, x.Cols), make([]float32, gradients.Cols), float32(0)
		for i := span.From; i < span.To; i++ {
			if weights[i] > 0 {
				simd.AddScaled(mean, mean, x.Row(i), 1/float32(span.To-span.From))
				simd.Add(sum, sum, gradients.Row(i))
				apart += energies[i]
			}
		}
		return mean, simd.Dot(sum, sum) - apart
	}
	mean, excess := together(nn.Span{To: x.Rows})
	for _, text := range texts {
		own, excess := together(text)
		simd.AddScaled(own, own, mean, -1)
		byText += max(excess, 0) * simd.Dot(own, own)
	}
	return excess * simd.Dot(mean, mean), byText
}

// noteLookups notes the tables. A row brings the same error wherever it is looked up, so its gradients add up first.
func (w *worker) noteLookups(seen sensitivities) {
	for _, lookup := range w.Lookups {
		kinds, gradients := slices.Compact(slices.Sorted(slices.Values(lookup.IDs))), w.View(w.Gradient(lookup.Y))
		s, summed := seen.of(lookup.Path), dense.New(len(kinds), gradients.Cols)
		s.Lookups, s.Columns = make([]float32, lookup.Rows()), make([]float32, gradients.Cols)
		for i, id := range lookup.IDs {
			kind, _ := slices.BinarySearch(kinds, id)
			simd.Add(summed.Row(kind), summed.Row(kind), gradients.Row(i))
			s.Lookups[id] = 1
		}
		for i := range summed.Rows {
			addSquares(s.Columns, summed.Row(i), summed.Row(i), 1)
		}
	}
}
