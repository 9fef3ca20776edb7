package ioformats

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gqtui/internal/testmodel"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

const query = "model.layers.0.self_attn.q_proj"

func renamed(m *testmodel.Model, rename func(string) string) {
	for i, tensor := range m.Tensors {
		m.Tensors[i].Name, m.Tensors[i].Values = rename(tensor.Name), tensor.Floats()
	}
}

func without(m *testmodel.Model, name string) {
	m.Tensors = slices.DeleteFunc(m.Tensors, func(t testmodel.Tensor) bool { return t.Name == name })
}

func ofFamily(name string) *testmodel.Model {
	return testmodel.Family(testmodel.Named(name))
}

func inFP8(m *testmodel.Model, extra ...testmodel.Tensor) {
	without(m, query+".weight")
	m.Tensors = append(append(m.Tensors, extra...), repeated(query+".weight", "F8_E4M3", e4m3Two, 256, 256), f32(query+".weight_scale", []int{1}, 1))
}

func TestWhatIsNotUnderstoodIsCarriedOrRefused(t *testing.T) {
	type model = *testmodel.Model
	key := func(name string, value any) func(model) { return func(m model) { m.Config[name] = value } }
	for want, c := range map[string]struct {
		reach  checkpoint.Reach
		change func(model)
	}{
		`"score.weight"`: {checkpoint.Beside, func(m model) { m.Add("score.weight", 2, 256) }},
		"LlamaForSequenceClassification": {checkpoint.Within, func(m model) { // it has no head to run
			without(m, "lm_head.weight")
			m.Config["architectures"] = []string{"LlamaForSequenceClassification"}
		}},
		"modules.json": {checkpoint.Within, func(m model) {
			m.Files["modules.json"], m.Files["2_Dense/model.safetensors"], m.Files["sentence_bert_config.json"] = `[{"path": "2_Dense"}]`, "\xff\xfe\x00", "{}"
		}},
		"layers.2.mlp":              {checkpoint.Beside, func(m model) { m.Add("model.layers.2.mlp.up_proj.weight", 512, 256) }},
		"q_norm":                    {checkpoint.Within, func(m model) { m.Add("model.layers.1.self_attn.q_norm.weight", 64) }},
		"logit_scale = 0.5":         {checkpoint.Within, key("logit_scale", 0.5)},
		"is_causal = false":         {checkpoint.Within, key("is_causal", false)},
		"final_logit_softcapping":   {checkpoint.Within, key("final_logit_softcapping", 30)},
		"rope_scaling.spiral":       {checkpoint.Within, key("rope_scaling", object{"rope_type": "default", "spiral_section": []int{8, 24}})},
		"dynamic":                   {checkpoint.Within, key("rope_scaling", object{"rope_type": "dynamic", "factor": 2})},
		"auto_map.AutoModel":        {checkpoint.Within, key("auto_map", object{"AutoModel": "modeling_x.BiLlama"})},
		"model.norm.weight":         {checkpoint.Broken, func(m model) { without(m, "model.norm.weight") }},
		"are not zero":              {checkpoint.Broken, func(m model) { m.Add(query+".bias", 256) }},
		"the same tensor":           {checkpoint.Broken, func(m model) { m.Add("norm.weight", 256) }},
		`begin with "student."`:     {checkpoint.Broken, func(m model) { renamed(m, func(name string) string { return "student." + name }) }},
		"no config.json":            {checkpoint.Broken, func(m model) { m.Config = nil }},
		"names no model_type":       {checkpoint.Broken, func(m model) { delete(m.Config, "model_type") }},
		"other.safetensors":         {checkpoint.Broken, key("transformers_weights", "other.safetensors")},
		"module dense is not":       {checkpoint.Broken, func(m model) { m.Files["modules.json"], m.Files["dense/config.json"] = `[{"path": "dense"}]`, "{}" }},
		"value_head.bin":            {checkpoint.Broken, func(m model) { m.Files["value_head.bin"] = "PK" }},
		"adapter_config.json":       {checkpoint.Broken, func(m model) { m.Add(query+".lora_A.weight", 2, 256) }},
		"pre_quant_scale":           {checkpoint.Broken, func(m model) { inFP8(m, testmodel.Tensor{Name: query + ".pre_quant_scale", Shape: []int{256}}) }},
		"turns the activations as ": {checkpoint.Broken, key("quantization_config", object{"transform_config": object{"v": object{"apply": []object{{"location": "input"}}}}})},
	} {
		t.Run(want, func(t *testing.T) {
			m := testmodel.Tiny()
			c.change(m)
			source := open(t, m.Dir(t))
			wantError(t, exportOf(t, source, target.GGUF, "q8_0", "x.gguf").Check(), want)
			wantError(t, exportOf(t, source, target.MLX, "affine8_g32", "x").Check(), want)
			if copied := exportOf(t, source, target.Safetensors, "keep", "x"); c.reach == checkpoint.Broken {
				wantError(t, copied.Check(), want)
				return
			}
			if runs := source.Runnable() == nil; runs != (c.reach == checkpoint.Beside) {
				t.Errorf("it can be run: %v", runs)
			}
			for _, path := range []string{"x", "x.safetensors"} { // the copy is as doubtful as its source
				back := roundTrip(t, exportOf(t, source, target.Safetensors, "keep", path))
				if wantError(t, target.GGUF.Refusal(back), want); len(back.Side) != len(source.Side) {
					t.Errorf("%s has %d of %d side files", path, len(back.Side), len(source.Side))
				}
			}
		})
	}
}

