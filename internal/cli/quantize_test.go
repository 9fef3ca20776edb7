package cli

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"gqtui/internal/testmodel"
)

// checkExport holds an export to what stats promised, and to what inspect then finds.
func checkExport(t *testing.T, model, name, target string, plan ...string) {
	t.Helper()
	out := temp(t, name)
	promised := query(t, append([]string{"stats", model, "--target", target}, plan...)...)
	written := query(t, append([]string{"quantize", model, "-o", out}, plan...)...)
	written.expect(t, object{"target": target})
	size := len(content(t, out))
	written.child("total").expect(t, object{"file_bytes": size})
	if total := promised.child("total"); total["estimated"] == nil {
		total.expect(t, object{"file_bytes": size})
	}
	found := query(t, "inspect", out)
	for _, tensor := range written.list("tensors") {
		name := tensor["name"].(string)
		promised.tensor(name).expect(t, object{"scheme": tensor["scheme"], "bytes": tensor["bytes"], "lossless": tensor["lossless"]})
		found.tensor(name).expect(t, object{"scheme": tensor["scheme"], "stored_name": tensor["stored_name"], "shape": tensor["shape"]})
	}
}

func TestExportsAreWhatStatsPromised(t *testing.T) {
	model := testmodel.Tiny().Dir(t)
	checkExport(t, model, "x.gguf", "gguf", "--preset", "q4_k_m")
	checkExport(t, model, "no-suffix", "gguf", "--scheme", "q8_0")
	checkExport(t, model, "mlx", "mlx", "--scheme", "affine4_g64", "--set", "*.down_proj=affine6_g32")
	checkExport(t, model, "nvfp4", "compressed-tensors", "--scheme", "nvfp4")
	checkExport(t, model, "ints.safetensors", "safetensors", "--scheme", "int4_asym_channel")
	checkExport(t, model, "x.json", "json", "--scheme", "int8_sym_tensor")
	checkExport(t, model, "ternary.safetensors", "safetensors", "--preset", "ternary")
}

func TestALoneFileStartsAtAffine8(t *testing.T) {
	path := testmodel.File(t, nil, testmodel.Tensor{Name: "unet.w", Shape: []int{4, 64}})
	r := query(t, "quantize", path, "--target", "mlx", "-o", temp(t, "x.safetensors"))
	r.tensor("unet.w").expect(t, object{"scheme": "affine8_g32"})
}

func TestTernaryReport(t *testing.T) {
	matrix := func(name string, rows int) testmodel.Tensor {
		return testmodel.Tensor{Name: name, Shape: []int{rows, 32}}
	}
	kept := []testmodel.Tensor{matrix("small", 31), matrix("Token_EMBED", 64), matrix("a.LayerNorm.w", 64), matrix("lm_head", 64), matrix("a.bias", 64)}
	path := testmodel.File(t, nil, append(kept, matrix("a", 32), matrix("b", 256))...)
	r := query(t, "quantize", path, "--preset", "ternary", "-o", temp(t, "x.safetensors"))
	r.child("total").expect(t, object{
		"tensors_quantized": 2, "weights_quantized": 288 * 32, "tensors_kept": 5, "weights_kept": 287 * 32,
		"sparsity": (r.tensor("a").number("sparsity") + r.tensor("b").number("sparsity")) / 2,
	})
	contains(t, succeed(t, "quantize", path, "--preset", "ternary", "-o", temp(t, "x.safetensors")).stdout, "Token_EMBED", "mean sparsity")
	query(t, "stats", testmodel.File(t, nil, kept...), "--preset", "ternary").child("total").expect(t, object{"compression_ratio": 1})

	changed := query(t, "stats", path, "--recipe", write(t, "r.toml", "preset = 'ternary'\n[keep]\nbelow = 0\nnames = ['head']"))
	for name, want := range map[string]string{"small": "ternary", "Token_EMBED": "ternary", "lm_head": "bf16", "a.bias": "bf16"} {
		changed.tensor(name).expect(t, object{"scheme": want})
	}
}

func TestForce(t *testing.T) {
	model, out := testmodel.Tiny().Dir(t), write(t, "x.gguf", "precious")
	fail(t, exitFailed, "--force", "quantize", model, "--scheme", "q8_0", "-o", out)
	if string(content(t, out)) != "precious" {
		t.Error("OUT was replaced")
	}
	succeed(t, "quantize", model, "--scheme", "q8_0", "-o", out, "--force")
	before := content(t, out)
	fail(t, exitFailed, "source", "quantize", out, "--scheme", "q4_0", "-o", filepath.Dir(out)+"/./x.gguf", "--force")
	fail(t, exitFailed, "source", "quantize", model, "--recipe", out, "-o", out, "--force")
	if !bytes.HasPrefix(before, []byte("GGUF")) || !bytes.Equal(content(t, out), before) {
		t.Error("the export is not as it was written")
	}
}

func TestAnExportCanBeReproduced(t *testing.T) {
	model, first := testmodel.Tiny().Dir(t), temp(t, "x.gguf")
	recipe := write(t, "mix.toml", "preset = 'q4_k_m'\nmethod = 'nearest'\nrule = [{match = '*.up_proj', layers = [-1], scheme = 'q5_1'}]")
	command := query(t, "quantize", model, "--recipe", recipe, "-o", first, "--threads", "1")["command"].(string)
	for _, args := range [][]string{
		strings.Fields(strings.TrimSuffix(command, "-o "+first))[1:],
		{"quantize", model, "--recipe", recipe, "--threads", "5"},
		{"quantize", model, "--recipe", write(t, "mix", query(t, "inspect", first).child("metadata")["gqtui.recipe"].(string))},
		{"quantize", model, "--recipe", first},
	} {
		again := temp(t, "x.gguf")
		succeed(t, append(args, "-o", again)...)
		if !bytes.Equal(content(t, again), content(t, first)) {
			t.Errorf("%q gives other bytes", args)
		}
	}
}

