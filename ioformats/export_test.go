package ioformats

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gqtui/internal/arch"
	"gqtui/internal/testmodel"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// awkward is a lone file with shapes that few schemes fit, and tensors that are only carried along.
func awkward(t *testing.T) *checkpoint.Checkpoint {
	t.Helper()
	return open(t, testmodel.File(t, nil, []testmodel.Tensor{
		{Name: "wide.weight", Shape: []int{83, 512}},
		{Name: "even.weight", Shape: []int{128, 256}},
		{Name: "half.weight", Shape: []int{5, 576}, DType: "F16"},
		{Name: "bare", Shape: []int{3, 256}, DType: "F32"},
		{Name: "ragged.weight", Shape: []int{7, 173}},
		{Name: "conv.weight", Shape: []int{4, 2, 3, 3}},
		{Name: "stack.weight", Shape: []int{2, 3, 256}},
		{Name: "wide.bias", Shape: []int{83}},
		{Name: "scalar", Shape: []int{}},
		{Name: "empty", Shape: []int{0, 32}, DType: "F32"},
		{Name: "ids", Shape: []int{2}, DType: "I64", Raw: []byte("0123456789abcde\xff")},
	}...))
}

func TestEverySchemeOfEveryTarget(t *testing.T) {
	c := awkward(t)
	for _, target := range target.All() {
		for _, scheme := range target.Schemes() {
			t.Run(target.Name+"/"+scheme.Name, func(t *testing.T) {
				t.Parallel()
				file := "x" + target.Suffix(c)
				back := roundTrip(t, exportOf(t, c, target, scheme.Name, file))
				if got := back.Tensor("even.weight").Scheme; got != scheme.Name {
					t.Errorf("a tensor that every scheme fits became %s", got)
				}
				for i, kept := range roundTrip(t, exportOf(t, back, target, "keep", file)).Tensors {
					if !bytes.Equal(kept.Parts[0].Data, back.Tensors[i].Parts[0].Data) {
						t.Errorf("keep changed %s", kept.Name)
					}
				}
			})
		}
	}
}

func TestEveryFamilyInEveryTarget(t *testing.T) {
	for _, family := range arch.Families() {
		t.Run(family.Name, func(t *testing.T) {
			t.Parallel()
			c := open(t, testmodel.Family(family).Dir(t))
			must(c.Config, c.ConfigErr)(t)
			for _, e := range []Export{
				exportOf(t, c, target.MLX, "affine8_g64", "out"), exportOf(t, c, target.CompressedTensors, "nvfp4", "out"),
				exportOf(t, c, target.Safetensors, "int8_asym_tensor", "x.safetensors"), exportOf(t, c, target.Safetensors, "keep", "out"),
			} {
				must(roundTrip(t, e).Tokenizer())(t)
			}
			if family.Name == "xlm-roberta" { // a GGUF of it is one of bert
				return
			}
			fromGGUF := roundTrip(t, exportOf(t, c, target.GGUF, "q8_0", "x.gguf"))
			must(roundTrip(t, exportOf(t, fromGGUF, target.MLX, "bf16", "out")).Tokenizer())(t)
			for i, kept := range roundTrip(t, exportOf(t, fromGGUF, target.GGUF, "keep", "x.gguf")).Tensors {
				if !bytes.Equal(kept.Parts[0].Data, fromGGUF.Tensors[i].Parts[0].Data) {
					t.Errorf("keep changed %s", kept.Name)
				}
			}
		})
	}
}

func TestEveryFamilyOpensInFP8(t *testing.T) {
	for _, family := range arch.Families() {
		fp8, floats := testmodel.Family(family), testmodel.Family(family)
		for i, tensor := range floats.Tensors {
			if len(tensor.Shape) != 2 || !strings.HasSuffix(tensor.Name, "proj.weight") || family.Name == "gpt2" {
				continue
			}
			codes := testmodel.Tensor{Name: tensor.Name, DType: "F8_E4M3", Shape: tensor.Shape, Raw: []byte("\x38\xb0\x41\x29\xc3\x30\x12")}
			scales := testmodel.Tensor{Name: tensor.Name + "_scale_inv", DType: "F32", Shape: []int{(tensor.Shape[0] + 127) / 128, (tensor.Shape[1] + 127) / 128}}
			floats.Tensors[i].DType, floats.Tensors[i].Values = "F32", values(open(t, testmodel.File(t, nil, codes, scales)).Tensors[0])
			fp8.Tensors = append(fp8.Tensors, scales)
			fp8.Tensors[i] = codes
		}
		got := open(t, fp8.Dir(t))
		must(got, got.Runnable())(t)
		for _, want := range open(t, floats.Dir(t)).Tensors {
			wantClose(t, family.Name+" "+want.Name, values(got.Tensor(want.Name)), values(want))
		}
	}
}

