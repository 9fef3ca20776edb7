package arch

import "slices"

// mistral follows transformers' models/mistral: Llama with a sliding window.
var mistral = Family{
	Name: "mistral", Class: "MistralForCausalLM", GGUF: "llama", root: "model.",
	About:     "Mistral: a sliding window",
	modules:   llama.modules,
	keys:      []string{"layer_types"},
	defaults:  `{"rms_norm_eps": 1e-6, "max_position_embeddings": 131072, "num_key_value_heads": 8, "sliding_window": 4096}`,
	configure: windowEverywhere,
	// mlx-lm goes by layer_types alone, and needs a layer without a window among them.
	mlxWindows: func(c *Config) bool { return slices.Contains(c.windowed, false) },
}
