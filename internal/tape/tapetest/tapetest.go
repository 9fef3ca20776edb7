// Package tapetest differentiates in float32 throughout, for tests.
package tapetest

import (
	"testing"

	"gqtui/backend/cpu"
	"gqtui/internal/dense"
	"gqtui/internal/llm"
	"gqtui/internal/llm/llmtest"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
	"gqtui/internal/tape"
	"gqtui/quant"
)

// New returns a tape over an exact stream, for as long as the test lasts.
func New(tb testing.TB) *tape.Tape {
	tb.Helper()
	t := tape.New(cpu.New(1).NewStream(true).(tape.Host))
	tb.Cleanup(t.Close)
	return t
}

// Pass returns a pass over a model that takes a whole sequence of so many tokens, on a stream that leads to a tape.
func Pass(tb testing.TB, stream nn.Stream, path string, tokens int) *nn.Pass {
	tb.Helper()
	checkpoint := llmtest.Open(tb, path)
	tensors, err := llm.Tensors(checkpoint, false)
	if err != nil {
		tb.Fatal(err)
	}
	weights := map[string]nn.Weights{}
	for path, t := range tensors {
		values := make([]float32, t.Rows()*t.Cols())
		quant.DecodeRows(values, t.Weights, 0, t.Rows())
		weights[path] = Weight(tb, &t.Entry.Param, values)
	}
	return &nn.Pass{Stream: stream, Tower: checkpoint.Config.Tower, Weights: weights, Length: tokens, Count: tokens, Alone: true}
}

// Weight readies a tensor for both passes.
func Weight(tb testing.TB, param *nn.Param, values []float32) *tape.Weight {
	tb.Helper()
	load := func(m dense.Matrix) nn.Weights {
		stored := quant.NewMatrix(quant.F32, m.Rows, m.Cols)
		dense.Flat(simd.Cast[float32](stored.Data), m.Cols).CopyFrom(m)
		weights, err := cpu.New(1).Load(stored)
		if err != nil {
			tb.Fatal(err)
		}
		return weights
	}
	w, all := &tape.Weight{Param: param}, dense.Flat(values, param.Cols())
	if param.Kind < nn.Table {
		w.Vector = values
	}
	if param.Kind != nn.Matrix {
		w.Matrices = []nn.Weights{load(all)}
		return w
	}
	var expert, transposed dense.Matrix
	for first := 0; first < all.Rows; first += param.Rows() {
		expert.Set(all.Part(first, 0, param.Rows(), all.Cols))
		transposed.Transpose(expert)
		w.Matrices, w.Transposes = append(w.Matrices, load(expert)), append(w.Transposes, load(transposed))
	}
	return w
}

// Values returns a copy of an array, row after row.
func Values(t *tape.Tape, x nn.Array) []float32 {
	m := t.View(x)
	values := make([]float32, m.Rows*m.Cols)
	dense.Flat(values, m.Cols).CopyFrom(m)
	return values
}