func TestSplits(t *testing.T) {
	c := open(t, testmodel.Tiny().Dir(t))
	for file, to := range map[string]*target.Target{"x.gguf": target.GGUF, "out": target.MLX} {
		e := exportOf(t, c, to, "bf16", file)
		e.SplitBytes = 1 << 20
		back := roundTrip(t, e)
		if !strings.Contains(back.Path, "-00001-of-00003.") {
			t.Fatalf("the first file is %s", back.Path)
		}
		if whole := open(t, strings.Replace(back.Path, "00001", "00003", 1)); len(whole.Tensors) != len(c.Tensors) {
			t.Errorf("the last file leads to %d of %d tensors", len(whole.Tensors), len(c.Tensors))
		}
		if to == target.GGUF {
			must(0, os.Rename(back.Path, e.Path))(t)
			wantError(t, openError(t, e.Path), "split 1 of 3")
		}
	}
}

func TestSubstitutes(t *testing.T) {
	lone, model := awkward(t), open(t, testmodel.Tiny().Dir(t))
	for _, test := range []struct {
		target              *target.Target
		tensor              *checkpoint.Tensor
		asked, want, reason string
	}{
		{target.GGUF, lone.Tensor("wide.weight"), "Q4_K", "q4_k", ""},
		{target.GGUF, lone.Tensor("half.weight"), "q4_k", "q5_0", "rows of 576"},
		{target.GGUF, lone.Tensor("half.weight"), "q6_k", "q8_0", "block of 256"},
		{target.GGUF, lone.Tensor("ragged.weight"), "q4_k", "f16", "rows of 173"},
		{target.GGUF, lone.Tensor("wide.weight"), "affine8_g64", "bf16", "does not hold"},
		{target.GGUF, model.Tensor("model.norm.weight"), "f16", "f32", "vectors"},
		{target.MLX, lone.Tensor("half.weight"), "affine4_g128", "affine4_g64", "rows of 576"},
		{target.MLX, lone.Tensor("ragged.weight"), "mxfp4", "bf16", "rows of 173"},
		{target.CompressedTensors, model.Tensors[0], "nvfp4", "bf16", "only linear"},
	} {
		got, reason := test.target.Substitute(test.tensor, test.asked)
		if got.Name != test.want || !strings.Contains(reason, test.reason) || (reason == "") != (test.reason == "") {
			t.Errorf("%s for %s in %s: %s, because %q", test.asked, test.tensor.Name, test.target, got, reason)
		}
	}
	if got, _ := target.MLX.Substitute(lone.Tensor("half.weight"), "affine4_g64"); got != quant.Affine(4, 64, quant.F16) {
		t.Error("the scales of an F16 tensor are not F16")
	}
}

func TestGGUFVocabulary(t *testing.T) {
	model := testmodel.Tiny()
	settings, _ := model.Files["tokenizer_config.json"].(map[string]any)
	delete(settings, "chat_template")
	model.Files["chat_template.jinja"] = "{{ messages[0].content }}"
	c := open(t, model.Dir(t))
	metadata := roundTrip(t, exportOf(t, c, target.GGUF, "keep", "x.gguf")).GGUF.Metadata
	if v := must(dialect.ReadVocabulary(metadata))(t); len(v.Tokens) != 320 || v.EOS != testmodel.EndToken || v.Template != model.Files["chat_template.jinja"] {
		t.Errorf("%d tokens, end %d, template %q", len(v.Tokens), v.EOS, v.Template)
	}
	folder := filepath.Dir(roundTrip(t, exportOf(t, c, target.MLX, "keep", "out")).Path)
	if names := listing(t, folder); !slices.Contains(names, "chat_template.jinja") {
		t.Errorf("the folder has %v", names)
	}

	dims := testmodel.Small()
	dims.Vocab = testmodel.Tokens - 1
	short := testmodel.Llama(dims)
	short.Files = model.Files
	_, err := write(t, exportOf(t, open(t, short.Dir(t)), target.GGUF, "keep", "x.gguf"))
	wantError(t, err, "299", "300")
}

