package cli

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"gqtui/internal/testmodel"
)

func TestTheProjectorCountsTowardsTheSize(t *testing.T) {
	const size = 1_200_000
	model := testmodel.Seeing().Dir(t)
	for _, flag := range []string{"--no-vision=false", "--no-vision"} {
		out := temp(t, "x.gguf")
		succeed(t, "quantize", model, "--size", strconv.Itoa(size), "--effort", "quick", "-o", out, flag)
		_, err := os.Stat(filepath.Join(filepath.Dir(out), "mmproj-x.gguf"))
		if total := len(content(t, filepath.Dir(out))); (err != nil) != (flag == "--no-vision") || total > size || total < size*9/10 {
			t.Errorf("with %s the files have %d bytes, and the projector: %v", flag, total, err)
		}
	}
}

func TestAnImageChangesTheAnswer(t *testing.T) {
	model, dir := testmodel.Seeing().Dir(t), t.TempDir()
	answer := func(seed byte) string {
		return asJSON(query(t, "prompt", model, "What?", "--image", testmodel.Picture(t, dir, seed), "--max-tokens", "8", "--temperature", "0")["tokens"])
	}
	if first := answer(1); first == answer(7) || first != answer(1) {
		t.Errorf("the answer %s does not follow the image", first)
	}
	fail(t, exitFailed, "not a PNG", "prompt", model, "What?", "--image", write(t, "a.png", "text"))
	fail(t, exitFailed, "vision", "prompt", testmodel.Tiny().Dir(t), "What?", "--image", testmodel.Picture(t, dir, 1))
}

func TestImagesMeasureAndCalibrateTheTower(t *testing.T) {
	model, images, recipe := testmodel.Seeing().Dir(t), t.TempDir(), temp(t, "r.toml")
	for seed := range byte(3) {
		testmodel.Picture(t, images, seed+1)
	}
	kl := func(plan ...string) float64 {
		return query(t, append([]string{"eval", model, "--images", images, "--exact"}, plan...)...).number("kl_mean")
	}
	if fine, coarse := kl("--scheme", "f32", "--set", "*vision*fc1.weight=q8_0"), kl("--scheme", "f32", "--set", "*vision*fc1.weight=q4_0"); !(fine > 0 && coarse > 10*fine) {
		t.Errorf("the tower costs %g at q8_0, and %g at q4_0", fine, coarse)
	}
	succeed(t, "fit", model, "--size", "1000000", "--calibration", images, "-o", recipe)
	if fitted := kl("--recipe", recipe); !(fitted > 0 && fitted < kl("--scheme", "q3_k")) {
		t.Errorf("the fit costs %g", fitted)
	}
}
