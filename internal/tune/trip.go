package tune

import (
	"gqtui/internal/llm"
	"gqtui/internal/simd"
)

// A trip takes a batch forwards through the layers and then back, with one layer in
// memory at a time. On the way back each layer runs again, from the input that it had.
type trip struct {
	inputs  [][][]byte  // by layer and sequence, as bfloats
	flowing [][]float32 // by sequence: each layer's output, and then each gradient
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

// goForwards starts a trip, through the first few layers.
func (j *job) goForwards(t *trip, states [][]float32, layers int, load func(layer int) *part) {
	t.flowing = states
	for layer := range layers {
		if layer == len(t.inputs) {
			t.inputs = append(t.inputs, make([][]byte, calibrationBatch))
		}
		p, inputs := load(layer), t.inputs[layer]
		j.each(len(states), func(w *worker, i int) {
			inputs[i] = simd.Resize(inputs[i], 2*len(states[i]))
			simd.NarrowBF16(inputs[i], states[i])
			w.finish(w.layer(p, w.Input(states[i], j.config.Hidden)), states[i])
			j.advance(1)
		})
	}
}

// goBack takes a sequence's gradient back through a transposed layer, and leaves the step open.
func (j *job) goBack(w *worker, t *trip, p *part, sequence int) {
	gradient := w.Input(t.flowing[sequence], j.config.Hidden)
	x, m := w.like(gradient)
	simd.WidenBF16(m.Values[:m.rows*m.cols], t.inputs[p.layer][sequence])
	w.backward(w.layer(p, x), gradient)
	flat(t.flowing[sequence], m.cols).copyFrom(w.view(w.gradients[x]))
}

func (w *worker) layer(p *part, x llm.Array) llm.Array {
	return w.steps.FeedForward(p.Model, p.layer, w.steps.Attend(p.Model, p.layer, x, 0))
}

// finish copies out a step's result, and ends it.
func (w *worker) finish(x llm.Array, dst []float32) {
	flat(dst, w.view(x).cols).copyFrom(w.view(x))
	w.end()
}
