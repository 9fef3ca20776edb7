package arch

import "slices"

var mistral3 = wrapper{name: "mistral3", class: "Mistral3ForConditionalGeneration", root: olderNesting, headRoot: "language_model.", tied: true, eye: pixtralEye}

// mistral follows transformers' models/mistral: Llama with a sliding window.
var _ = register[mistral](Family{
	Name: "mistral", Class: "MistralForCausalLM", GGUF: "llama",
	About:    "Mistral, Mistral Small 3, Devstral: a sliding window",
	defaults: `{"rms_norm_eps": 1e-6, "max_position_embeddings": 131072, "num_key_value_heads": 8, "sliding_window": 4096}`,
	wrappers: []wrapper{mistral3},
	naming:   naming{pairsNeighbours: true},
	isInGGUF: func(*keyReader) bool { return false },
	// mlx-lm goes by layer_types alone, and needs a layer without a window among them.
	mlxWindows: func(c *Config) bool { return slices.Contains(c.windowed, false) },
})

type mistral struct {
	decoder
	layerKeys
}

func (k *mistral) configure(c *Config, _ *settings) error { return k.setWindow(c, everyLayer) }

func (*mistral) spellOutForMLX(c *Config, language object) {
	if c.IsMultimodal() {
		c.spellOutAll(language)
		language["model_type"] = c.Family.Name
	}
}
