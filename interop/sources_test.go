//go:build interop

package interop

import (
	"math"
	"path/filepath"
	"testing"

	"gqtui/internal/llm/llmtest"
)

func TestWeReadOtherToolsCheckpoints(t *testing.T) {
	dir := t.TempDir()
	for _, name := range decode[[]string](t, python(t, "sources.py", dir)) {
		decoded := quantize(t, filepath.Join(dir, name+".safetensors"), "f32.safetensors", "--scheme", "f32")
		tensors, want := llmtest.Open(t, decoded.path).Tensors, readFloats(t, filepath.Join(dir, name+".floats"))
		if len(tensors) != 1 || tensors[0].Count() != int64(len(want)) {
			t.Fatalf("%s: read %+v", name, decoded.Tensors)
		}
		got := make([]float32, len(want))
		tensors[0].Weights.Slice(0, tensors[0].Rows()).Decode(got)
		for i := range want {
			if !(math.Abs(float64(got[i]-want[i])) <= 1e-5*math.Abs(float64(want[i]))+1e-6) {
				t.Errorf("%s: value %d is %g, want %g", name, i, got[i], want[i])
				break
			}
		}
	}
}
