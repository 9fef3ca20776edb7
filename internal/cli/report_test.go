package cli

import (
	"math"
	"testing"

	"gqtui/internal/testmodel"
)

func TestInspect(t *testing.T) {
	path := testmodel.File(t, map[string]string{"author": "me"},
		testmodel.Tensor{Name: "w", Shape: []int{4, 32}}, testmodel.Tensor{Name: "step", DType: "I16", Raw: []byte{1, 0}})
	r := query(t, "inspect", path)
	r.expect(t, object{"target": "safetensors", "metadata": object{"author": "me"}})
	r.tensor("w").expect(t, object{"stored_name": "w", "shape": []int{4, 32}, "scheme": "bf16", "bytes": 256})
	r.tensor("step").expect(t, object{"shape": []int{}, "scheme": "i16", "bytes": 2})
	r.child("total").expect(t, object{"file_bytes": len(content(t, path)), "bits_per_weight": 16, "compression_ratio": 1})
	if _, measured := r.tensor("w")["sqnr_db"]; measured {
		t.Error("inspect reports a measurement")
	}
	contains(t, succeed(t, "inspect", path).stdout, "author", "4×32", "2 tensors")
	query(t, "inspect", testmodel.File(t, nil)).expect(t, object{"tensors": []int{}})
}

func TestSchemes(t *testing.T) {
	r := query(t, "schemes")
	r.named("schemes", "q4_k").expect(t, object{"bits_per_weight": 4.5, "block": 256, "targets": []string{"gguf"}})
	r.named("presets", "q4_k_m").expect(t, object{"targets": []string{"gguf"}})
	if only := query(t, "schemes", "--target", "MLX"); only.named("schemes", "q4_k") != nil || only.named("schemes", "keep") == nil {
		t.Errorf("mlx holds %v", only)
	}
	contains(t, succeed(t, "schemes").stdout, "q6_k", "6.56", "q4_k_m")
}

func TestStats(t *testing.T) {
	model := testmodel.Tiny().Dir(t)
	r := query(t, "stats", model, "--scheme", "Q4_K", "--set", "layers.1.*.down_proj=q8_0", "--set", "lm_head.weight=keep")
	r.expect(t, object{"target": "gguf"})
	r.tensor(down).expect(t, object{"scheme": "q8_0", "stored_name": "blk.1.ffn_down.weight", "bytes": 256 * 512 / 32 * 34, "lossless": false})
	r.tensor("lm_head.weight").expect(t, object{"scheme": "bf16", "sqnr_db": nil, "lossless": true})
	r.tensor("model.norm.weight").expect(t, object{"scheme": "f32", "sqnr_db": nil, "lossless": true})
	coarse := r.tensor("model.layers.0.mlp.down_proj.weight")
	if fine := r.tensor(down).number("sqnr_db"); fine < coarse.number("sqnr_db")+15 || coarse.number("sqnr_db") < 15 {
		t.Errorf("q8_0 has %v dB and q4_k %v", fine, coarse["sqnr_db"])
	}
	search := query(t, "stats", model, "--scheme", "q4_0").tensor(down)
	nearest := query(t, "stats", model, "--scheme", "q4_0", "--method", "nearest").tensor(down)
	if search.number("sqnr_db") <= nearest.number("sqnr_db") || nearest.number("sparsity") <= 0 || nearest.number("sparsity") >= 1 {
		t.Errorf("search gives %v and nearest %v", search, nearest)
	}
}

func TestSetAloneChangesNothingElse(t *testing.T) {
	r := query(t, "stats", testmodel.Tiny().Dir(t), "--set", down+"=q4_0")
	r.tensor(down).expect(t, object{"scheme": "q4_0"})
	r.child("total").expect(t, object{"tensors_quantized": 1})
}

func TestSubstitutesAreExplained(t *testing.T) {
	path := testmodel.File(t, nil, testmodel.Tensor{Name: "a", Shape: []int{2, 576}}, testmodel.Tensor{Name: "b", Shape: []int{2, 172}},
		testmodel.Tensor{Name: "c", Shape: []int{1, 256}})
	r := query(t, "stats", path, "--scheme", "q4_k")
	r.tensor("a").expect(t, object{"scheme": "q5_0", "requested": "q4_k"})
	r.tensor("b").expect(t, object{"scheme": "f16", "requested": "q4_k"})
	if c := r.tensor("c"); c["scheme"] != "q4_k" || c["requested"] != nil || c["reason"] != nil {
		t.Errorf("c is %v", c)
	}
	contains(t, succeed(t, "stats", path, "--scheme", "q4_k").stdout, "q5_0 for q4_k: rows of 576", "f16 for q4_k: rows of 172")
}

func TestNonFiniteWeightsAreFlagged(t *testing.T) {
	bad := testmodel.Tensor{Name: "bad", Shape: []int{4, 256}, Values: make([]float32, 1024)}
	bad.Values[300], bad.Values[700] = float32(math.NaN()), float32(math.Inf(1))
	path := testmodel.File(t, nil, bad, testmodel.Tensor{Name: "zeros", Shape: []int{4, 256}, Values: make([]float32, 1024)})
	r := query(t, "stats", path, "--scheme", "q8_0")
	r.tensor("bad").expect(t, object{"sqnr_db": nil, "lossless": false, "non_finite": object{"nans": 1, "infs": 1, "first": 300}})
	r.tensor("zeros").expect(t, object{"sqnr_db": nil, "lossless": true, "sparsity": 1})
	contains(t, succeed(t, "stats", path, "--scheme", "q8_0").stdout, "Problems", "NaN")
	fail(t, exitFailed, "bad", "quantize", path, "--scheme", "q8_0", "-o", temp(t, "x.gguf"))
}
