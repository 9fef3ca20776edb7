package arch

// phi3 follows transformers' models/phi3. Its projections stay fused in every format.
var phi3 = Family{
	Name: "phi3", Class: "Phi3ForCausalLM", GGUF: "phi3", root: "model.",
	About: "Phi-3, Phi-4: fused projections, partial rotation, LongRoPE",
	modules: amend(without(decoder, Query, Key, Value, Gate, Up),
		module{role: QKV, name: "layers.#.self_attn.qkv_proj", gguf: "blk.#.attn_qkv"},
		module{role: GateUp, name: "layers.#.mlp.gate_up_proj", gguf: "blk.#.ffn_up"},
	),
	defaults:    `{"rms_norm_eps": 1e-5, "max_position_embeddings": 4096, "original_max_position_embeddings": 4096}`,
	configure:   windowEverywhere,
	partialRope: true,
	ggufLacks:   []option{freeHeadDim, ropeOption("this rope_type", ropeLlama3, ropeTable)},
	mlxLacks:    []option{freeHeadDim, ropeBesidesLong},
	writeGGUF:   func(c *Config, w *keyWriter) { w.count("attention.sliding_window", c.window) },
	readGGUF: func(r *keyReader, s *settings) {
		if window := r.count("attention.sliding_window"); window > 0 {
			s.Window = &window
		}
	},
}
