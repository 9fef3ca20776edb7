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

// BenchmarkEval scores a preset, beside quantizing to it and running llama-perplexity on both files.
// The peer starts from a GGUF file, whose conversion is not counted.
func BenchmarkEval(b *testing.B) {
	for name, model := range map[string]string{"large": largeModel(b), "small": smolLM2} {
		b.Run(name, func(b *testing.B) {
			floats, folder := quantize(b, model, "bf16.gguf", "--scheme", "bf16").path, b.TempDir()
			quantized, chunks := filepath.Join(folder, "q4_k_m.gguf"), fmt.Sprint(*scoredChunks)
			args := []string{"-f", *scoredText, "--chunks", chunks, "-c", "512", "-t", threads, "--no-escape", "--no-warmup", "--kl-divergence-base", filepath.Join(folder, "logits")}
			theirs := fastest(1, func() {
				tunedLlama(b, "llama-perplexity", append(args, "-m", floats)...)
				tunedLlama(b, "llama-quantize", floats, quantized, "Q4_K_M", threads)
				tunedLlama(b, "llama-perplexity", append(args, "-m", quantized, "--kl-divergence")...)
			})
			ours := fastest(1, func() {
				gqtui(b, "eval", model, "--preset", "q4_k_m", "--text", *scoredText, "--chunks", chunks, "--threads", threads)
			})
			b.ReportMetric(float64(ours), "ns/op")
			b.ReportMetric(theirs.Seconds(), "peer-s")
			b.ReportMetric(float64(theirs)/float64(ours), "×peer")
		})
	}
}
