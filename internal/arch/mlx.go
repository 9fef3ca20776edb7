package arch

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

type object = map[string]any

// CheckMLX fails where mlx-lm would compute something other than the config says.
func (c *Config) CheckMLX() error {
	if c.Retrieval != nil && c.BothWays { // mlx-lm does not run it, so its names and config are only copied
		return nil
	}
	return c.refuse("mlx-lm", slices.Concat(c.Family.mlxLacks, []option{otherActivation, ropeAttention})...)
}

// SpellOutForMLX adds to the language model's part of a config.json the keys that mlx-lm needs.
// It has other defaults than transformers, and in most families would silently ignore rope_parameters.
func (c *Config) SpellOutForMLX(language map[string]any) {
	fill(language, object{"vocab_size": c.Vocab})
	language["tie_word_embeddings"] = c.TiedHead
	if c.Rope != nil {
		fill(language, object{
			"num_attention_heads": c.Heads, "num_key_value_heads": c.KVHeads, "head_dim": c.HeadDim,
			"max_position_embeddings": c.Context, "rms_norm_eps": c.epsilon,
		})
		c.spellOutRope(language)
	}
	if language["mlp_bias"] != nil { // mlx-lm reads it in families where transformers does not
		language["mlp_bias"] = c.feedForwardBias
	}
	if c.wrapper == nil && c.Family.mlxType != "" {
		language["model_type"] = c.Family.mlxType
	}
	c.variant.spellOutForMLX(c, language)
	if context := c.RightContext(c.WindowsInMLX()); context < c.Context && c.Rope.Kind == ropePlain { // a scaled rope depends on the key
		language["max_position_embeddings"] = context
	}
}

// RestoreType undoes the model_type that mlx-lm needs for a model with no wrapper.
func (c *Config) RestoreType(language map[string]any) {
	if c.wrapper == nil && language["model_type"] == c.Family.mlxType && c.Family.alone == nil {
		language["model_type"] = c.Family.Name
	}
}

// fill adds the keys that a config lacks.
func fill(config, keys object) {
	for key, value := range keys {
		if config[key] == nil {
			config[key] = value
		}
	}
}

// spellOutAll adds every key that the family reads, since mlx-lm has no default for most.
func (c *Config) spellOutAll(language object) {
	fill(language, objectOf(c.variant))
	fill(language, object{
		"num_hidden_layers": c.Layers, "hidden_size": c.Hidden, "intermediate_size": c.FeedForward,
		"attention_bias": c.attentionBias, "mlp_bias": c.feedForwardBias,
	})
}

// gatherRope spells the rotary embedding as transformers 5 does, for the families in which mlx-lm reads only that.
func (c *Config) gatherRope(language object) {
	gathered := objectOf(c.Rope)
	gathered["type"], gathered["partial_rotary_factor"] = c.Rope.Kind, pythonFloat(float64(c.Rope.dims)/float64(c.HeadDim))
	language["rope_parameters"] = gathered
}

// RunsInMLXLM reports whether mlx-lm generates text with the model.
func (c *Config) RunsInMLXLM() bool { return c.Retrieval == nil && !orZero(c.wrapper).onlyInMLXVLM }

// TowerNameInMLX returns the name under which mlx-lm knows to skip a tensor of another tower.
func (c *Config) TowerNameInMLX(name string) string {
	if c.wrapper != nil && c.wrapper.keepsTowerNames {
		return name
	}
	return strings.TrimPrefix(name, "model.")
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
	if c.Rope.Kind == ropeYaRN || c.Rope.Kind == ropeLong && c.Family.Name != "phi3" {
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
