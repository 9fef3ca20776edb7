package arch

import "errors"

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
	writeGGUF: func(c *Config, w *keyWriter) error {
		w.count("expert_feed_forward_length", c.FeedForward)
		if !c.NormalizeExperts {
			return notInGGUF("norm_topk_prob = false")
		}
		return refuseWindow(c, w)
	},
	readGGUF: func(r *keyReader, s *settings) {
		s.Experts, s.LocalExperts = s.LocalExperts, 0
		s.qwenExpertKeys = qwenExpertKeys{ExpertWidth: r.count("expert_feed_forward_length"), Normalize: true, SparseStep: 1, DenseLayers: []int{}}
	},
}
