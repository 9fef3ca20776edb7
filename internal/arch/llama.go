package arch

// decoder is the table that most families start from.
var decoder = []module{
	{role: Embedding, name: "embed_tokens", gguf: "token_embd"},
	{role: AttentionNorm, name: "layers.#.input_layernorm", gguf: "blk.#.attn_norm"},
	{role: Query, name: "layers.#.self_attn.q_proj", gguf: "blk.#.attn_q"},
	{role: Key, name: "layers.#.self_attn.k_proj", gguf: "blk.#.attn_k"},
	{role: Value, name: "layers.#.self_attn.v_proj", gguf: "blk.#.attn_v"},
	{role: Output, name: "layers.#.self_attn.o_proj", gguf: "blk.#.attn_output"},
	{role: FeedForwardNorm, name: "layers.#.post_attention_layernorm", gguf: "blk.#.ffn_norm"},
	{role: Gate, name: "layers.#.mlp.gate_proj", gguf: "blk.#.ffn_gate"},
	{role: Up, name: "layers.#.mlp.up_proj", gguf: "blk.#.ffn_up"},
	{role: Down, name: "layers.#.mlp.down_proj", gguf: "blk.#.ffn_down"},
	{role: FinalNorm, name: "norm", gguf: "output_norm"},
	{role: Head, name: "lm_head", gguf: "output"},
}

var headNorms = []module{
	{role: QueryNorm, name: "layers.#.self_attn.q_norm", gguf: "blk.#.attn_q_norm"},
	{role: KeyNorm, name: "layers.#.self_attn.k_norm", gguf: "blk.#.attn_k_norm"},
}

// llama follows transformers' models/llama.
var llama = Family{
	Name: "llama", Class: "LlamaForCausalLM", GGUF: "llama", root: "model.",
	About:    "Llama 1 to 3, SmolLM2: optional biases; GGUF reorders the rows of q and k",
	modules:  marked(decoder, permuted, Query, Key),
	defaults: `{"rms_norm_eps": 1e-6, "max_position_embeddings": 2048}`,
	configure: func(c *Config, s *settings) error {
		c.feedForwardBias = s.FeedForwardBias
		return nil
	},
}
