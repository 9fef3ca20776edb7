//go:build interop

package interop

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gqtui/internal/testmodel"
	"gqtui/ioformats/gguf"
	"gqtui/ioformats/target"
)

func TestOutsideDecodersGiveOurSQNR(t *testing.T) {
	source := everyFloatType(t)
	args, made := []string{"sqnr", source}, []export{}
	for _, to := range target.All() {
		suffix := map[*target.Target]string{target.GGUF: ".gguf", target.JSON: ".json"}[to]
		if suffix == "" {
			suffix = ".safetensors"
		}
		for _, scheme := range to.Schemes() {
			// transformers decodes the rest of compressed-tensors' schemes, in TestServedSchemesInTransformers.
			if !scheme.IsFloat() && (to != target.CompressedTensors || scheme.Name == "nvfp4") {
				e := quantize(t, source, scheme.Name+suffix, "--scheme", scheme.Name, "--target", to.Name)
				checkSize(t, e)
				args, made = append(args, e.path), append(made, e)
			}
		}
	}
	theirs, worst := decode[map[string]map[string]float64](t, python(t, "decoders.py", args...)), 0.0
	for _, e := range made {
		for _, tensor := range e.Tensors {
			gap := math.Abs(theirs[e.path][tensor.StoredName] - *tensor.SQNR)
			if worst = max(worst, gap); gap > 0.02 {
				t.Errorf("%s in %s: we show %.3f dB, and it decodes to %.3f", tensor.Scheme, e.Target, *tensor.SQNR, theirs[e.path][tensor.StoredName])
			}
		}
	}
	t.Logf("%d exports, largest gap %.5f dB", len(made), worst)
}

// checkSize compares the size reported with that of the file, or of all in the folder.
func checkSize(t *testing.T, e export) {
	t.Helper()
	var size int64
	err := filepath.Walk(e.path, func(_ string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	})
	if err != nil || size != e.Total.FileBytes {
		t.Errorf("%s has %d bytes, and we reported %d (%v)", e.path, size, e.Total.FileBytes, err)
	}
}

func TestWeDecodeEveryTypeOfLlamaQuantize(t *testing.T) {
	dims := testmodel.Small()
	dims.Layers, dims.FFN = 1, 256
	floats, dir := quantize(t, testmodel.Llama(dims).Dir(t), "f32.gguf", "--scheme", "f32").path, t.TempDir()
	imatrix := filepath.Join(dir, "imatrix.gguf")
	llama(t, "llama-imatrix", "-m", floats, "-f", "decoders.py", "-o", imatrix, "-c", "256", "--chunks", "2", "--process-output")
	types := strings.Fields("f16 bf16 q8_0 q5_1 q5_0 q4_1 q4_0 q6_k q5_k q4_k q3_k q2_k iq4_nl iq4_xs tq2_0 tq1_0 mxfp4 nvfp4")
	if !testing.Short() { // ggml takes seconds to prepare each of these grids
		types = append(types, strings.Fields("iq3_s iq3_xxs iq2_s iq2_xs iq2_xxs iq1_m iq1_s")...)
	}
	args := []string{"same"}
	for _, name := range types {
		path := filepath.Join(dir, name+".gguf")
		llama(t, "llama-quantize", "--imatrix", imatrix, "--tensor-type", "attn_.*="+name, "--tensor-type", "ffn_.*="+name, floats, path, "q8_0")
		args = append(args, path, quantize(t, path, "decoded.gguf", "--scheme", "f32").path)
		checkSameTensors(t, path, quantize(t, path, "kept.gguf", "--scheme", "keep").path)
	}
	differences := decode[map[string]float64](t, python(t, "decoders.py", args...))
	for _, name := range types {
		if difference, found := differences[name]; !found || difference > 1e-6 {
			t.Errorf("%s: found %v, differs by %g", name, found, difference)
		}
	}
	t.Log(differences)
}

func checkSameTensors(t *testing.T, a, b string) {
	t.Helper()
	want, got := ggufTensors(t, a), ggufTensors(t, b)
	for name := range want {
		if len(got) != len(want) || !bytes.Equal(got[name], want[name]) {
			t.Errorf("%s: %s changed, among %d tensors of %d", a, name, len(got), len(want))
		}
	}
}

func ggufTensors(t *testing.T, path string) map[string][]byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	header, err := gguf.Read(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	tensors := map[string][]byte{}
	for _, tensor := range header.Tensors {
		tensors[tensor.Name] = data[tensor.Offset:][:tensor.Bytes]
	}
	return tensors
}
