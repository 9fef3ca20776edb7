package arch

import "cmp"

// multimodal maps the model_type of a config with a text_config to that text model's family.
var multimodal = map[string]string{"gemma3": gemma3.Name}

var gemma3Rules = gemmaRules{period: 6, largestLayers: 62, noWindow: func(*Config) int { return 0 }}

// gemma3 follows transformers' models/gemma3. The published multimodal configs
// leave out every key that has its default, the vocabulary's size included.
var gemma3 = Family{
	Name: "gemma3_text", Class: "Gemma3ForCausalLM", GGUF: "gemma3", root: "model.",
	About:   "Gemma 3, also inside a multimodal gemma3, whose vision tower is not run: two rotary embeddings",
	modules: amend(gemma2.modules, headNorms...),
	keys:    append([]string{"rope_local_base_freq"}, gemma2.keys...),
	defaults: gemmaDefaults + `, "max_position_embeddings": 131072, "vocab_size": 262208, "num_attention_heads": 8,
		"num_key_value_heads": 4, "query_pre_attn_scalar": 256, "sliding_window": 4096, "sliding_window_pattern": 6,
		"rope_theta": 1e6}`,
	configure: func(c *Config, s *settings) error {
		s.LocalTheta = cmp.Or(s.LocalTheta, 10000)
		return configureWindowedGemma(c, s)
	},
	ggufWindows: true,
	mlxWindows:  func(*Config) bool { return true },
	ggufLacks:   []option{attentionBias, tabledRope, scaledLocalRope, unevenWindows, onlyWindows, gemma3Rules.otherScalar()},
	mlxLacks:    []option{attentionBias, scaledLocalRope, unevenWindows, onlyWindows, logitSoftcap},
	mlxKeys: func(c *Config) object {
		return object{"sliding_window": c.window, "sliding_window_pattern": c.windowPeriod()}
	},
	writeGGUF: func(c *Config, w *keyWriter) {
		w.put("rope.freq_base_swa", float32(c.LocalRope.Theta))
		gemma3Rules.write(c, w)
	},
	readGGUF: func(r *keyReader, s *settings) {
		gemma3Rules.read(r, s)
		s.LocalTheta = r.number("rope.freq_base_swa")
	},
}
