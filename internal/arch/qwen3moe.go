package arch

import (
	"cmp"
	"errors"
	"slices"
)

type qwenExpertKeys struct {
	ExpertWidth int   `json:"moe_intermediate_size,omitempty"`
	Normalize   bool  `json:"norm_topk_prob,omitempty"`
	SparseStep  int   `json:"decoder_sparse_step,omitempty"`
	DenseLayers []int `json:"mlp_only_layers,omitzero"`
}

// qwen3MoE follows transformers' models/qwen3_moe.
var qwen3MoE = Family{
	Name: "qwen3_moe", Class: "Qwen3MoeForCausalLM", GGUF: "qwen3moe", root: "model.",
	About:    "Qwen3 with experts",
	modules:  amend(qwen3.modules, expertModules("mlp", "gate_proj", "up_proj", "down_proj")...),
	keys:     slices.Concat(qwen2.keys, mixtral.keys, keysOf[qwenExpertKeys]()),
	defaults: qwenDefaults + `, "num_key_value_heads": 4, "num_experts_per_tok": 8, "decoder_sparse_step": 1}`,
	configure: func(c *Config, s *settings) error {
		if s.SparseStep != 1 {
			return unsupported("decoder_sparse_step", s.SparseStep)
		}
		if len(s.DenseLayers) > 0 {
			return unsupported("mlp_only_layers", s.DenseLayers)
		}
		c.FeedForward, c.NormalizeExperts, s.FullLayers = s.ExpertWidth, s.Normalize, 0
		return errors.Join(c.readExperts(s), qwenWindow(c, s))
	},
	ggufLacks: append([]option{rawExpertShares}, qwen3.ggufLacks...),
	mlxLacks:  append([]option{scaledRope}, qwen3.mlxLacks...),
	mlxKeys: func(c *Config) object {
		return object{
			"num_experts": c.Experts, "num_experts_per_tok": c.ExpertsUsed, "norm_topk_prob": c.NormalizeExperts,
			"decoder_sparse_step": 1, "mlp_only_layers": []int{},
		}
	},
	writeGGUF: func(c *Config, w *keyWriter) { w.count("expert_feed_forward_length", c.FeedForward) },
	readGGUF: func(r *keyReader, s *settings) {
		s.Experts, s.LocalExperts = s.LocalExperts, 0
		width := cmp.Or(r.count("expert_feed_forward_length"), s.FeedForward/max(s.ExpertsUsed, 1))
		s.qwenExpertKeys = qwenExpertKeys{ExpertWidth: width, Normalize: true, SparseStep: 1, DenseLayers: []int{}}
	},
}
