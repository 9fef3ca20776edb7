package cli

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gqtui/internal/llm/llmtest"
	"gqtui/internal/testmodel"
	"gqtui/ioformats/checkpoint"
)

// releasedSource is the model from which commit dc41e1e wrote testdata/version1. Those files must always open.
func releasedSource() *testmodel.Model {
	return testmodel.Llama(testmodel.Dims{Layers: 1, Hidden: 32, FFN: 64, Heads: 1, KVHeads: 1, HeadDim: 32, Vocab: testmodel.Tokens, Tied: true})
}

func TestVersion1ExportsOpenWhole(t *testing.T) {
	source := releasedSource().Dir(t)
	for _, name := range []string{"q4_0.gguf", "split-00001-of-00002.gguf", "mlx", "nvfp4", "int8.safetensors", "int4.json", "calibrated.gguf"} {
		t.Run(name, func(t *testing.T) {
			stored := filepath.Join("testdata/version1", name)
			old := llmtest.Open(t, stored)
			if err := old.Doubts(checkpoint.Beside); err != nil || len(old.Tensors) != len(releasedSource().Tensors) || old.Recipe == "" {
				t.Fatalf("%d tensors, the recipe %q, and %v", len(old.Tensors), old.Recipe, err)
			}
			succeed(t, "prompt", stored, "Hello", "--max-tokens", "2")

			// Its recipe asks for the same schemes, and gives the same bytes where no search may have improved.
			again := temp(t, strings.Replace(name, "-00001-of-00002", "", 1))
			succeed(t, "quantize", source, "--recipe", stored, "-o", again)
			sameData := func(a, b checkpoint.Part) bool { return bytes.Equal(a.Data, b.Data) }
			for i, now := range llmtest.Open(t, again).Tensors {
				was := old.Tensors[i]
				if now.Name != was.Name || now.Scheme != was.Scheme || name != "calibrated.gguf" && !slices.EqualFunc(now.Parts, was.Parts, sameData) {
					t.Errorf("%s in %s is now %s in %s, or has other bytes", was.Name, was.Scheme, now.Name, now.Scheme)
				}
			}
		})
	}
}

func TestAVersion1FitOpensWhole(t *testing.T) {
	r := query(t, "stats", releasedSource().Dir(t), "--recipe", "testdata/version1/fitted.toml")
	for _, want := range query(t, "inspect", "testdata/version1/calibrated.gguf").list("tensors") {
		r.tensor(want["name"].(string)).expect(t, object{"scheme": want["scheme"]})
	}
}
