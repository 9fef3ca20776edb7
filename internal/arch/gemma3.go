package arch

import (
	"cmp"

	"gqtui/internal/nn"
)

var gemma3Rules = gemmaRules{period: 6, largestLayers: 62, noWindow: func(*Config) int { return 0 }}

// gemma3 follows transformers' models/gemma3. The published multimodal configs
// leave out every key that has its default, the vocabulary's size included.
var _ = register[gemma3](Family{
	Name: "gemma3_text", Class: "Gemma3ForCausalLM", GGUF: "gemma3", ggufBothWays: gemmaEmbedding,
	About: "Gemma 3, EmbeddingGemma: two rotary embeddings",
	defaults: gemmaDefaults + `, "max_position_embeddings": 131072, "vocab_size": 262208, "num_attention_heads": 8,
		"num_key_value_heads": 4, "query_pre_attn_scalar": 256, "sliding_window": 4096, "sliding_window_pattern": 6,
		"rope_theta": 1e6}`,
	activation:  nn.GELU,
	wrappers:    []wrapper{{name: "gemma3", class: "Gemma3ForConditionalGeneration", root: olderNesting, headRoot: "language_model.", tied: true, eye: gemma3Eye}},
	ggufWindows: true,
	mlxWindows:  func(*Config) bool { return true },
	ggufLacks:   []option{attentionBias, tabledRope, scaledLocalRope, unevenWindows, onlyWindows, gemma3Rules.otherScalar()},
	mlxLacks:    []option{attentionBias, scaledLocalRope, unevenWindows, onlyWindows, logitSoftcap},
})

const gemmaEmbedding = "gemma-embedding"

type gemma3 struct {
	gemma2
	LocalTheta float64 `json:"rope_local_base_freq,omitempty"`
}

func (k *gemma3) configure(c *Config, s *settings) error {
	k.LocalTheta, k.AttentionSoftcap = cmp.Or(k.LocalTheta, 10000), nil
	c.LocalRope = &Rope{Theta: k.LocalTheta}
	plain := k.gemma2
	if c.BothWays = k.Bidirectional == true && c.wrapper == nil; c.BothWays {
		plain.Bidirectional, c.Retrieval = nil, &Retrieval{Pooling: Mean}
	}
	return plain.configure(c, s)
}

func (*gemma3) layer(b *builder) nn.Layer { return b.sandwiched(b.normedAttention(), b.denseMLP()) }

func (*gemma3) writeGGUF(c *Config, w *keyWriter) {
	w.put("rope.freq_base_swa", float32(c.LocalRope.Theta))
	gemma3Rules.write(c, w)
}

func (k *gemma3) readGGUF(r *keyReader, s *settings) {
	gemma3Rules.read(r, s, &k.gemma2)
	if k.LocalTheta = r.number("rope.freq_base_swa"); r.prefix == gemmaEmbedding+"." {
		k.Bidirectional = true
	}
}

func (*gemma3) spellOutForMLX(c *Config, language object) {
	fill(language, object{"sliding_window": c.window, "sliding_window_pattern": periodOf(c.windowed)})
}
