package tune

import (
	"errors"
	"os"
	"slices"

	"gqtui/internal/simd"
	"gqtui/internal/store"
)

// A trip takes a batch forwards through the layers and then back, with one layer in
// memory at a time. On the way back each layer runs again, from the input that it had.
type trip struct {
	*job
	batch   Corpus
	inputs  *os.File    // by layer and sequence, as bfloats; in a deep model they outweigh all else
	flowing [][]float32 // by sequence: each layer's output, and then each gradient
}

// newTrip's file has no name, so that nothing is left of it however the process ends.
func (j *job) newTrip(batch Corpus) (*trip, error) {
	file, err := os.CreateTemp(j.entry.Name(), headwayPrefix)
	if err != nil {
		return nil, store.Unwritable(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, store.Unwritable(errors.Join(err, file.Close()))
	}
	return &trip{job: j, batch: batch, inputs: file}, nil
}

func (t *trip) close() { t.inputs.Close() }

// offset returns where a sequence's input to a layer is kept.
func (t *trip) offset(layer, sequence int) int64 {
	columns := sequence * t.tower.Layers[layer].In()
	for _, earlier := range t.tower.Layers[:layer] {
		columns += len(t.batch) * earlier.In()
	}
	longest := slices.MaxFunc(t.batch, func(a, b []int32) int { return len(a) - len(b) })
	return 2 * int64(len(longest)) * int64(columns)
}

// forwards embeds the batch, and takes it through the first few layers.
func (t *trip) forwards(ends *part, layers int, load func(layer int) (*part, error)) error {
	states := make([][]float32, len(t.batch))
	t.flowing = states
	err := t.eachSequence(len(states), func(w *worker, i int) (err error) {
		t.lay(w, i)
		states[i], err = w.finish(w.start(ends, t.batch[i]), nil)
		return err
	})
	for layer := 0; layer < layers && err == nil; layer++ {
		var p *part
		if p, err = load(layer); err != nil {
			break
		}
		blocks := t.tower.Layers[layer]
		err = t.eachSequence(len(states), func(w *worker, i int) (err error) {
			t.lay(w, i)
			w.bfloats = simd.Resize(w.bfloats, 2*len(states[i]))
			simd.NarrowBF16(w.bfloats, states[i])
			if _, err := t.inputs.WriteAt(w.bfloats, t.offset(layer, i)); err != nil {
				return store.Unwritable(err)
			}
			states[i], err = w.finish(w.run(p, blocks, w.Input(states[i], blocks.In())), states[i])
			t.advance(len(t.batch[i]))
			return err
		})
		t.release(layer)
	}
	return err
}

// back takes a sequence's gradient back through a transposed layer, and leaves the step open.
func (t *trip) back(w *worker, p *part, sequence int) error {
	blocks := t.tower.Layers[p.layer]
	gradient := w.Input(t.flowing[sequence], blocks.Out())
	x := w.Host.Zeros(len(t.batch[sequence]), blocks.In())
	m := w.View(x)
	w.bfloats = simd.Resize(w.bfloats, 2*m.Rows*m.Cols)
	if _, err := t.inputs.ReadAt(w.bfloats, t.offset(p.layer, sequence)); err != nil {
		return store.Unwritable(err)
	}
	simd.WidenBF16(m.Values[:m.Rows*m.Cols], w.bfloats)
	w.Backward(w.run(p, blocks, x), gradient)
	t.flowing[sequence] = w.copyOut(w.Gradient(x), t.flowing[sequence])
	t.advance(2 * m.Rows)
	return nil
}
