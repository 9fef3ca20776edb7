package arch

import "math"

type gemmaKeys struct {
	GemmaActivation  string   `json:"hidden_activation,omitempty"`
	QueryScalar      float64  `json:"query_pre_attn_scalar,omitempty"`
	AttentionSoftcap *float32 `json:"attn_logit_softcapping,omitempty"`
	LogitSoftcap     *float32 `json:"final_logit_softcapping,omitempty"`
	LocalTheta       float64  `json:"rope_local_base_freq,omitempty"`
	WindowPeriod     int      `json:"sliding_window_pattern,omitempty"`
	Bidirectional    bool     `json:"use_bidirectional_attention,omitempty"`
}

const (
	gemmaActivation = "gelu_pytorch_tanh"
	gemmaDefaults   = `{"rms_norm_eps": 1e-6, "head_dim": 256, "tie_word_embeddings": true, "hidden_act": "` + gemmaActivation + `"`
)

// gemma follows transformers' models/gemma.
var gemma = Family{
	Name: "gemma", Class: "GemmaForCausalLM", GGUF: "gemma", root: "model.",
	About:     "Gemma: the embedding times √hidden; GGUF adds 1 to every norm",
	modules:   decoder,
	keys:      []string{"hidden_activation", "use_bidirectional_attention"},
	defaults:  gemmaDefaults + `, "max_position_embeddings": 8192}`,
	configure: configureGemma,
	ggufLacks: []option{ownHead, attentionBias, tabledRope},
	mlxLacks:  []option{ownHead, attentionBias, scaledRope},
	readGGUF:  func(_ *keyReader, s *settings) { s.Activation = gemmaActivation },
}

func configureGemma(c *Config, s *settings) error {
	if s.Bidirectional {
		return unsupported("use_bidirectional_attention", true)
	}
	if s.Activation == "gelu" { // the first releases say so, but were trained with the approximation
		s.Activation = gemmaActivation
	}
	c.GainOffset, c.EmbeddingScale = 1, float32(math.Sqrt(float64(c.Hidden)))
	return nil
}
