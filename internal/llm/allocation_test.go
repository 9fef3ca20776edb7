//go:build !race

package llm_test

import (
	"testing"

	"gqtui/internal/llm"
	"gqtui/internal/testmodel"
)

// The race detector drops pooled memory at random, so this test runs without it.
func TestATokenAllocatesNothing(t *testing.T) {
	for _, family := range testmodel.Writers() {
		request := llm.Request{Prompt: tokens(4), MaxTokens: 100, Sampling: llm.Sampling{Temperature: 1, TopP: 0.9}}
		g := load(t, testmodel.Family(family)).Generate(device, request)
		step := func() {
			if err := g.Step(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		if allocations := testing.AllocsPerRun(60, step); allocations > 0 {
			t.Errorf("%s: %g allocations a token", family.Name, allocations)
		}
		g.Close()
	}
}