func TestWhatIsHarmlessChangesNoExport(t *testing.T) {
	type model = *testmodel.Model
	prefixed := func(prefix string) func(model) {
		return func(m model) { renamed(m, func(name string) string { return prefix + name }) }
	}
	plain := open(t, testmodel.Tiny().Dir(t))
	for name, change := range map[string]func(model){
		"compiled": prefixed("_orig_mod."), "data-parallel": prefixed("module._orig_mod."), "PEFT": prefixed("base_model.model."),
		"FSDP": func(m model) {
			renamed(m, strings.NewReplacer(".mlp.", "._fsdp_wrapped_module._checkpoint_wrapped_module.mlp.").Replace)
			m.Config["architectures"] = []string{"FSDPLlamaForCausalLM"}
		},
		"zero biases":  func(m model) { m.Tensors = append(m.Tensors, repeated(query+".bias", "F16", "\x00", 256)) },
		"cache scales": func(m model) { m.Add("model.layers.0.self_attn.k_scale") },
		"a trainer's": func(m model) {
			m.Files["optimizer.pt"], m.Files["train.py"], m.Files["pytorch_model.bin"] = "PK", "token", "PK"
		},
		"idle keys": func(m model) {
			m.Config["rope_interleaved"], m.Config["logit_scale"], m.Config["attention_dropout"], m.Config["n_layer"] = false, 1, 0.1, 7
		},
	} {
		m := testmodel.Tiny()
		change(m)
		source := open(t, m.Dir(t))
		for to, path := range map[*target.Target]string{target.GGUF: "x.gguf", target.MLX: "x", target.Safetensors: "x"} {
			back := roundTrip(t, exportOf(t, source, to, "keep", path))
			same := func(a, b *checkpoint.Tensor) bool { return a.Name == b.Name && slices.Equal(values(a), values(b)) }
			if config := string(must(back.SideFiles())(t)[folder.Config]); !slices.EqualFunc(back.Tensors, plain.Tensors, same) ||
				!strings.Contains(config, `"LlamaForCausalLM"`) || len(back.LeftOutFiles) > 0 {
				t.Errorf("%s to %s is another model, with %s and %v", name, to, config, back.LeftOutFiles)
			}
		}
	}
}

func TestATiedHeadIsDroppedOnlyIfEqualThroughout(t *testing.T) {
	for _, changed := range []int{-1, 256*7 + 3} {
		m := testmodel.Tiny()
		m.Config["tie_word_embeddings"] = true
		head := m.Tensor("lm_head.weight")
		if head.Values = slices.Clone(m.Tensor("model.embed_tokens.weight").Values); changed >= 0 {
			head.Values[changed] = 1
		}
		back := roundTrip(t, exportOf(t, open(t, m.Dir(t)), target.GGUF, "keep", "x.gguf"))
		if back.Config.TiedHead != (changed < 0) {
			t.Errorf("with weight %d changed, tied is %v", changed, back.Config.TiedHead)
		}
	}
}

