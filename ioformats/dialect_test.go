package ioformats

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gqtui/internal/testmodel"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/files"
	"gqtui/ioformats/safetensors"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// repeated returns a tensor whose bytes repeat a pattern.
func repeated(name string, dtype safetensors.DType, pattern string, shape ...int) testmodel.Tensor {
	size, _ := dtype.Bytes(shape)
	return testmodel.Tensor{Name: name, DType: dtype, Shape: append([]int{}, shape...), Raw: bytes.Repeat([]byte(pattern), int(size))[:size]}
}

func f32(name string, shape []int, values ...float32) testmodel.Tensor {
	return testmodel.Tensor{Name: name, DType: "F32", Shape: shape, Values: values}
}

const (
	codes1And6 = "\x72" // E2M1: 1 in the low nibble, 6 in the high
	e4m3Two    = "\x40"
)

func modelOpt(extra ...testmodel.Tensor) []testmodel.Tensor {
	return append(extra, repeated("a.weight", "U8", codes1And6, 2, 1, 8), repeated("a.weight_scale", "F8_E4M3", e4m3Two, 2, 1, 1))
}

func counting(name string, length int) testmodel.Tensor {
	t := f32(name, []int{length})
	for i := range length {
		t.Values = append(t.Values, float32(i))
	}
	return t
}

func bitsAndBytes(state string, scales ...testmodel.Tensor) []testmodel.Tensor {
	return append(scales, repeated("a.weight", "U8", "\x72", 5, 1), counting("a.weight.quant_map", 16),
		repeated("a.weight.quant_state.bitsandbytes__nf4", "U8", state, len(state)))
}

// dialectSamples each hold one tensor, whose first two and last values are in dialectValues.
func dialectSamples() map[string][]testmodel.Tensor {
	scalar, one, two := []int{}, []int{1}, []int{2}
	gptq := []testmodel.Tensor{
		repeated("a.qweight", "I32", "\x21\x00\x00\xf0", 8, 8), repeated("a.qzeros", "I32", "\x33", 2, 1),
		f32("a.scales", []int{2, 8}, slices.Concat(slices.Repeat([]float32{1}, 8), slices.Repeat([]float32{2}, 8))...),
	}
	return map[string][]testmodel.Tensor{
		"modelopt":   modelOpt(f32("a.weight_scale_2", scalar, 0.5), f32("a.input_scale", scalar, 9)),
		"per expert": modelOpt(f32("a.weight_scale_2", two, 0.5, 3)),
		"both names": modelOpt(f32("a.weight_scale_2", one, 7), f32("a.weight.global_scale", one, 0.5)),
		"activation": modelOpt(f32("a.input_global_scale", one, 9)),
		"compressed": {
			repeated("a.weight_packed", "U8", codes1And6, 1, 8), repeated("a.weight_scale", "F8_E4M3", e4m3Two, 1, 1),
			f32("a.weight_global_scale", one, 4),
		},
		"ollama nvfp4": {
			repeated("a.weight", "U32", codes1And6, 1, 2), repeated("a.weight.scale", "U8", e4m3Two, 1, 1),
			f32("a.weight.global_scale", scalar, 4),
		},
		"mlx nvfp4": {
			repeated("a.weight", "U32", codes1And6, 2, 1, 2), repeated("a.scales", "U8", e4m3Two, 2, 1, 1),
			f32("a.global_scale", two, 2688, 1344),
		},
		"mlx 5 bits": {
			repeated("a.weight", "U32", "\x41\x00\x00\x00\xf8", 1, 5), f32("a.scales", []int{1, 1}, 2), f32("a.biases", []int{1, 1}, -1),
		},
		"gpt-oss":                     {repeated("a_blocks", "U8", codes1And6, 2, 1, 1, 16), repeated("a_scales", "U8", "\x7e\x80", 2, 1, 1)},
		"fp8":                         {repeated("a.weight", "F8_E4M3", e4m3Two, 130, 130), f32("a.weight_scale_inv", []int{2, 2}, 1, 2, 3, 4)},
		"fp8 rows":                    {repeated("a.weight", "F8_E4M3", e4m3Two, 2, 3), f32("a.weight_scale", []int{2, 1}, 1, 2)},
		"gptq":                        gptq,
		"gptq with a zero point of 0": {gptq[0], repeated("a.qzeros", "I32", "\x2f\x33\x33\x33", 2, 1), gptq[2]},
		"gptq in another order":       append(gptq[:3:3], repeated("a.g_idx", "I32", "\x01\x00\x00\x00\x00\x00\x00\x00", 64)),
		"awq": {
			repeated("a.qweight", "I32", "\x05\x00\x00\xf0\x06\x00\x00\x90", 32, 1), repeated("a.qzeros", "I32", "\x01\x00\x00\x20", 1, 1),
			f32("a.scales", []int{1, 8}, 1, 1, 1, 1, 1, 1, 1, 3),
		},
		"bitsandbytes 4 bits": bitsAndBytes(`{"shape": [3, 3], "blocksize": 4}`, f32("a.weight.absmax", []int{3}, 1, 2, 3)),
		"bitsandbytes nested": bitsAndBytes(`{"shape": [3, 3], "blocksize": 4, "nested_blocksize": 2, "nested_offset": 0.5}`,
			repeated("a.weight.absmax", "U8", "\x02", 3), f32("a.weight.nested_absmax", two, 1, 4), counting("a.weight.nested_quant_map", 256)),
		"bitsandbytes int8": {repeated("a.weight", "I8", "\x7f\x81", 2, 2), f32("a.SCB", two, 127, 254), repeated("a.weight_format", "U8", "\x00")},
		"entrenar":          {repeated("a", "I8", "\xff\x03", 2, 2), f32("a.__scale", one, 2)},
		"entrenar groups":   {repeated("a", "I8", "\xff\x03", 1, 4), f32("a.__scale", two, 2, 5)},
	}
}

