package tune

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"testing"

	"gqtui/internal/simd"
	"gqtui/quant"
)

// Results are cached from one build to the next. They differ among instruction sets, so one stands for all.
func TestVersionFollowsResults(t *testing.T) {
	defer simd.Use(simd.Active())
	if !slices.Contains(simd.Supported(), simd.AVX2) {
		t.Skip("it needs AVX2")
	}
	simd.Use(simd.AVX2)
	tuner, sum := newRig(t, family("qwen3_5_moe_text")), crc32.NewIEEE()
	builtin, err := tuner.pipeline().passages()
	succeed(t, err)
	calibration := tuner.calibrate(append(tuner.sample()[:2], builtin.Corpus...))
	for _, name := range slices.Sorted(maps.Keys(calibration.Tensors)) {
		fmt.Fprint(sum, calibration.Tensors[name].KL)
	}
	sources := tuner.refine(calibration, everywhere(tuner, quant.Q4_K)).sources()
	for _, tensor := range slices.Sorted(maps.Keys(sources)) {
		sum.Write(sources[tensor].(quant.Matrix).Data)
	}
	if got, want := fmt.Sprintf("version %d gives %08x", Version, sum.Sum32()), "version 4 gives f71a20ef"; got != want {
		t.Errorf("%s, where %s; raise Version, and note both here", got, want)
	}
}