func TestSideFilesGoWithTheModelAndNothingElseDoes(t *testing.T) {
	m := testmodel.Tiny()
	m.Config["model_type"], m.Config["auto_map"] = "novel", object{"AutoModelForCausalLM": "novel.Novel"}
	carried := []string{"LICENSE", "additional_chat_templates/rag.jinja", "kernels.py", "novel.py", "spiece.model"}
	for _, name := range append(carried, "train.py", "README.md", "notes.txt") {
		m.Files[name] = "from .kernels import run"
	}
	dir := m.Dir(t)
	must(0, os.Symlink(writeFile(t, filepath.Join(t.TempDir(), "key"), "secret"), filepath.Join(dir, "NOTICE")))(t)
	source := open(t, dir)
	e := exportOf(t, source, target.MLX, "keep", "x")
	roundTrip(t, e)
	want := slices.Concat(carried, []string{"config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"})
	if got := must(folder.List(e.Path))(t); !slices.Equal(got, slices.Sorted(slices.Values(want))) || len(source.LeftOutFiles) != 4 {
		t.Errorf("wrote %v, and left out %v", got, source.LeftOutFiles)
	}
	must(0, writeTo(t, exportOf(t, open(t, testmodel.Tiny().Dir(t)), target.MLX, "keep", "x"), e.Path, true))(t)
	if got := listing(t, e.Path); len(got) != 4 {
		t.Errorf("an export over it leaves %v", got)
	}
}

func TestOnlyAListedModuleIsCopied(t *testing.T) {
	m := testmodel.Tiny()
	m.Files["modules.json"], m.Files["1_Pooling/config.json"], m.Files["2_Data/train.jsonl"] = `[{"path": "1_Pooling"}]`, "{}", "private"
	back := roundTrip(t, exportOf(t, open(t, m.Dir(t)), target.Safetensors, "keep", "x"))
	if got := listing(t, filepath.Dir(back.Path)); !slices.Contains(got, "1_Pooling") || slices.Contains(got, "2_Data") {
		t.Errorf("wrote %v", got)
	}
}

func TestTheCardAndTheSamplingReachAGGUF(t *testing.T) {
	m := testmodel.Tiny()
	m.Files["README.md"] = "---\r\nlicense: apache-2.0\r\nbase_model:\r\n- owner/base\r\n- /home/me/base\r\nlanguage: [no, en]\r\n---\r\n# Tiny"
	m.Files["generation_config.json"] = object{"temperature": 0.5, "top_k": 20}
	m.Files["additional_chat_templates/tool-use.jinja"] = "T"
	metadata := roundTrip(t, exportOf(t, open(t, m.Dir(t)), target.GGUF, "keep", "x.gguf")).GGUF.Metadata
	for key, want := range (object{
		"general.license": "apache-2.0", "general.base_model.count": uint32(1), "general.base_model.0.repo_url": "https://huggingface.co/owner/base",
		"general.sampling.temp": float32(0.5), "general.sampling.top_k": int32(20), "tokenizer.chat_template.tool_use": "T",
	}) {
		if got := metadata.Get(key); got != want {
			t.Errorf("%s is %v, want %v", key, got, want)
		}
	}
	if got, _ := metadata.Get("general.languages").([]string); !slices.Equal(got, []string{"no", "en"}) {
		t.Errorf("the languages are %q", got)
	}
}