func TestAQuantizedModelServesAsARecipe(t *testing.T) {
	model, mixed, kept := testmodel.Tiny().Dir(t), temp(t, "mixed.gguf"), temp(t, "kept.gguf")
	want := query(t, "quantize", model, "--preset", "q4_k_m", "--set", "layers.0.*.up_proj=keep", "-o", mixed)
	succeed(t, "quantize", mixed, "--scheme", "keep", "-o", kept) // its recorded recipe says nothing of the mix
	got := query(t, "stats", model, "--recipe", kept)
	for _, tensor := range want.list("tensors") {
		got.tensor(tensor["name"].(string)).expect(t, object{"scheme": tensor["scheme"]})
	}
	fail(t, exitUsage, "is quantized", "stats", model, "--recipe", model)
}

func TestF32DecodesAnyCheckpoint(t *testing.T) {
	quantized, decoded := temp(t, "x.gguf"), temp(t, "x.safetensors")
	succeed(t, "quantize", testmodel.Tiny().Dir(t), "--preset", "q4_k_m", "-o", quantized)
	r := query(t, "quantize", quantized, "--scheme", "f32", "-o", decoded)
	r.expect(t, object{"target": "safetensors"})
	for _, tensor := range r.list("tensors") {
		tensor.expect(t, object{"scheme": "f32", "lossless": true})
	}
}

func TestSplit(t *testing.T) {
	r := query(t, "quantize", testmodel.Tiny().Dir(t), "--scheme", "q8_0", "--split", "0.5MB", "-o", temp(t, "x.gguf"))
	files := r["files"].([]any)
	if len(files) < 3 {
		t.Fatalf("wrote %v", files)
	}
	query(t, "inspect", files[1].(string)).child("total").expect(t, object{"file_bytes": r.child("total")["file_bytes"]})
}

func TestSplitsReplaceAFileButNeverTheirRecipe(t *testing.T) {
	model, out := testmodel.Tiny().Dir(t), temp(t, "x.gguf")
	first := strings.Replace(out, ".gguf", "-00001-of-00003.gguf", 1)
	plan := []string{"quantize", model, "--preset", "q8_0", "-o", out}
	succeed(t, plan...)
	fail(t, exitFailed, "already exists", append(plan, "--split", "600kB")...)
	contains(t, succeed(t, append(plan, "--split", "600kB", "--force")...).stdout, "Wrote "+first)
	if exists(out) {
		t.Error("the old file is still there")
	}
	fail(t, exitFailed, "never replaced", "quantize", model, "--recipe", first, "-o", out, "--force")
	succeed(t, "inspect", first)
}

func TestAnExportSaysWhatItIsAndWhatItLeavesOut(t *testing.T) {
	lone := testmodel.File(t, nil, testmodel.Tensor{Name: "w", Shape: []int{2, 32}})
	contains(t, asJSON(query(t, "quantize", lone, "--scheme", "q8_0", "-o", temp(t, "x.gguf"))["notes"]), "only a set of tensors")

	adapter := &testmodel.Model{Weights: "adapter_model.safetensors", Files: map[string]any{"adapter_config.json": `{"peft_type": "LORA"}`, "optimizer.pt": "PK"}}
	adapter.Add("base_model.model.model.norm.weight", 256)
	base := testmodel.Tiny().Dir(t)
	r := query(t, "quantize", adapter.Dir(t), "--base", base, "--scheme", "q8_0", "-o", temp(t, "x.gguf"))
	contains(t, r["command"].(string), "--base "+base)
	r.named("left_out_files", "optimizer.pt").expect(t, object{"reason": "a trainer's state"})
}

func TestARuleForOneStackOfExpertsReachesAllThree(t *testing.T) {
	out := temp(t, "x")
	r := query(t, "quantize", testmodel.Mixture(2, 8).Dir(t), "--scheme", "nvfp4", "--set", "*.1.*down_proj=bf16", "-o", out)
	r.tensor("model.layers.1.mlp.experts.up_proj.weight").expect(t, object{"scheme": "bf16"})
	r.tensor("model.layers.0.mlp.experts.up_proj.weight").expect(t, object{"scheme": "nvfp4"})
	// vLLM asks for Mixtral's experts too by these names, whatever the block is called.
	contains(t, string(content(t, filepath.Join(out, "config.json"))), `"re:.*\\.layers\\.1\\.\\w+\\.experts(\\..*)?$"`)
}

func TestASettingIsNeverSilentlyDropped(t *testing.T) {
	model := testmodel.Tiny().Dir(t)
	fail(t, exitUsage, "--preset is given more than once", "stats", model, "--preset", "q4_0", "--preset", "q8_0")
	fail(t, exitUsage, "--threads is given more than once", "--threads", "1", "inspect", model, "--threads", "2")
	t.Setenv("GQTUI_SIMD", "avx9")
	fail(t, exitFailed, `GQTUI_SIMD is "avx9"`, "inspect", model)
}
