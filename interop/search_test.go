//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"gqtui/internal/llm/llmtest"
	"gqtui/quant"
)

// squaredError sums, over the whole model, the squared differences of a quantized one from it.
func squaredError(tb testing.TB, model, quantized string) float64 {
	tb.Helper()
	var total quant.Figures
	original := llmtest.Open(tb, model)
	for _, t := range llmtest.Open(tb, quantized).Tensors {
		want, got := make([]float32, t.Count()), make([]float32, t.Count())
		original.Tensor(t.Name).Weights.Slice(0, t.Rows()).Decode(want)
		t.Weights.Slice(0, t.Rows()).Decode(got)
		total.Add(quant.Compare(want, got))
	}
	return total.Error
}

func TestSearchBeatsLlamaQuantize(t *testing.T) {
	slow(t)
	// SmolLM2's rows are too narrow for most blocks of 256, and GPT-2's are not.
	for model, mixes := range map[string][]string{
		smolLM2: {"q8_0", "q5_1", "q5_0", "q4_k_m", "q4_1", "q4_0", "iq4_nl"},
		gpt2:    {"q6_k", "q5_k_m", "q4_k_m", "iq4_xs", "q3_k_m", "q2_k"},
	} {
		reference := quantize(t, model, "f32.gguf", "--scheme", "f32").path
		for _, mix := range mixes {
			t.Run(filepath.Base(model)+"/"+mix, func(t *testing.T) {
				ours, theirs := quantize(t, model, mix+".gguf", "--preset", mix).path, filepath.Join(t.TempDir(), "theirs.gguf")
				llama(t, "llama-quantize", reference, theirs, mix)
				ourKL, theirKL := llamaScore(t, reference, ours).KL, llamaScore(t, reference, theirs).KL
				errorRatio := squaredError(t, reference, ours) / squaredError(t, reference, theirs)
				t.Logf("KL %.4g, %.2f of theirs; squared error %.3f of theirs", ourKL, ourKL/theirKL, errorRatio)
				if ourKL > theirKL || errorRatio > 1 {
					t.Fail()
				}
				must(t, os.Remove(ours))
			})
		}
	}
}

func TestSearchBeatsMLX(t *testing.T) {
	slow(t)
	// Nearest is mx.quantize to the byte, which another check holds it to.
	for _, scheme := range []string{"affine8_g64", "affine6_g64", "affine5_g64", "affine4_g64", "affine3_g64", "affine2_g64", "mxfp4", "nvfp4", "mxfp8"} {
		t.Run(scheme, func(t *testing.T) {
			kl := func(method string) float64 {
				return decode[score](t, gqtui(t, "eval", smolLM2, "--scheme", scheme, "--target", "mlx", "--method", method,
					"--text", *scoredText, "--chunks", strconv.Itoa(*scoredChunks), "--json")).KL
			}
			ours, theirs := kl("search"), kl("nearest")
			t.Logf("KL %.4g, %.2f of theirs", ours, ours/theirs)
			if ours > theirs && (scheme != "mxfp8" || ours > 1.01*theirs) { // there the methods tie, and chance decides
				t.Fail()
			}
		})
	}
}
