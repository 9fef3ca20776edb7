//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"testing"
)

// BenchmarkAdapter exports an adapter on every linear layer, beside its base alone and beside the three steps that it replaces.
func BenchmarkAdapter(b *testing.B) {
	converter := os.Getenv("GQTUI_LLAMA_CONVERTER")
	if converter == "" {
		b.Skip("GQTUI_LLAMA_CONVERTER does not name llama.cpp's convert_hf_to_gguf.py")
	}
	base := benchModel(b)
	for _, rank := range []string{"16", "64", "128"} {
		b.Run("rank "+rank, func(b *testing.B) {
			dir := b.TempDir()
			adapter, merged, floats := filepath.Join(dir, "adapter"), filepath.Join(dir, "merged"), filepath.Join(dir, "bf16.gguf")
			python(b, "finetunes.py", "random", base, adapter, rank)
			args := func(model, path string) []string {
				return []string{"quantize", model, "--preset", "q4_k_m", "-o", path, "--threads", threads}
			}
			alone, _ := fastestWrite(b, 3, func(path string) { gqtui(b, args(base, path)...) })
			ours, _ := fastestWrite(b, 3, func(path string) { gqtui(b, args(adapter, path)...) })
			theirs, _ := fastestWrite(b, 1, func(path string) {
				python(b, "finetunes.py", "merge", adapter, merged, "auto")
				python(b, converter, merged, "--outtype", "bf16", "--outfile", floats)
				llama(b, "llama-quantize", floats, path, "q4_k_m", threads)
			})
			b.ReportMetric(float64(ours), "ns/op")
			b.ReportMetric(float64(ours)/float64(alone), "×base")
			b.ReportMetric(watch(b, args(adapter, filepath.Join(dir, "watched.gguf"))...).peaks["VmHWM"]/1e6, "peak-MB")
			b.ReportMetric(theirs.Seconds(), "peer-s")
			b.ReportMetric(float64(theirs)/float64(ours), "×peer")
		})
	}
}