var dialectValues = map[string][]float32{
	"modelopt": {1, 6, 6}, "per expert": {1, 6, 36}, "both names": {1, 6, 6}, "activation": {2, 12, 12},
	"compressed": {0.5, 3, 3}, "ollama nvfp4": {8, 48, 48}, "mlx 5 bits": {1, 3, 61}, "gpt-oss": {0.5, 3, 12},
	"fp8": {2, 2, 8}, "fp8 rows": {2, 2, 4}, "gptq": {-3, -2, 22}, "gptq in another order": {-6, -2, 11}, "awq": {4, 5, 21},
	"bitsandbytes 4 bits": {7, 2, 21}, "bitsandbytes nested": {17.5, 5, 59.5}, "bitsandbytes int8": {127, -127, -254},
	"gptq with a zero point of 0": {1, 2, 22}, "mlx nvfp4": {2, 12, 6}, "entrenar": {-2, 6, 6}, "entrenar groups": {-2, 6, 15},
}

func TestDialects(t *testing.T) {
	for name, tensors := range dialectSamples() {
		t.Run(name, func(t *testing.T) {
			c := open(t, testmodel.File(t, nil, tensors...))
			if len(c.Tensors) != 1 || !c.IsQuantized() {
				t.Fatalf("%d tensors are listed", len(c.Tensors))
			}
			got := values(c.Tensors[0])
			wantClose(t, name, []float32{got[0], got[1], got[len(got)-1]}, dialectValues[name])
			wantClose(t, name, values(roundTrip(t, exportOf(t, c, target.Safetensors, "f32", "x.safetensors")).Tensors[0]), got)
			roundTrip(t, exportOf(t, c, target.Home(c), "keep", "x.safetensors"))
		})
	}
}

func TestCodesAreNeverTakenForWeights(t *testing.T) {
	affine := []testmodel.Tensor{repeated("a.weight", "U32", "x", 1, 8), f32("a.scales", []int{1, 1}, 1), f32("a.biases", []int{1, 1}, 1)}
	for want, tensors := range map[string][]testmodel.Tensor{
		"one for each expert":   modelOpt(f32("a.weight_scale_2", []int{3}, 1, 2, 3)),
		"cannot be a scale":     modelOpt(f32("a.weight_global_scale", []int{1}, 0)),
		"its absmax":            bitsAndBytes(`{"shape": [3, 3], "blocksize": 4}`, f32("a.weight.absmax", []int{2}, 1, 2)),
		"several bit widths":    affine,
		"biases":                affine[:2],
		"does not go with":      {repeated("a.weight", "F8_E4M3", "x", 4, 4), f32("a.weight_scale_inv", []int{3, 1}, 1, 2, 3)},
		"is not implemented":    {repeated("a.weight_packed", "I32", "x", 1, 4), f32("a.weight_scale", []int{1, 1}, 1)},
		"has no zero points":    dialectSamples()["entrenar"],
		"its scheme and shape":  {repeated("a", "U8", "x", 1, 4), f32("a.__scale", []int{1}, 1)},
		"scales are missing":    dialectSamples()["gptq"][:1],
		"names group 120 of 2 ": append(dialectSamples()["gptq"], repeated("a.g_idx", "I32", "x\x00\x00\x00", 64)),
	} {
		path := testmodel.File(t, map[string]string{"method": "asymmetric"}, tensors...)
		wantError(t, openError(t, path), path, `tensor "a`, strings.TrimSpace(want))
	}
	if c := open(t, testmodel.File(t, nil, repeated("a.weight", "F8_E4M3", "x", 4, 4))); c.Tensors[0].Weights != nil {
		t.Error("FP8 with no scales was read as weights")
	}
	model := testmodel.Tiny()
	model.Config["quantization_config"] = map[string]any{"quant_method": "hqq"}
	wantError(t, openError(t, model.Dir(t)), "hqq", "not implemented")
}