// multimodal returns a Gemma 3 with a vision part, named as transformers holds it in memory.
func multimodal() *testmodel.Model {
	model := testmodel.Family(testmodel.Named("gemma3_text"))
	model.Config = map[string]any{"model_type": "gemma3", "text_config": model.Config}
	for i, tensor := range model.Tensors {
		model.Tensors[i].Name = strings.Replace(tensor.Name, "model.", "model.language_model.", 1)
	}
	model.Add("model.vision_tower.encoder.layers.0.self_attn.q_proj.weight", 64, 64)
	return model
}

func TestMultimodal(t *testing.T) {
	c := open(t, multimodal().Dir(t))
	vision := c.Tensors[len(c.Tensors)-1]
	for _, to := range target.All() {
		if leftOut := to.LeftOut(vision) != ""; leftOut != (to == target.GGUF) || vision.Role != arch.Other {
			t.Errorf("%s: %s has role %s; left out: %v", to, vision.Name, vision.Role, leftOut)
		}
	}
	e := exportOf(t, c, target.MLX, "affine4_g64", "out")
	e.Schemes[c.Tensor("model.language_model.layers.1.mlp.down_proj.weight").Index] = quant.Affine(6, 32, quant.BF16)
	must(write(t, e))(t)
	var config struct{ Quantization map[string]any }
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(e.Path, folder.Config)))(t), &config))(t)
	const want = `{"bits":4,"group_size":64,"language_model.model.layers.1.mlp.down_proj":{"bits":6,"group_size":32,"mode":"affine"},"mode":"affine"}`
	if got := string(checkpoint.Marshal(config.Quantization, "")); got != want {
		t.Errorf("the config has %s", got)
	}
	if back := open(t, e.Path); back.ConfigErr != nil || len(back.Tensors) != len(c.Tensors) {
		t.Errorf("%d of %d tensors came back; %v", len(back.Tensors), len(c.Tensors), back.ConfigErr)
	}
}

func TestLinkedTensorsGoTogether(t *testing.T) {
	c := open(t, testmodel.Tiny().Dir(t))
	e := exportOf(t, c, target.CompressedTensors, "nvfp4", "out")
	e.Schemes[c.Tensor("model.layers.0.self_attn.k_proj.weight").Index] = quant.BF16
	_, err := write(t, e)
	wantError(t, err, "q_proj", "k_proj", "both or neither")
}

func TestWhatATargetCannotHoldIsRefused(t *testing.T) {
	for target, tensor := range map[*target.Target]testmodel.Tensor{
		target.GGUF: {Name: "mask", Shape: []int{1}, DType: "BOOL", Raw: []byte{1}},
		target.MLX:  {Name: "wide", Shape: []int{1}, DType: "F64", Raw: make([]byte, 8)},
		target.JSON: {Name: "broken", Shape: []int{1}, Values: []float32{float32(math.NaN())}},
	} {
		e := exportOf(t, open(t, testmodel.File(t, nil, tensor)), target, "keep", "x")
		_, err := write(t, e)
		wantError(t, err, tensor.Name, "use target safetensors")
		if left := listing(t, filepath.Dir(e.Path)); left != nil {
			t.Errorf("%s left %v", target, left)
		}
	}
}

func TestOneFileCarriesABinaryTokenizer(t *testing.T) {
	model := testmodel.Tiny()
	model.Files = map[string]any{"tokenizer.model": "\n\xff\x00"}
	back := roundTrip(t, exportOf(t, open(t, model.Dir(t)), target.Safetensors, "keep", "x.safetensors"))
	if got := string(must(back.SideFiles())(t)["tokenizer.model"]); got != model.Files["tokenizer.model"] {
		t.Errorf("got %q", got)
	}
}

func TestLaterLayoutIsRefused(t *testing.T) {
	wantError(t, openError(t, testmodel.File(t, map[string]string{checkpoint.VersionKey: "2"})), "later gqtui")
}

func TestMLXConfigHasTheOlderRopeKeys(t *testing.T) {
	model := testmodel.Tiny()
	delete(model.Config, "rope_theta")
	delete(model.Config, "tie_word_embeddings")
	model.Config["rope_parameters"] = object{"rope_type": "linear", "rope_theta": 5e5, "factor": 2.5}
	dir := filepath.Dir(roundTrip(t, exportOf(t, open(t, model.Dir(t)), target.MLX, "keep", "out")).Path)
	config := string(must(os.ReadFile(filepath.Join(dir, folder.Config)))(t))
	for _, want := range []string{"\n  \"rope_theta\": 500000.0", `"type": "linear"`, `"tie_word_embeddings": false`} {
		if !strings.Contains(config, want) {
			t.Errorf("%s is not in %s", want, config)
		}
	}
}
