package ioformats

import (
	"fmt"
	"testing"

	"gqtui/internal/testmodel"
	"gqtui/ioformats/files"
)

// BenchmarkOpen has the 18,867 tensors and 16 shards of Qwen3-30B-A3B.
func BenchmarkOpen(b *testing.B) {
	model := testmodel.Llama(testmodel.Dims{Layers: 48, Hidden: 2, FFN: 2, Heads: 1, KVHeads: 1, HeadDim: 2, Vocab: 2})
	model.Shards, model.Config["model_type"], model.Config["num_experts"], model.Config["moe_intermediate_size"] = 16, "qwen3_moe", 128, 2
	for i := range 48 * 128 {
		for _, projection := range []string{"gate", "up", "down"} {
			model.Add(fmt.Sprintf("model.layers.%d.mlp.experts.%d.%s_proj.weight", i/128, i%128, projection), 2, 2)
		}
	}
	dir := model.Dir(b)
	for b.Loop() {
		_ = must(Open(b.Context(), dir, files.Options{}))(b).Close()
	}
}
