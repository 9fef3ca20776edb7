//go:build interop

package interop

import (
	"errors"
	"strings"
	"testing"

	"gqtui/backend/cpu"
	"gqtui/backend/mlx"
	"gqtui/internal/llm/llmtest"
)

func TestSmolLM2OnTheMLXDevice(t *testing.T) {
	slow(t)
	library, err := mlx.Find()
	if errors.Is(err, mlx.ErrNotFound) {
		t.Skip("THE MLX DEVICE IS NOT CHECKED: ", err)
	}
	device := succeed(succeed(library, err).Open())

	tokens := []int32{504, 3575, 282, 4649, 314}
	for _, model := range []string{smolLM2, quantize(t, smolLM2, "q4_k_m.gguf", "--preset", "q4_k_m", "--backend", "cpu").path} {
		gap := llmtest.LargestGap(t, llmtest.Logits(t, device, model, tokens, true), llmtest.Logits(t, cpu.New(2), model, tokens, true))
		if t.Logf("%s: the devices' logits differ by %.2g", model, gap); !(gap < 1e-3) {
			t.Fail()
		}
	}
	answer := gqtui(t, "prompt", smolLM2, "--backend", "mlx", "--scheme", "affine6_g64", "--raw", "--max-tokens", "2", "The capital of France is")
	if !strings.Contains(answer, "Paris") {
		t.Errorf("got %q", answer)
	}
}
