package arch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// gemma2 follows transformers' models/gemma2.
var gemma2 = Family{
	Name: "gemma2", Class: "Gemma2ForCausalLM", GGUF: "gemma2", root: "model.",
	About: "Gemma 2: four norms a layer, softcapping, a window in every other layer",
	modules: amend(decoder,
		module{role: PostAttentionNorm, name: "layers.#.post_attention_layernorm", gguf: "blk.#.post_attention_norm"},
		module{role: FeedForwardNorm, name: "layers.#.pre_feedforward_layernorm", gguf: "blk.#.ffn_norm"},
		module{role: PostFeedForwardNorm, name: "layers.#.post_feedforward_layernorm", gguf: "blk.#.post_ffw_norm"},
	),
	keys: append([]string{"layer_types", "query_pre_attn_scalar", "attn_logit_softcapping", "final_logit_softcapping", "sliding_window_pattern"}, gemma.keys...),
	defaults: gemmaDefaults + `, "max_position_embeddings": 8192, "num_key_value_heads": 4, "query_pre_attn_scalar": 256,
		"sliding_window": 4096, "sliding_window_pattern": 2, "attn_logit_softcapping": 50, "final_logit_softcapping": 30}`,
	configure: func(c *Config, s *settings) error {
		c.AttentionSoftcap = *cmp.Or(s.AttentionSoftcap, new(float32))
		return configureWindowedGemma(c, s)
	},
	ggufWindows: true,
	ggufLacks:   append([]option{noSoftcap, unevenWindows, onlyWindows, gemma2Rules.otherScalar()}, gemma.ggufLacks...),
	mlxLacks:    append([]option{noSoftcap}, gemma.mlxLacks...),
	mlxKeys:     func(c *Config) object { return object{"query_pre_attn_scalar": c.settings.QueryScalar} },
	writeGGUF: func(c *Config, w *keyWriter) {
		w.put("attn_logit_softcapping", c.AttentionSoftcap)
		gemma2Rules.write(c, w)
	},
	readGGUF: func(r *keyReader, s *settings) {
		gemma2Rules.read(r, s)
		s.Window = new(cmp.Or(*s.Window, 4096))
		s.AttentionSoftcap = new(float32(cmp.Or(r.number("attn_logit_softcapping"), 50)))
		s.LogitSoftcap = cmp.Or(s.LogitSoftcap, new(float32(30)))
	},
}

func configureWindowedGemma(c *Config, s *settings) error {
	if s.QueryScalar <= 0 || s.WindowPeriod <= 0 {
		return fmt.Errorf("query_pre_attn_scalar = %g and sliding_window_pattern = %d must be positive", s.QueryScalar, s.WindowPeriod)
	}
	c.AttentionScale, c.LogitSoftcap = inverseRoot(s.QueryScalar), *cmp.Or(s.LogitSoftcap, new(float32))
	return errors.Join(configureGemma(c, s), c.setWindow(s, func(layer int) bool { return (layer+1)%s.WindowPeriod != 0 }))
}

// gemmaRules are what llama.cpp assumes of a Gemma in place of reading keys.
type gemmaRules struct {
	period        int               // every so many layers, one has no window
	largestLayers int               // the 27B model, known by its depth, scales attention by hidden/heads
	noWindow      func(*Config) int // the sliding_window that means none
}

var gemma2Rules = gemmaRules{period: 2, largestLayers: 46, noWindow: func(c *Config) int { return c.Context }}

func (g gemmaRules) queryScalar(layers, hidden, heads, headDim int) float64 {
	if layers == g.largestLayers {
		return float64(hidden / max(heads, 1))
	}
	return float64(headDim)
}

func (g gemmaRules) otherScalar() option {
	return option{"this query_pre_attn_scalar", func(c *Config) bool {
		return c.AttentionScale != inverseRoot(g.queryScalar(c.Layers, c.Hidden, c.Heads, c.HeadDim))
	}}
}

func (g gemmaRules) write(c *Config, w *keyWriter) {
	if c.LogitSoftcap != 0 {
		w.put("final_logit_softcapping", c.LogitSoftcap)
	}
	if !slices.Contains(c.windowed, true) {
		w.count("attention.sliding_window", g.noWindow(c))
		return
	}
	w.count("attention.sliding_window", c.window)
	w.count("attention.sliding_window_pattern", c.windowPeriod())
}

func (g gemmaRules) read(r *keyReader, s *settings) {
	s.GemmaActivation = gemmaActivation
	s.QueryScalar = g.queryScalar(s.Layers, s.Hidden, s.Heads, s.HeadDim)
	s.Window = new(r.count("attention.sliding_window"))
	s.WindowPeriod = cmp.Or(r.count("attention.sliding_window_pattern"), g.period)
	if limit := r.number("final_logit_softcapping"); limit != 0 {
		s.LogitSoftcap = new(float32(limit))
	}
}
