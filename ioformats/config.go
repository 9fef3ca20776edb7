package ioformats

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"

	"gqtui/internal/arch"
)

type object = map[string]any

var stringOrInfinity = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|Infinity`)

// spellInfinity makes JSON of the Infinity that Python writes into configs. Python reads 1e999 as the same.
func spellInfinity(text []byte) []byte {
	if !bytes.Contains(text, []byte("Infinity")) {
		return text
	}
	return stringOrInfinity.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte("1e999")
	})
}

// editConfig applies a change to the text of a config.json. The change also
// gets the language model's part, which is the whole unless it is multimodal.
func editConfig(text []byte, change func(config, language object)) ([]byte, error) {
	var config object
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // Python tells 1.0 from 1
	if err := decoder.Decode(&config); err != nil {
		return nil, fmt.Errorf("not a JSON object: %w", err)
	}
	if config == nil {
		return nil, errors.New("not a JSON object")
	}
	language, ok := config["text_config"].(object)
	if !ok {
		language = config
	}
	change(config, language)
	return marshal(config, "  "), nil
}

// spellOutForMLX adds the keys that mlx-lm needs. It has other defaults than
// transformers, and in most families would silently ignore rope_parameters.
func spellOutForMLX(c *arch.Config, config, language object) {
	keys := object{"vocab_size": c.Vocab, "tie_word_embeddings": c.TiedHead}
	if c.Rope == nil {
		maps.Copy(keys, object{"n_ctx": c.Context, "n_positions": c.Context, "layer_norm_epsilon": c.Epsilon})
	} else {
		maps.Copy(keys, object{
			"num_attention_heads": c.Heads, "num_key_value_heads": c.KVHeads, "head_dim": c.HeadDim,
			"max_position_embeddings": c.Context, "rms_norm_eps": c.Epsilon, "rope_theta": pythonFloat(c.Rope.Theta),
		})
		maps.Copy(keys, olderRopeKeys(c, language))
	}
	if c.Family.GGUF == "qwen3moe" {
		maps.Copy(keys, object{"num_experts": c.Experts, "decoder_sparse_step": 1, "mlp_only_layers": []int{}, "norm_topk_prob": c.NormalizeExperts})
	}
	for layer := range c.Layers {
		if c.LocalRope != nil && c.Window(layer) == 0 && layer > 0 {
			maps.Copy(keys, object{"sliding_window_pattern": layer + 1, "sliding_window": c.Window(0)})
			break
		}
	}
	for key, value := range keys {
		if language[key] == nil {
			language[key] = value
		}
	}
	config["vocab_size"] = c.Vocab
}

// olderRopeKeys spells rope_parameters as configs did before transformers 5.
func olderRopeKeys(c *arch.Config, language object) object {
	keys := object{}
	if c.LocalRope != nil {
		keys["rope_local_base_freq"] = pythonFloat(c.LocalRope.Theta)
	}
	if c.Rope.Partial != 0 {
		keys["partial_rotary_factor"] = pythonFloat(c.Rope.Partial)
	}
	parameters, _ := language["rope_parameters"].(object)
	if global, ok := parameters["full_attention"].(object); ok {
		parameters = global
	}
	if len(parameters) > 0 && c.Rope.Kind != "default" {
		scaling := maps.Clone(parameters)
		scaling["type"], keys["rope_scaling"] = c.Rope.Kind, scaling
	}
	return keys
}

// pythonFloat spells a number so that Python reads a float even if it is whole.
func pythonFloat(value float64) json.Number {
	if value == float64(int64(value)) {
		return json.Number(fmt.Sprintf("%.1f", value))
	}
	return json.Number(fmt.Sprint(value))
}

// marshal encodes a value of our own making, which cannot fail.
func marshal(value any, indent string) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	if indent == "" {
		return bytes.TrimSpace(text.Bytes())
	}
	return text.Bytes()
}
