//go:build interop

package interop

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gqtui/internal/testmodel"
)

type object = map[string]any

// A mutation changes a model as a trainer, a converter or a slip might, and says how.
type mutation func(*testmodel.Model, *rand.Rand) string

func pick[T any](r *rand.Rand, items ...T) T { return items[r.IntN(len(items))] }

var mutations = []mutation{
	func(m *testmodel.Model, r *rand.Rand) string {
		like := pick(r, m.Tensors...)
		module := strings.TrimSuffix(like.Name, ".weight")
		added := pick(r,
			testmodel.Tensor{Name: module + ".bias", Shape: like.Shape[:1]},
			testmodel.Tensor{Name: module + ".bias", Shape: like.Shape[:1], Raw: []byte{0, 0}},
			testmodel.Tensor{Name: module + ".gate", Shape: like.Shape[:1]},
			testmodel.Tensor{Name: "lm_head.weight", Shape: []int{320, 256}},
			testmodel.Tensor{Name: "v_head.weight", Shape: []int{1, 256}},
			testmodel.Tensor{Name: "model.layers.0.self_attn.rotary_emb.inv_freq", Shape: []int{32}})
		m.Tensors = append(slices.DeleteFunc(m.Tensors, func(t testmodel.Tensor) bool { return t.Name == added.Name }), added)
		return "add " + added.Name
	},
	func(m *testmodel.Model, r *rand.Rand) string {
		t := &m.Tensors[r.IntN(len(m.Tensors))]
		t.Name = pick(r, t.Name+"s", "old."+t.Name, strings.TrimSuffix(t.Name, ".weight"), strings.TrimPrefix(t.Name, "model."), "model."+t.Name)
		return "rename to " + t.Name
	},
	func(m *testmodel.Model, r *rand.Rand) string {
		at := r.IntN(len(m.Tensors))
		name := m.Tensors[at].Name
		m.Tensors = slices.Delete(m.Tensors, at, at+1)
		return "remove " + name
	},
	func(m *testmodel.Model, r *rand.Rand) string {
		name := pick(r, "modules.json", "adapter_config.json", "adapter_model.safetensors", "head.pt", "optimizer.pt", "generation_config.json", "LICENSE", "notes.txt")
		m.Files[name] = "{}"
		return "add " + name
	},
	func(m *testmodel.Model, r *rand.Rand) string {
		name := pick(r, "config.json", "tokenizer_config.json")
		if m.Files["old_"+name] = m.Files[name]; name == "config.json" {
			m.Files["old_"+name], m.Config = m.Config, nil
		}
		delete(m.Files, name)
		return "rename " + name
	},
	func(m *testmodel.Model, r *rand.Rand) string {
		key := pick(r, slices.Sorted(maps.Keys(m.Config))...)
		if r.IntN(2) == 0 {
			m.Config["old_"+key] = m.Config[key]
		}
		delete(m.Config, key)
		return "remove or rename " + key
	},
	addKey, addKey,
}

func addKey(m *testmodel.Model, r *rand.Rand) string {
	keys := object{
		"tie_word_embeddings": true, "attention_bias": true, "mlp_bias": true, "hidden_act": "gelu", "hidden_activation": "gelu_pytorch_tanh",
		"sliding_window": 4, "use_sliding_window": true, "layer_types": []string{"sliding_attention", "full_attention"}, "is_causal": false,
		"partial_rotary_factor": 0.5, "rope_scaling": object{"rope_type": "linear", "factor": 4.5}, "rope_local_base_freq": 50.5,
		"rope_parameters": object{"rope_type": "default", "rope_theta": 100.5}, "final_logit_softcapping": 1.5, "query_pre_attn_scalar": 4,
		"num_hidden_layers": 1, "n_layer": 1, "rms_norm_eps": 0.01, "norm_topk_prob": false, "pretraining_tp": 2, "trained_by": "me",
	}
	key := pick(r, slices.Sorted(maps.Keys(keys))...)
	if m.Config[key] = keys[key]; key == "layer_types" {
		m.Config["sliding_window"] = keys["sliding_window"]
	}
	return "set " + key
}

func TestAnExportComputesWhatTransformersDoesOrIsRefused(t *testing.T) {
	cases, refused := 240, 0
	if testing.Short() {
		cases = 48
	}
	var parities []parity
	for seed := range cases {
		r := rand.New(rand.NewPCG(uint64(seed), 12))
		family := pick(r, testmodel.Writers()...)
		model := testmodel.Family(family)
		name := fmt.Sprintf("seed %d, %s, %s", seed, family.Name, mutations[seed%len(mutations)](model, r))
		source := model.Dir(t)
		for _, target := range []string{"gguf", pick(r, "mlx", "safetensors")} {
			out := filepath.Join(t.TempDir(), "f32."+strings.TrimSuffix(target, "tensors"))
			command := exec.CommandContext(t.Context(), binary(t), "quantize", source, "--scheme", "f32", "--target", target, "-o", out)
			printed, err := command.CombinedOutput()
			if err == nil && strings.Contains(string(printed), "for contexts of up to 4 tokens") {
				continue // which the test's text is longer than
			}
			if err == nil {
				parities = append(parities, parity{name + ", in " + target, source, out, 0.01})
			} else if refused++; command.ProcessState.ExitCode() != 1 || exists(out) || !strings.Contains(string(printed), source) {
				t.Errorf("%s, in %s: %v: %s", name, target, err, printed)
			}
		}
	}
	t.Logf("%d exports, %d refusals", len(parities), refused)
	if len(parities) < cases/2 || refused < cases/2 {
		t.Error("the cases are too much alike")
	}
	checkParities(t, parities)
}
