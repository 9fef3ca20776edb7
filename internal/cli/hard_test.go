package cli

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gqtui/internal/testmodel"
	"gqtui/ioformats"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
)

// everyScheme calls do with the flags and an output for each scheme of each target.
func everyScheme(t *testing.T, do func(scheme, out string, flags []string)) {
	t.Helper()
	dir := t.TempDir()
	for _, to := range target.All() {
		out := filepath.Join(dir, "x.safetensors")
		if to == target.GGUF || to == target.JSON {
			out = filepath.Join(dir, "x."+to.Name)
		}
		for _, scheme := range to.Schemes() {
			for _, method := range []string{"search", "nearest"} {
				do(scheme.Name, out, []string{"--target", to.Name, "--scheme", scheme.Name, "--method", method, "-o", out, "--force"})
			}
		}
	}
}

func opened(t *testing.T, path string) *checkpoint.Checkpoint {
	t.Helper()
	c, err := ioformats.Open(t.Context(), path, ioformats.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

const rowLength = 256

// withRows writes a file of one tensor, whose first rows each repeat a value.
func withRows(t *testing.T, repeated ...float32) string {
	t.Helper()
	tensor := testmodel.Tensor{Name: down, Shape: []int{4, rowLength}}
	tensor.Values = tensor.Floats()
	for row, value := range repeated {
		copy(tensor.Values[row*rowLength:], slices.Repeat([]float32{value}, rowLength))
	}
	return testmodel.File(t, nil, tensor)
}

func written(t *testing.T, path string) []float32 {
	t.Helper()
	values := make([]float32, 4*rowLength)
	opened(t, path).Tensor(down).Weights.Slice(0, 4).Decode(values)
	return values
}

func TestZerosStayZerosInEveryScheme(t *testing.T) {
	t.Parallel()
	source := withRows(t, 0, float32(math.Copysign(0, -1)))
	everyScheme(t, func(_, out string, flags []string) {
		if report := query(t, append([]string{"quantize", source}, flags...)...).tensor(down); report["cosine"] == nil {
			t.Errorf("%q reports %v", flags, report)
		}
		if zeros := written(t, out)[:2*rowLength]; slices.Min(zeros) != 0 || slices.Max(zeros) != 0 {
			t.Errorf("%q gives zeros as %g to %g", flags, slices.Min(zeros), slices.Max(zeros))
		}
	})
}

func TestExtremeValuesAreKeptFiniteOrRefusedInEveryScheme(t *testing.T) {
	t.Parallel()
	for _, source := range []string{withRows(t, 7e4, 1e9, 1e-38, 1e-40), withRows(t, 3.3e38, -3.3e38)} {
		everyScheme(t, func(_, out string, flags []string) {
			r := execute(t, append([]string{"quantize", source, "--json"}, flags...)...)
			if r.status != exitDone {
				contains(t, r.stderr, down, "bf16")
			} else if slices.ContainsFunc(written(t, out), func(x float32) bool { return !(math.Abs(float64(x)) <= math.MaxFloat32) }) {
				t.Errorf("%q wrote a value that is not finite", flags)
			}
		})
	}
}

func TestNoSchemeQuantizesWhatIsNotFinite(t *testing.T) {
	t.Parallel()
	source := withRows(t, float32(math.NaN()), float32(math.Inf(1)))
	everyScheme(t, func(scheme, _ string, flags []string) {
		if !slices.Contains([]string{"f32", "f16", "bf16"}, scheme) {
			fail(t, exitFailed, down, append([]string{"quantize", source}, flags...)...)
		}
	})
}

func TestMoreTokensThanRows(t *testing.T) {
	model := testmodel.Tiny()
	model.Files["tokenizer_config.json"].(map[string]any)["added_tokens_decoder"] = object{"320": object{"content": "<extra>", "special": true}}
	dir := model.Dir(t)
	r := execute(t, "quantize", dir, "--scheme", "q8_0", "-o", temp(t, "x.gguf"))
	contains(t, r.stderr, "320", "321")
	fail(t, exitFailed, "320", "prompt", dir, "--raw", "<extra>")
	text := write(t, "text", string(slices.Repeat([]byte("a <extra> b "), 200)))
	fail(t, exitFailed, "320", "eval", dir, "--text", text)
	fail(t, exitFailed, "320", "imatrix", dir, "--calibration", text, "--effort", "quick", "-o", temp(t, "x.gguf"))
}

func TestStopsAndTemplatesReachEveryTarget(t *testing.T) {
	asFile, _ := json.Marshal(object{"chat_template": testmodel.ChatTemplate})
	for file, template := range map[string]string{"chat_template.jinja": testmodel.ChatTemplate, "chat_template.json": string(asFile)} {
		model := testmodel.Llama(testmodel.Dims{Layers: 1, Hidden: 32, FFN: 32, Heads: 1, KVHeads: 1, HeadDim: 32, Vocab: 320})
		model.Config["eos_token_id"] = []int{2, 5}
		model.Files[file], model.Files["tokenizer_config.json"], model.Files["generation_config.json"] = template, "{}", `{"eos_token_id": [2, 5, 7]}`
		dir := model.Dir(t)
		for name, scheme := range map[string]string{"x.gguf": "q8_0", "mlx": "affine8_g32", "ct": "nvfp4", "x.safetensors": "f32", "x.json": "int8_sym_tensor"} {
			out := temp(t, name)
			succeed(t, "quantize", dir, "--scheme", scheme, "-o", out)
			tokenizer, err := opened(t, out).Tokenizer()
			if err != nil {
				t.Fatal(err)
			}
			if stops := slices.Sorted(slices.Values(tokenizer.Stops())); !tokenizer.HasTemplate() || len(stops) < 3 || !slices.Equal(stops[:3], []int32{2, 5, 7}) {
				t.Errorf("%s with %s: stops %v, template %v", name, file, stops, tokenizer.HasTemplate())
			}
		}
	}
}

func TestALinkedReadOnlySnapshotWithAnOddPath(t *testing.T) {
	blobs, snapshot := testmodel.Tiny().Dir(t), temp(t, "mon modèle 模型 [v1]")
	if err := os.Mkdir(snapshot, 0o700); err != nil {
		t.Fatal(err)
	}
	entries, _ := os.ReadDir(blobs)
	for _, entry := range entries {
		if err := os.Symlink(filepath.Join(blobs, entry.Name()), filepath.Join(snapshot, entry.Name())); err != nil {
			t.Fatal(err)
		}
	}
	defer os.Chmod(snapshot, 0o700) //nolint:errcheck // only so that it can be removed
	if err := os.Chmod(snapshot, 0o500); err != nil {
		t.Fatal(err)
	}
	plain, odd := temp(t, "x"), temp(t, "sortie é 输出")
	succeed(t, "quantize", blobs, "--scheme", "affine4_g64", "-o", plain)
	succeed(t, "quantize", snapshot, "--scheme", "affine4_g64", "-o", odd)
	if !slices.Equal(content(t, plain), content(t, odd)) {
		t.Error("the exports differ")
	}
}

func TestAGGUFNeverLosesItsTokenizerSilently(t *testing.T) {
	for file, want := range map[string]string{"tokenizer.model": "SentencePiece", "vocab.json": "AutoTokenizer", "tokenizer_config.json": "download"} {
		model := testmodel.Tiny()
		model.Files = map[string]any{file: "{}"}
		fail(t, exitFailed, want, "quantize", model.Dir(t), "--scheme", "q8_0", "-o", temp(t, "x.gguf"))
	}
	model := testmodel.Tiny()
	model.Files = nil
	fail(t, exitFailed, "no tokenizer", "quantize", model.Dir(t), "--scheme", "q8_0", "-o", temp(t, "x.gguf"))
}
