// Package llmtest runs checkpoints for tests.
package llmtest

import (
	"testing"

	"gqtui/internal/llm"
	"gqtui/internal/nn"
	"gqtui/ioformats"
	"gqtui/ioformats/checkpoint"
)

// Open opens a model for as long as the test lasts.
func Open(tb testing.TB, path string) *checkpoint.Checkpoint {
	tb.Helper()
	checkpoint, err := ioformats.Open(tb.Context(), path, ioformats.Options{})
	check(tb, err)
	tb.Cleanup(func() { check(tb, checkpoint.Close()) })
	return checkpoint
}

// Load puts a checkpoint on a device, as it is stored, for as long as the test lasts.
func Load(tb testing.TB, device nn.Device, checkpoint *checkpoint.Checkpoint) *llm.Model {
	tb.Helper()
	stored, err := llm.Tensors(checkpoint, checkpoint.SightErr() == nil)
	check(tb, err)
	tensors := map[string]llm.Tensor{}
	for path, t := range stored {
		weights, err := device.Load(t.Weights)
		check(tb, err)
		tb.Cleanup(weights.Free)
		tensors[path] = llm.Tensor{Weights: weights, Identity: t}
	}
	return llm.NewModel(checkpoint.Config, tensors)
}

// Logits returns the rows of logits that follow each token, one after another.
func Logits(tb testing.TB, device nn.Device, path string, tokens []int32, exact bool) []float32 {
	tb.Helper()
	session := Load(tb, device, Open(tb, path)).NewSession(device, exact, len(tokens))
	defer session.Close()
	rows, err := session.Read(tb.Context(), tokens, 0)
	check(tb, err)
	var logits []float32
	for range tokens {
		row, err := rows.Next()
		check(tb, err)
		logits = append(logits, row...)
	}
	return logits
}

// LargestGap returns the largest difference between two runs' logits, which is NaN if any is.
func LargestGap(tb testing.TB, a, b []float32) (gap float32) {
	tb.Helper()
	if len(a) != len(b) {
		tb.Fatalf("cannot compare %d logits with %d", len(a), len(b))
	}
	for i := range a {
		gap = max(gap, a[i]-b[i], b[i]-a[i])
	}
	return gap
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
