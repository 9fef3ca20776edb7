//go:build interop

package interop

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gqtui/internal/llm/llmtest"
	"gqtui/internal/testmodel"
	"gqtui/ioformats/target"
)

// mlxLimit allows for mlx-lm's exact GELU in Gemma 1.
const mlxLimit = 3e-3

// A parity is an export, and the folder whose logits in transformers it must give in its own runtime.
type parity struct {
	name, source, export string
	limit                float64 // in standard deviations of the logits
}

func checkParities(t *testing.T, parities []parity) {
	t.Helper()
	args := []string{"gaps"}
	for _, p := range parities {
		args = append(args, p.source, p.export)
	}
	gaps := decode[map[string]any](t, python(t, "runtimes.py", args...))
	for _, p := range parities {
		if gap, ran := gaps[p.export].(float64); !ran {
			t.Errorf("%s: %v", p.name, gaps[p.export])
		} else if gap > p.limit {
			t.Errorf("%s: the logits differ by %.2g, over %g", p.name, gap, p.limit)
		} else {
			t.Logf("%s: %.2g", p.name, gap)
		}
	}
}

// dequantized returns a folder with the values that we read from a model.
func dequantized(t *testing.T, model string) string {
	t.Helper()
	return quantize(t, model, "floats", "--scheme", "f32", "--target", "safetensors").path
}

func TestEveryFamilyInItsRuntimes(t *testing.T) {
	var parities []parity
	models, _ := families(t)
	for _, family := range models {
		if !family.Portable {
			continue
		}
		source := family.Folder
		floats := quantize(t, source, "f32.gguf", "--scheme", "f32", "--no-vision").path // their tokenizer has no tokens for images
		mlx := quantize(t, source, "mlx", "--scheme", "affine4_g64", "--set", "*.1.*=affine6_g32").path
		parities = append(parities,
			parity{family.Name + " in llama.cpp", source, floats, 0.01},
			parity{family.Name + " in mlx-lm", source, quantize(t, source, "mlx", "--scheme", "keep", "--target", "mlx").path, mlxLimit},
			parity{family.Name + " quantized, in mlx-lm", dequantized(t, mlx), mlx, mlxLimit})
	}
	checkParities(t, parities)
}

func TestEveryFamilyFromGGUF(t *testing.T) {
	slow(t)
	var parities []parity
	for _, family := range testmodel.Writers() {
		source := testmodel.Family(family).Dir(t)
		floats := quantize(t, source, "f32.gguf", "--scheme", "f32").path
		parities = append(parities,
			parity{family.Name + " in transformers", source, dequantized(t, floats), 1e-4},
			parity{family.Name + " in mlx-lm", source, quantize(t, floats, "mlx", "--scheme", "f32", "--target", "mlx").path, mlxLimit})
	}
	checkParities(t, parities)
}

func TestMXFP4ExpertsAreCopied(t *testing.T) {
	model, random := testmodel.Family(testmodel.Named("gpt_oss")), rand.NewChaCha8([32]byte{})
	model.Config["quantization_config"] = map[string]any{"quant_method": "mxfp4"}
	for i, tensor := range model.Tensors {
		if len(tensor.Shape) == 3 {
			groups, codes := []int{tensor.Shape[0], tensor.Shape[2], tensor.Shape[1] / 32}, make([]byte, 10007)
			_, _ = random.Read(codes)
			model.Tensors[i] = testmodel.Tensor{Name: tensor.Name + "_blocks", DType: "U8", Shape: append(slices.Clip(groups), 16), Raw: codes}
			model.Tensors = append(model.Tensors, testmodel.Tensor{Name: tensor.Name + "_scales", DType: "U8", Shape: groups, Raw: []byte{120, 121, 119}})
		}
	}
	source := model.Dir(t)
	for _, tensor := range quantize(t, source, "mix.gguf", "--preset", "q4_k_m").Tensors {
		if len(tensor.Shape) == 3 && (tensor.Scheme != "mxfp4" || !tensor.Lossless) {
			t.Errorf("%s became %s, and is lossless: %v", tensor.Name, tensor.Scheme, tensor.Lossless)
		}
	}
	checkParities(t, []parity{
		{"in llama.cpp", source, quantize(t, source, "kept.gguf", "--scheme", "f32", "--set", "*experts*weight=mxfp4").path, 0.05},
		{"in mlx-lm", source, quantize(t, source, "mlx", "--scheme", "keep", "--target", "mlx").path, 0.01},
	})
}

