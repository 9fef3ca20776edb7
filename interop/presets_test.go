//go:build interop

package interop

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gqtui/internal/arch"
	"gqtui/internal/testmodel"
)

func ggufPresets(t *testing.T) (names []string) {
	t.Helper()
	type catalog struct{ Presets []struct{ Name string } }
	for _, preset := range decode[catalog](t, gqtui(t, "schemes", "--target", "gguf", "--json")).Presets {
		names = append(names, preset.Name)
	}
	return names
}

// A line of llama-quantize's log: the tensor, its type, and its new type if it gets one.
var quantizeLine = regexp.MustCompile(`(?m)^\[ *\d+/ *\d+\] +(\S+) +- .*type = +(\w+),(?:.*-> .*\((\w+)\))?`)

// anyImatrix writes an importance matrix in the legacy form: one entry, named x, of one call and the value 1.
func anyImatrix(t *testing.T) string {
	t.Helper()
	const one = "\x01\x00\x00\x00"
	path := filepath.Join(t.TempDir(), "imatrix.dat")
	must(t, os.WriteFile(path, []byte(one+one+"x"+one+one+"\x00\x00\x80\x3f"), 0o600))
	return path
}

// checkPresets compares each preset's choices with llama-quantize's, tensor by tensor.
func checkPresets(t *testing.T, model string) {
	t.Helper()
	source := quantize(t, model, "source.gguf", "--scheme", "keep").path
	for _, preset := range ggufPresets(t) {
		theirs := map[string]string{}
		args := []string{"--dry-run", source, strings.ToUpper(preset)}
		if preset == "iq3_xxs" { // the one mix that demands an importance matrix and changes with it
			args = append([]string{"--imatrix", anyImatrix(t)}, args...)
		}
		log := llama(t, "llama-quantize", args...)
		for _, line := range quantizeLine.FindAllStringSubmatch(log.stdout+log.stderr, -1) {
			if theirs[line[1]] = line[2]; line[3] != "" {
				theirs[line[1]] = strings.ToLower(line[3])
			}
		}
		maps.DeleteFunc(theirs, func(name, _ string) bool { return arch.IsTable(name) })
		ours := decode[report](t, gqtui(t, model, "--preset", preset, "--json")).Tensors
		if len(ours) != len(theirs) {
			t.Fatalf("%s: %d tensors, and llama-quantize has %d", preset, len(ours), len(theirs))
		}
		for _, tensor := range ours {
			if tensor.Scheme != theirs[tensor.StoredName] {
				t.Errorf("%s: %s is %s, and llama-quantize makes it %s", preset, tensor.StoredName, tensor.Scheme, theirs[tensor.StoredName])
			}
		}
	}
}

// withEightExperts doubles the experts of the tiny Mixtral, since the presets single out that number.
func withEightExperts(four *testmodel.Model) *testmodel.Model {
	eight := &testmodel.Model{Config: maps.Clone(four.Config), Files: four.Files}
	eight.Config["num_local_experts"] = 8
	renumber := strings.NewReplacer("experts.0", "experts.4", "experts.1", "experts.5", "experts.2", "experts.6", "experts.3", "experts.7")
	for _, tensor := range four.Tensors {
		if strings.HasSuffix(tensor.Name, ".gate.weight") {
			tensor.Shape = []int{8, tensor.Shape[1]}
		}
		eight.Add(tensor.Name, tensor.Shape...)
		if twin := renumber.Replace(tensor.Name); twin != tensor.Name {
			eight.Add(twin, tensor.Shape...)
		}
	}
	return eight
}

func TestPresetsChooseAsLlamaQuantize(t *testing.T) {
	dims := func(layers, kvHeads int, tied bool) testmodel.Dims {
		return testmodel.Dims{Layers: layers, Hidden: 256, FFN: 256, Heads: 4, KVHeads: kvHeads, HeadDim: 64, Vocab: 320, Tied: tied}
	}
	models := map[string]*testmodel.Model{
		"17 layers, tied": testmodel.Llama(dims(17, 4, true)),
		"grouped heads":   testmodel.Llama(dims(32, 1, false)),
		"80 layers":       testmodel.Llama(dims(80, 2, false)),
	}
	for _, family := range testmodel.Writers() {
		models[family.Name] = testmodel.Family(family)
	}
	models["eight experts"] = withEightExperts(models["mixtral"])
	// The matrices of these are those of another family.
	alike := strings.Fields("gemma2 granite hunyuan_v1_dense ministral3 mistral smollm3 qwen2_5_vl_text qwen3_vl_text qwen3_vl_moe_text glm4_moe_lite")
	for name, model := range models {
		t.Run(name, func(t *testing.T) {
			if slices.Contains(alike, name) {
				slow(t)
			}
			checkPresets(t, model.Dir(t))
		})
	}
	for _, id := range []string{smolLM2, gpt2} {
		t.Run(id, func(t *testing.T) {
			slow(t)
			checkPresets(t, id)
		})
	}
}

// The small presets change what the model says, so llama.cpp is held to what we
// compute from the same file: its token must be our first choice, or all but tie with it.
func TestLlamaRunsEveryPreset(t *testing.T) {
	slow(t)
	const text = "The capital of France is"
	type candidate struct {
		Piece       string
		Probability float64
	}
	type comparison struct {
		Steps []struct{ Quantized []candidate }
	}
	for _, preset := range ggufPresets(t) {
		t.Run(preset, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "model.gguf")
			gqtui(t, "quantize", smolLM2, "--preset", preset, "-o", path)
			theirs := strings.TrimSuffix(complete(t, path, text, 1), "\n\n")
			ours := decode[comparison](t, gqtui(t, "prompt", path, text, "--raw", "--compare", "--max-tokens", "1", "--json")).Steps[0].Quantized
			at := slices.IndexFunc(ours, func(c candidate) bool { return c.Piece == theirs })
			tie := 0.7
			if strings.HasPrefix(preset, "iq1") || strings.HasPrefix(preset, "iq2") {
				tie = 0.5 // so damaged a model is swayed more by how each side rounds activations
			}
			if at < 0 || ours[at].Probability < tie*ours[0].Probability {
				t.Errorf("llama.cpp goes on with %q, and we expect %v", theirs, ours)
			}
		})
	}
}
