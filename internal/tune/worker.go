package tune

import (
	"gqtui/internal/dense"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
	"gqtui/internal/tape"
	"gqtui/quant"
)

// A worker is one thread's scratch memory, and its stream if it has one.
type worker struct {
	*tape.Tape
	pass        nn.Pass
	encoder     *quant.Encoder
	compensator *quant.Compensator

	values, targets []float32
	bfloats         []byte
	rows, columns   dense.Matrix
}

func newWorker(tries int) *worker {
	return &worker{encoder: quant.NewEncoder(quant.Native), compensator: quant.NewCompensator(tries)}
}

func (w *worker) openStream(cpu nn.Device, tower *nn.Tower, length int) {
	w.Tape = tape.New(cpu.NewStream(false).(tape.Host))
	w.pass = nn.Pass{Stream: w.Tape, Tower: tower, Length: length, Alone: true}
}

// through readies the pass for a part, and for as many tokens as x has rows.
func (w *worker) through(p *part, x nn.Array) *nn.Pass {
	w.pass.Weights, w.pass.Count = p.weights, w.View(x).Rows
	return &w.pass
}

func (w *worker) start(ends *part, tokens []int32) nn.Array {
	w.pass.Weights = ends.weights
	return w.pass.Start(tokens)
}

func (w *worker) run(p *part, blocks nn.Layer, state nn.Array) nn.Array {
	return w.through(p, state).Run(blocks, state)
}

func (w *worker) logits(ends *part, x nn.Array) nn.Array { return w.through(ends, x).Logits(x) }

// pool returns what a projector's steps read, given the last layer's output.
func (w *worker) pool(ends *part, x nn.Array) nn.Array {
	return w.pass.Pool(w.copyOut(w.through(ends, x).Normalized(x), nil))
}

// copyOut copies an array into dst, which grows if it must.
func (w *worker) copyOut(x nn.Array, dst []float32) []float32 {
	m := w.View(x)
	dst = simd.Resize(dst, m.Rows*m.Cols)
	dense.Flat(dst, m.Cols).CopyFrom(m)
	return dst
}

// finish copies out a step's result, and ends it.
func (w *worker) finish(x nn.Array, dst []float32) ([]float32, error) {
	dst = w.copyOut(x, dst)
	return dst, w.end()
}

func (w *worker) end() error { return w.Eval(w.Host.Zeros(0, 0), nil) }

// decode returns some rows, which are valid until the next call.
func (w *worker) decode(source quant.Source, from, to int) []float32 {
	m := source.Slice(from, to)
	w.values = simd.Resize(w.values, m.Rows*m.Cols)
	m.Decode(w.values)
	return w.values
}