var bufferLine = regexp.MustCompile(`(?:KV|RS) buffer size = +([\d.]+) MiB`)

func TestMemoryCountsWhatLlamaCppAllocates(t *testing.T) {
	const context = 2048
	for _, family := range testmodel.Writers() {
		if family.Name == "gpt2" { // it has fewer positions
			continue
		}
		path := quantize(t, testmodel.Family(family).Dir(t), "q8.gguf", "--scheme", "q8_0").path
		log, theirs := llama(t, "llama-completion", "-m", path, "-p", "a", "-n", "1", "-c", fmt.Sprint(context), "-no-cnv", "-fit", "off", "-v").stderr, 0.0
		for _, line := range bufferLine.FindAllStringSubmatch(log, -1) {
			theirs += decode[float64](t, line[1])
		}
		if ours := float64(target.GGUF.CacheBytes(llmtest.Open(t, path), context)) / (1 << 20); math.Abs(ours-theirs) > 0.02 {
			t.Errorf("%s: we count %.2f MiB, and llama.cpp takes %.2f", family.Name, ours, theirs)
		}
	}
}

// These configs leave a key to a default that the runtimes do not share, or say what transformers overrules.
func TestLooseConfigsInTheirRuntimes(t *testing.T) {
	slow(t)
	type keys = map[string]any
	factors := slices.Repeat([]float32{1.5, 2}, 16)
	long := keys{"original_max_position_embeddings": 512, "rope_scaling": keys{"type": "longrope", "short_factor": factors, "long_factor": factors}}
	var parities []parity
	for _, c := range []struct {
		family, targets string
		config          keys // nil removes a key
	}{
		{"llama", "gguf mlx", keys{"tie_word_embeddings": true}},
		{"llama", "gguf mlx", long},
		{"phi3", "gguf mlx", long},
		{"gemma2", "mlx", keys{"query_pre_attn_scalar": nil}},
		{"qwen2", "gguf mlx", keys{"rope_scaling": keys{"type": "yarn", "factor": 4.0}}},
	} {
		model := testmodel.Family(testmodel.Named(c.family))
		maps.Copy(model.Config, c.config)
		maps.DeleteFunc(model.Config, func(_ string, value any) bool { return value == nil })
		source := model.Dir(t)
		for target := range strings.FieldsSeq(c.targets) {
			export := quantize(t, source, "f32."+target, "--scheme", "f32", "--target", target).path
			parities = append(parities, parity{fmt.Sprint(c.family, " in ", target, slices.Sorted(maps.Keys(c.config))), source, export, 0.01})
		}
	}
	checkParities(t, parities)
}

func TestCompressedTensorsInTransformers(t *testing.T) {
	e := quantize(t, testmodel.Tiny().Dir(t), "nvfp4", "--scheme", "nvfp4", "--set", "*.1.mlp.*=bf16")
	checkSize(t, e)
	checkParities(t, []parity{{"nvfp4, run in BF16", dequantized(t, e.path), e.path, 0.1}})
}

func TestServedSchemesInTransformers(t *testing.T) {
	model := testmodel.Tiny()
	for i := range model.Tensors { // so that transformers decodes in F32
		model.Tensors[i].DType = "F32"
	}
	source := model.Dir(t)
	var parities []parity
	for _, choice := range []string{
		"w4a16_g128", "w4a16_g32_asym", "w8a16_g64", "w8a16_g128_asym", "fp8_channel", "fp8_block",
		"w4a16_g64_asym --set *.1.mlp.*=fp8_block --set *.0.self_attn.*=w8a16_g32 --set *.0.mlp.down*=f32",
	} {
		e := quantize(t, source, "served", append([]string{"--scheme"}, strings.Fields(choice)...)...)
		checkSize(t, e)
		parities = append(parities, parity{choice, dequantized(t, e.path), e.path, 1e-4})
	}
	checkParities(t, parities)
}

