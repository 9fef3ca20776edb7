package testmodel

import (
	"encoding/json"
	"fmt"
	"slices"

	"gqtui/internal/arch"
)

// Named returns the family of a model_type, which must be one of arch's.
func Named(name string) *arch.Family {
	families := arch.Families()
	return families[slices.IndexFunc(families, func(f *arch.Family) bool { return f.Name == name })]
}

// Writers are the families that write text.
func Writers() []*arch.Family { return slices.DeleteFunc(arch.Families(), (*arch.Family).Encodes) }

// Encoders are the families that only read.
func Encoders() []*arch.Family {
	return slices.DeleteFunc(arch.Families(), func(f *arch.Family) bool { return !f.Encodes() })
}

// Family returns a tiny model of one of arch's families, stored as Hugging Face stores it.
func Family(family *arch.Family) *Model { return Resized(family.Name, "") }

// Mixture returns a very narrow Qwen3 mixture, whose file has three tensors for each expert of each layer.
func Mixture(layers, experts int) *Model {
	return Resized("qwen3_moe", fmt.Sprintf(`"num_hidden_layers": %d, "num_experts": %d, "hidden_size": 32, "moe_intermediate_size": 32`, layers, experts))
}

// Resized is Family with some keys of the config changed, which are given as the inside of a JSON object.
func Resized(family, keys string) *Model {
	m := &Model{Config: llamaConfig(Small()), Files: tokenizerFiles(Tokens)}
	if family == "gpt2" { // it has names of its own for the sizes
		m.Config = map[string]any{"vocab_size": Small().Vocab, "bos_token_id": StartToken, "eos_token_id": EndToken}
	}
	m.Config["model_type"], m.Config["architectures"] = family, []string{Named(family).Class}
	for _, keys := range []string{familyKeys[family], keys} {
		if err := json.Unmarshal([]byte("{"+keys+"}"), &m.Config); err != nil {
			panic(err)
		}
	}
	text, _ := json.Marshal(m.Config)
	config, err := arch.ParseConfig(text)
	if err != nil {
		panic(err)
	}
	m.AddAll(config)
	return m
}

// AddAll adds every tensor of a config, as Hugging Face stores it.
func (m *Model) AddAll(config *arch.Config) {
	added, entries := map[string]bool{}, config.Tensors()
	if m.Config["mtp_num_hidden_layers"] != 0.0 { // arch does not read this key, but looks for the tensors
		entries = slices.Concat(entries, config.DraftTensors())
	}
	for _, entry := range entries {
		switch name := entry.Root + entry.HF.Name; {
		case entry.HF.Apart:
			for expert := range entry.Shape[0] {
				m.Add(arch.ExpertName(name, expert), entry.HF.Shape...)
			}
		case !added[name]:
			added[name] = true
			m.Add(name, entry.HF.Shape...)
		}
	}
}
