//go:build interop

package interop

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"gqtui/internal/testmodel"
)

// threads are the same for gqtui and for its peers.
var threads = fmt.Sprint(runtime.NumCPU())

// benchModel returns the folder of the model of the headlines, or of GQTUI_BENCH_MODEL.
func benchModel(tb testing.TB) string {
	tb.Helper()
	model := cmp.Or(os.Getenv("GQTUI_BENCH_MODEL"), headlineModel)
	if exists(model) {
		return model
	}
	return snapshot(tb, model)
}

// largeModel returns the folder of a generated model of 474 M weights, or GQTUI_BENCH_MODEL.
func largeModel(tb testing.TB) string {
	tb.Helper()
	if chosen := os.Getenv("GQTUI_BENCH_MODEL"); chosen != "" {
		return chosen
	}
	folder := filepath.Join(cmp.Or(*shared, scratch), "large")
	if !exists(folder) {
		must(tb, testmodel.Large().Write(folder))
	}
	return folder
}

// tunedGGML returns the folder of a ggml built for this processor.
func tunedGGML(tb testing.TB) string {
	tb.Helper()
	folder := os.Getenv("GQTUI_TUNED_GGML")
	if folder == "" {
		tb.Skip("a llama.cpp without vector kernels is no fair peer: set GQTUI_TUNED_GGML")
	}
	return folder
}

// tunedLlama runs one of llama.cpp's programs on that ggml.
func tunedLlama(tb testing.TB, program string, args ...string) output {
	tb.Helper()
	return execute(tb, "env", append([]string{tunedPreload(tb), filepath.Join(setting(tb, "GQTUI_LLAMA_BIN"), program)}, args...)...)
}

// tunedPreload replaces libggml too, which keeps llama.cpp from handing large batches to a slower BLAS.
func tunedPreload(tb testing.TB) string {
	tb.Helper()
	return fmt.Sprintf("LD_PRELOAD=%s/libggml-base.so:%[1]s/libggml-cpu.so:%[1]s/libggml.so", tunedGGML(tb))
}

// fastest returns the best time of some runs.
func fastest(runs int, work func()) time.Duration {
	best := time.Duration(1 << 62)
	for range runs {
		start := time.Now()
		work()
		best = min(best, time.Since(start))
	}
	return best
}
