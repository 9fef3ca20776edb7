package arch

import (
	"cmp"
	"errors"
)

type expertKeys struct {
	LocalExperts int `json:"num_local_experts,omitempty"`
	Experts      int `json:"num_experts,omitempty"`
	ExpertsUsed  int `json:"num_experts_per_tok,omitempty"`
}

// mixtral follows transformers' models/mixtral.
var mixtral = Family{
	Name: "mixtral", Class: "MixtralForCausalLM", GGUF: "llama", root: "model.",
	About:    "Mixtral: experts",
	modules:  amend(llama.modules, expertModules("block_sparse_moe", "w1", "w3", "w2")...),
	keys:     keysOf[expertKeys](),
	defaults: `{"rms_norm_eps": 1e-5, "max_position_embeddings": 131072, "num_key_value_heads": 8, "rope_theta": 1e6, "num_experts_per_tok": 2}`,
	mlxLacks: []option{freeHeadDim, scaledRope},
	configure: func(c *Config, s *settings) error {
		c.NormalizeExperts = true
		return errors.Join(c.readExperts(s), windowEverywhere(c, s))
	},
}

func expertModules(block, gate, up, down string) []module {
	block = "layers.#." + block
	return []module{
		{role: Router, name: block + ".gate", gguf: "blk.#.ffn_gate_inp"},
		{role: Gate, name: block + ".experts." + gate, gguf: "blk.#.ffn_gate_exps", mlx: block + ".switch_mlp.gate_proj", has: stacked},
		{role: Up, name: block + ".experts." + up, gguf: "blk.#.ffn_up_exps", mlx: block + ".switch_mlp.up_proj", has: stacked},
		{role: Down, name: block + ".experts." + down, gguf: "blk.#.ffn_down_exps", mlx: block + ".switch_mlp.down_proj", has: stacked},
	}
}

func (c *Config) readExperts(s *settings) error {
	c.Experts, c.ExpertsUsed = cmp.Or(s.Experts, s.LocalExperts), s.ExpertsUsed
	return cmp.Or(inRange("num_experts", c.Experts, maxCount), inRange("num_experts_per_tok", c.ExpertsUsed, c.Experts))
}
