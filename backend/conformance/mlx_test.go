//go:build cgo && unix

package conformance

import (
	"testing"

	"gqtui/internal/llm"
	"gqtui/quant"
)

func TestBadCallsToMLXAreErrorsAndTheStreamGoesOn(t *testing.T) {
	b := newBench(t, needMLX(t))
	s, x := b.stream, b.normal(2, 32, 1)
	w, values := b.weights(8, 32, quant.Q8_0)
	for what, bad := range map[string]func() llm.Array{
		"a row past the table": func() llm.Array { return s.Embed(w, []int32{8}) },
		"a negative row":       func() llm.Array { return s.Embed(w, []int32{-1}) },
		"the wrong width":      func() llm.Array { return s.Linear(b.input(b.normal(2, 64, 1)), w) },
	} {
		if s.Eval(s.Scale(s.Keep(bad()), 2), make([]float32, 64)) == nil {
			b.Errorf("%s gave no error", what)
		}
		b.expect("the step after "+what, s.Linear(b.input(x), w), x.linear(values), exactly)
	}
}
