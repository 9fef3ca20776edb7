package arch

// qwen3 follows transformers' models/qwen3.
var qwen3 = Family{
	Name: "qwen3", Class: "Qwen3ForCausalLM", GGUF: "qwen3", root: "model.",
	About:     "Qwen3: a norm on each head of q and k",
	modules:   amend(decoder, headNorms...),
	keys:      qwen2.keys,
	defaults:  qwenDefaults + `, "head_dim": 128}`,
	configure: qwenWindow,
	ggufLacks: []option{slidingWindow, attentionBias, tabledRope},
	mlxLacks:  []option{slidingWindow, attentionBias},
}
