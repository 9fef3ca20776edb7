package arch

import "slices"

type qwenKeys struct {
	UseWindow  bool `json:"use_sliding_window,omitempty"`
	FullLayers int  `json:"max_window_layers,omitempty"`
	qwenExpertKeys
}

const qwenDefaults = `{"rms_norm_eps": 1e-6, "max_position_embeddings": 32768, "sliding_window": 4096, "max_window_layers": 28`

// qwen2 follows transformers' models/qwen2.
var qwen2 = Family{
	Name: "qwen2", Class: "Qwen2ForCausalLM", GGUF: "qwen2", root: "model.",
	About:    "Qwen2, Qwen2.5: biases on q, k and v",
	modules:  marked(decoder, biased, Query, Key, Value),
	keys:     []string{"layer_types", "use_sliding_window", "max_window_layers"},
	defaults: qwenDefaults + `}`,
	configure: func(c *Config, s *settings) error {
		c.attentionBias = false // the key means nothing in this family
		return qwenWindow(c, s)
	},
	ggufLacks: []option{slidingWindow, freeHeadDim, tabledRope},
	mlxLacks:  []option{slidingWindow, freeHeadDim},
}

func qwenWindow(c *Config, s *settings) error {
	if !s.UseWindow && slices.Contains(s.LayerTypes, "sliding_attention") {
		return invalid("layer_types has sliding_attention, but use_sliding_window is false")
	}
	if !s.UseWindow {
		return nil
	}
	return c.setWindow(s, func(layer int) bool { return layer >= s.FullLayers })
}