func TestATokenizerSavedForTrainingIsSetRight(t *testing.T) {
	m := testmodel.Tiny()
	definition, settings := m.Files["tokenizer.json"].(object), m.Files["tokenizer_config.json"].(object)
	definition["truncation"], settings["add_eos_token"] = object{"max_length": 8}, true
	settings["eos_token"], m.Config["eos_token_id"] = "<|endoftext|>", testmodel.PadToken // only the template knows <|im_end|>
	source := open(t, m.Dir(t))

	v := must(dialect.ReadVocabulary(roundTrip(t, exportOf(t, source, target.GGUF, "keep", "x.gguf")).GGUF.Metadata))(t)
	if v.AddEOS || v.EOT != testmodel.EndToken {
		t.Errorf("the GGUF adds EOS: %v, and ends a turn with %d", v.AddEOS, v.EOT)
	}
	back := roundTrip(t, exportOf(t, source, target.MLX, "keep", "x"))
	for file, want := range map[string]string{"tokenizer.json": `"truncation":null`, "tokenizer_config.json": `"add_eos_token":false`, "generation_config.json": "[256,258]"} {
		if text := string(must(back.ReadSide(file))(t)); !strings.Contains(text, want) {
			t.Errorf("no %s in %s: %.300s", want, file, text)
		}
	}
}

func TestAnMLXExportHasOneFloatType(t *testing.T) {
	m := testmodel.Tiny()
	without(m, query+".weight")
	m.Tensors = append(m.Tensors, repeated(query+".qweight", "I32", "\x21\x43", 32, 256), repeated(query+".qzeros", "I32", "\x77", 2, 32),
		testmodel.Tensor{Name: query + ".scales", Shape: []int{2, 256}})
	quantized := roundTrip(t, exportOf(t, open(t, testmodel.Tiny().Dir(t)), target.GGUF, "q8_0", "x.gguf"))
	for _, source := range []*checkpoint.Checkpoint{open(t, m.Dir(t)), quantized} {
		for _, scheme := range exportOf(t, source, target.MLX, "keep", "x").Schemes {
			if scheme != quant.BF16 && scheme != quant.Affine(4, 128, quant.BF16) {
				t.Errorf("%s has a %s with scales in %v", source.Format, scheme, scheme.ScaleType())
			}
		}
	}
}

func TestLlama3RopeComesBackFromAGGUF(t *testing.T) {
	for _, keys := range [][4]float64{{8, 1, 4, 8192}, {32, 1, 4, 8192}, {8, 1, 4, 64}, {4, 2, 16, 1024}} {
		m := testmodel.Tiny()
		m.Config["rope_theta"], m.Config["rope_scaling"] = 5e5, object{
			"rope_type": "llama3", "factor": keys[0], "low_freq_factor": keys[1], "high_freq_factor": keys[2], "original_max_position_embeddings": keys[3],
		}
		source := open(t, m.Dir(t))
		back := roundTrip(t, exportOf(t, roundTrip(t, exportOf(t, source, target.GGUF, "keep", "x.gguf")), target.MLX, "keep", "x"))
		if !slices.EqualFunc(back.Config.Rope.Frequencies(1), source.Config.Rope.Frequencies(1), func(a, b float32) bool { return max(a/b, b/a) < 1.00002 }) {
			t.Errorf("%v came back as %+v", keys, back.Config.Rope)
		}
	}
}

func TestNoExportIsWrittenThatItsRuntimeMisreads(t *testing.T) {
	gemma := ofFamily("gemma3_text")
	gemma.Config["sliding_window_pattern"] = 7
	for to, path := range map[*target.Target]string{target.GGUF: "x.gguf", target.MLX: "x"} {
		wantError(t, exportOf(t, open(t, gemma.Dir(t)), to, "keep", path).Check(), "a window in every layer")
	}
	mistral := ofFamily("mistral")
	mistral.Config["sliding_window"] = 128
	if back := roundTrip(t, exportOf(t, open(t, mistral.Dir(t)), target.GGUF, "keep", "x.gguf")); back.Config.Context != 128 {
		t.Errorf("a window of 128 that llama.cpp ignores leaves a context of %d", back.Config.Context)
	}
	mistral.Files["tokenizer.json"].(object)["normalizer"] = object{"type": "NFKC"}
	wantError(t, exportOf(t, open(t, mistral.Dir(t)), target.GGUF, "keep", "x.gguf").Check(), "NFKC")
}
