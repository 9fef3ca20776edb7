//go:build interop

package interop

import (
	"fmt"
	"math"
	"path/filepath"
	"testing"
)

func TestEvalAgreesWithLlamaPerplexity(t *testing.T) {
	slow(t)
	for _, model := range []string{smolLM2, gpt2} {
		t.Run(model, func(t *testing.T) {
			reference, quantized := quantize(t, model, "f32.gguf", "--scheme", "f32").path, filepath.Join(t.TempDir(), "q4_k_m.gguf")
			llama(t, "llama-quantize", reference, quantized, "Q4_K_M")
			theirs := llamaScore(t, reference, quantized)
			ours := decode[score](t, gqtui(t, "eval", model, "--against", quantized, "--text", *scoredText, "--chunks", fmt.Sprint(*scoredChunks), "--json"))
			t.Logf("ours %+v, llama-perplexity's %+v", ours, theirs)
			within := func(a, b, share float64) bool { return math.Abs(a/b-1) <= share }
			if !within(ours.KL, theirs.KL, 0.1) || !within(ours.Perplexity, theirs.Perplexity, 0.01) || !within(ours.ReferencePerplexity, theirs.ReferencePerplexity, 0.01) {
				t.Error("the KL is not within 10%, or a perplexity within 1%")
			}
		})
	}
}
