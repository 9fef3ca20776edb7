package arch

// qwen3 follows transformers' models/qwen3.
var qwen3 = Family{
	Name: "qwen3", Class: "Qwen3ForCausalLM", GGUF: "qwen3", root: "model.",
	modules:   amend(decoder, headNorms...),
	defaults:  qwenDefaults + `, "head_dim": 128}`,
	configure: qwenWindow,
	writeGGUF: refuseWindow,
}