func TestWeOpenWhatCompressedTensorsWrites(t *testing.T) {
	slow(t)
	var parities []parity
	for scheme, arguments := range map[string]string{
		"w4a16_g64_asym": `{"num_bits": 4, "group_size": 64, "symmetric": false}`, "w8a16_g128": `{"num_bits": 8, "group_size": 128}`,
		"w3a16": `{"num_bits": 3, "strategy": "channel", "symmetric": false}`, "fp8_channel": `{"type": "float", "strategy": "channel"}`,
	} {
		theirs := filepath.Join(t.TempDir(), scheme)
		python(t, "runtimes.py", "compress", testmodel.Tiny().Dir(t), theirs, arguments)
		if listed := gqtui(t, "inspect", theirs); !strings.Contains(listed, " "+scheme+" ") {
			t.Errorf("%s is listed as\n%s", scheme, listed)
		}
		kept := quantize(t, theirs, "kept", "--scheme", "keep", "--target", "compressed-tensors").path
		parities = append(parities, parity{scheme, dequantized(t, theirs), theirs, 1e-4}, parity{scheme + ", kept", theirs, kept, 1e-4})
	}
	checkParities(t, parities)
}

func TestWeOpenWhatMLXConverts(t *testing.T) {
	converted := filepath.Join(t.TempDir(), "mlx")
	python(t, "runtimes.py", "convert", testmodel.Tiny().Dir(t), converted)
	var schemes []string
	for _, tensor := range decode[report](t, gqtui(t, "inspect", converted, "--json")).Tensors[:10] {
		schemes = append(schemes, tensor.Scheme)
	}
	const want = "affine4_g64 bf16 affine8_g32 affine2_g128 mxfp8 nvfp4 bf16 mxfp4 affine4_g64 affine5_g64"
	if got := strings.Join(schemes, " "); got != want {
		t.Errorf("we list %s", got)
	}
	floats := dequantized(t, converted)
	kept := quantize(t, converted, "mlx", "--scheme", "keep", "--target", "mlx").path
	checkParities(t, []parity{{"as converted", floats, converted, mlxLimit}, {"kept", floats, kept, mlxLimit}})
}

func TestSmolLM2InMLX(t *testing.T) {
	slow(t)
	for _, choice := range [][]string{{"--scheme", "affine8_g64"}, {"--scheme", "affine6_g64", "--set", "*mlp*=affine5_g32", "--set", "*v_proj*=mxfp8"}} {
		e := quantize(t, smolLM2, "mlx", choice...)
		checkSize(t, e)
		if answer := python(t, "runtimes.py", "answer", e.path, "What is the capital of France?"); !strings.Contains(answer, "Paris") {
			t.Errorf("%v answers %s", choice, answer)
		}
		checkParities(t, []parity{{strings.Join(choice, " "), dequantized(t, e.path), e.path, mlxLimit}})
	}
}

func TestSmolLM2InLlamaCpp(t *testing.T) {
	e := quantize(t, smolLM2, "q8_0.gguf", "--scheme", "q8_0")
	checkSize(t, e)
	splits := filepath.Join(t.TempDir(), "x")
	gqtui(t, "quantize", e.path, "--scheme", "keep", "--split", "60MB", "-o", splits+".gguf")
	for _, path := range []string{e.path, splits + "-00001-of-00003.gguf"} {
		if text := complete(t, path, "The capital of France is", 3); !strings.Contains(text, "Paris") {
			t.Errorf("%s goes on with %q", path, text)
		}
	}
	llama(t, "llama-gguf-split", "--split-max-tensors", "100", e.path, splits+"-theirs")
	checkSameTensors(t, e.path, quantize(t, splits+"-theirs-00002-of-00003.gguf", "joined.gguf", "--scheme", "keep").path)
}

func TestRealModelsInTheirRuntimes(t *testing.T) {
	slow(t)
	var parities []parity
	for _, id := range []string{smolLM2, gpt2} {
		parities = append(parities,
			parity{id + " in llama.cpp", snapshot(t, id), quantize(t, id, "f32.gguf", "--scheme", "f32").path, 0.02},
			parity{id + " in mlx-lm", snapshot(t, id), quantize(t, id, "mlx", "--scheme", "keep", "--target", "mlx").path, mlxLimit})
	}
	checkParities(t, parities)
}