func TestOllamaBlobMetadata(t *testing.T) {
	var tensors []testmodel.Tensor
	for _, name := range []string{"a.weight", "b.weight"} {
		tensors = append(tensors, repeated(name, "U32", "x", 1, 8), f32(name+".scale", []int{1, 1}, 1), f32(name+".bias", []int{1, 1}, 1))
	}
	metadata := map[string]string{"quant_type": "int4", "group_size": "64", "b.weight.quant_type": "int8", "b.weight.group_size": "32"}
	if c := open(t, testmodel.File(t, metadata, tensors...)); c.Tensors[0].Scheme != "affine4_g64" || c.Tensors[1].Scheme != "affine8_g32" {
		t.Errorf("read %s and %s", c.Tensors[0].Scheme, c.Tensors[1].Scheme)
	}
}

func TestGlobalScalesOnExport(t *testing.T) {
	fused := func(gate, up float32) *checkpoint.Checkpoint {
		var tensors []testmodel.Tensor
		for module, global := range map[string]float32{"mlp.gate_proj": gate, "mlp.up_proj": up} {
			tensors = append(tensors,
				repeated(module+".weight", "U8", codes1And6, 2, 8), repeated(module+".weight_scale", "F8_E4M3", e4m3Two, 2, 1),
				f32(module+".weight_scale_2", []int{}, global), f32(module+".input_scale", []int{}, 0.25))
		}
		return open(t, testmodel.File(t, nil, tensors...))
	}
	for c, kept := range map[*checkpoint.Checkpoint]bool{fused(1, 1): true, fused(1, 2): false} {
		if scheme, reason := target.CompressedTensors.Keep(c.Tensors[0]); (scheme == c.Tensors[0].Stored()) != kept || (reason == "") != kept {
			t.Errorf("want kept %v, got reason %q", kept, reason)
		}
		back := roundTrip(t, exportOf(t, c, target.CompressedTensors, "keep", "x.safetensors"))
		if gate, up := back.Tensors[0], back.Tensors[1]; gate.Globals[0] != up.Globals[0] || gate.ActivationScales[0] != 0.25 {
			t.Errorf("global scales %v and %v, activation scale %v", gate.Globals, up.Globals, gate.ActivationScales)
		}
		if scheme, reason := target.MLX.Keep(c.Tensors[0]); scheme != quant.NVFP4 || reason == "" {
			t.Errorf("MLX keeps a global scale as %s, because %q", scheme, reason)
		}
	}
}

func TestEntrenarJSON(t *testing.T) {
	const text = files.ByteOrderMark + `{
  "w": {"data": [-128, -113,
                 -120], "shape": [1, 3],
        "params": {"scales": [0.5, 2.0], "zero_points": [3, 1], "granularity": {"PerGroup": 2}, "mode": "Asymmetric", "bits": 4}}
}`
	path := filepath.Join(t.TempDir(), "x.json")
	wantClose(t, "w", values(open(t, writeFile(t, path, text)).Tensors[0]), []float32{-1.5, 6, 14})
	for want, change := range map[string][2]string{
		"no zero points": {"[3, 1]", "[]"}, "needs 4 values": {"[1, 3]", "[2, 2]"}, "not a value of type I8": {"-120", "300"},
		"not valid JSON": {"4}}", "4"}, "not a file of weights": {"data", "other"}, "2 bits": {"4}}", "2}}"},
	} {
		path := filepath.Join(t.TempDir(), "x.json")
		wantError(t, openError(t, writeFile(t, path, strings.Replace(text, change[0], change[1], 1))), path, want)
	}
}
