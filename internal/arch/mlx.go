package arch

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

type object = map[string]any

// CheckMLX fails where mlx-lm would compute something other than the config says.
func (c *Config) CheckMLX() error {
	return c.refuse("mlx-lm", slices.Concat(c.Family.mlxLacks, []option{otherActivation, ropeAttention})...)
}

// SpellOutForMLX adds to the language model's part of a config.json the keys that mlx-lm needs.
// It has other defaults than transformers, and in most families would silently ignore rope_parameters.
func (c *Config) SpellOutForMLX(language map[string]any) {
	keys := object{"vocab_size": c.Vocab, "tie_word_embeddings": c.TiedHead}
	if c.Rope == nil {
		maps.Copy(keys, object{
			"n_layer": c.Layers, "n_embd": c.Hidden, "n_head": c.Heads,
			"n_ctx": c.Context, "n_positions": c.Context, "layer_norm_epsilon": c.Epsilon,
		})
	} else {
		maps.Copy(keys, object{
			"num_attention_heads": c.Heads, "num_key_value_heads": c.KVHeads, "head_dim": c.HeadDim,
			"max_position_embeddings": c.Context, "rms_norm_eps": c.Epsilon,
		})
		c.spellOutRope(language)
	}
	if c.Family.mlxKeys != nil {
		maps.Copy(keys, c.Family.mlxKeys(c))
	}
	for key, value := range keys {
		if language[key] == nil {
			language[key] = value
		}
	}
	if language["mlp_bias"] != nil { // mlx-lm reads it in families where transformers does not
		language["mlp_bias"] = c.feedForwardBias
	}
	if context := c.RightContext(c.WindowsInMLX()); context < c.Context && c.Rope.Kind == ropePlain { // a scaled rope depends on the key
		language["max_position_embeddings"] = context
	}
}

// spellOutRope spells the rotary embeddings as configs did before transformers 5.
func (c *Config) spellOutRope(language object) {
	language["rope_theta"] = pythonFloat(c.Rope.Theta)
	if c.LocalRope != nil {
		language["rope_local_base_freq"] = pythonFloat(c.LocalRope.Theta)
	}
	if c.Rope.Partial != 0 {
		language["partial_rotary_factor"] = pythonFloat(c.Rope.Partial)
	}
	if c.Rope.Kind == ropePlain {
		return
	}
	given, ok := language["rope_scaling"].(object)
	if !ok {
		given, _ = language["rope_parameters"].(object)
	}
	if global, ok := given["full_attention"].(object); ok {
		given = global
	}
	scaling := object{}
	maps.Copy(scaling, given)
	scaling["type"], language["rope_scaling"] = c.Rope.Kind, scaling
	if c.Rope.Kind == ropeYaRN {
		scaling["factor"] = pythonFloat(c.Rope.Factor)
	}
	// Phi-3 has this key at the top, and transformers 4 allows it nowhere else.
	if c.Rope.Kind == ropeYaRN || c.Rope.Kind == ropeLong && c.Family.Name != phi3.Name {
		scaling["original_max_position_embeddings"] = c.Rope.OriginalContext
	}
}

// pythonFloat spells a number so that Python reads a float even if it is whole.
func pythonFloat(value float64) json.Number {
	if value == float64(int64(value)) {
		return json.Number(fmt.Sprintf("%.1f", value))
	}
	return json.Number(fmt.Sprint(value))
}
