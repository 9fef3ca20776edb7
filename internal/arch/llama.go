package arch

// llama follows transformers' models/llama.
var _ = register[llama](Family{
	Name: "llama", Class: "LlamaForCausalLM", GGUF: "llama",
	About:    "Llama 1 to 3, SmolLM2: optional biases; GGUF reorders the rows of q and k",
	defaults: `{"rms_norm_eps": 1e-6, "max_position_embeddings": 2048}`,
	wrappers: []wrapper{idefics3("idefics3", "Idefics3"), idefics3("smolvlm", "SmolVLM")},
	naming:   naming{pairsNeighbours: true},
	isInGGUF: func(r *keyReader) bool { return r.count("expert_count") == 0 },
})

func idefics3(name, class string) wrapper {
	return wrapper{name: name, class: class + "ForConditionalGeneration", root: "model.text_model.", mlxRoot: "language_model.", eye: idefics3Eye, onlyInMLXVLM: true}
}

type llama struct{ decoder }

func (llama) configure(c *Config, s *settings) error {
	c.feedForwardBias = s.FeedForwardBias
	return nil
}
