package arch

import "cmp"

type gpt2Keys struct {
	NLayer         int     `json:"n_layer,omitempty"`
	NEmbd          int     `json:"n_embd,omitempty"`
	NHead          int     `json:"n_head,omitempty"`
	NInner         int     `json:"n_inner,omitempty"`
	NPositions     int     `json:"n_positions,omitempty"`
	NContext       int     `json:"n_ctx,omitempty"` // read by mlx-lm alone
	NormEpsilon    float64 `json:"layer_norm_epsilon,omitempty"`
	GPT2Activation string  `json:"activation_function,omitempty"`
	ScaleAttention *bool   `json:"scale_attn_weights,omitempty"`
	ScaleByLayer   bool    `json:"scale_attn_by_inverse_layer_idx,omitempty"`
}

// gpt2 follows transformers' models/gpt2.
var gpt2 = Family{
	Name: "gpt2", Class: "GPT2LMHeadModel", GGUF: "gpt2", root: "transformer.",
	About: "GPT-2: learned positions, layer norm; Hugging Face stores its matrices transposed",
	modules: []module{
		{role: Embedding, name: "wte", gguf: "token_embd"},
		{role: Positions, name: "wpe", gguf: "position_embd"},
		{role: AttentionNorm, name: "h.#.ln_1", gguf: "blk.#.attn_norm", has: biased},
		{role: QKV, name: "h.#.attn.c_attn", gguf: "blk.#.attn_qkv", has: biased | transposed},
		{role: Output, name: "h.#.attn.c_proj", gguf: "blk.#.attn_output", has: biased | transposed},
		{role: FeedForwardNorm, name: "h.#.ln_2", gguf: "blk.#.ffn_norm", has: biased},
		{role: Up, name: "h.#.mlp.c_fc", gguf: "blk.#.ffn_up", has: biased | transposed},
		{role: Down, name: "h.#.mlp.c_proj", gguf: "blk.#.ffn_down", has: biased | transposed},
		{role: FinalNorm, name: "ln_f", gguf: "output_norm", has: biased},
		{role: Head, name: "lm_head", gguf: "output"},
	},
	keys:     keysOf[gpt2Keys](),
	defaults: `{"layer_norm_epsilon": 1e-5, "n_positions": 1024, "activation_function": "gelu_new", "tie_word_embeddings": true}`,
	configure: func(c *Config, s *settings) error {
		if s.ScaleAttention != nil && !*s.ScaleAttention {
			return unsupported("scale_attn_weights", false)
		}
		if s.ScaleByLayer {
			return unsupported("scale_attn_by_inverse_layer_idx", true)
		}
		c.FeedForward, c.Epsilon, c.CenterNorms = cmp.Or(s.NInner, 4*c.Hidden), float32(s.NormEpsilon), true
		c.KVHeads, c.HeadDim = c.Heads, c.Hidden/c.Heads // the keys for them mean nothing here
		c.AttentionScale = inverseRoot(float64(c.HeadDim))
		return nil
	},
	mlxLacks: []option{ownHead},
	readGGUF: func(r *keyReader, s *settings) {
		*s = settings{Vocab: s.Vocab, Tied: s.Tied, gpt2Keys: gpt2Keys{
			NLayer: s.Layers, NEmbd: s.Hidden, NHead: s.Heads, NInner: s.FeedForward, NPositions: s.Context, NContext: s.Context,
			NormEpsilon: r.number("attention.layer_norm_epsilon"), GPT2Activation: "gelu_new",
		}}
	},
}
