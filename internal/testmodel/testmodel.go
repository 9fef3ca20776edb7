// Package testmodel writes random models, as Hugging Face folders, for tests
// and benchmarks.
package testmodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"
)

// A Model is a folder's contents. Tests change it before they write it.
type Model struct {
	Config  map[string]any
	Tensors []Tensor
	// Files are the side files by name: strings as they are, all else as JSON.
	Files map[string]any
	// Shards above 1 spreads the tensors over that many files, with an index.
	Shards int
	// Weights names the one file of tensors, if that is not model.safetensors.
	Weights string
}

// Dims are the sizes of a model.
type Dims struct {
	Layers, Hidden, FFN     int
	Heads, KVHeads, HeadDim int
	Vocab                   int // rows of the embedding; the tokenizer has at most Tokens
	Tied                    bool
}

// Small returns the sizes of the tiny model, whose rows every scheme fits.
func Small() Dims {
	return Dims{Layers: 2, Hidden: 256, FFN: 512, Heads: 4, KVHeads: 2, HeadDim: 64, Vocab: 320}
}

// Tiny returns a two-layer Llama of width 256 in BF16.
func Tiny() *Model { return Llama(Small()) }

// Large returns a Llama with the sizes of Qwen3-0.6B and a smaller vocabulary:
// 474 M weights, 948 MB.
func Large() *Model {
	return Llama(Dims{Layers: 28, Hidden: 1024, FFN: 3072, Heads: 16, KVHeads: 8, HeadDim: 128, Vocab: 32768, Tied: true})
}

// Llama returns a Llama with a byte-level tokenizer and a chat template.
func Llama(d Dims) *Model {
	m := &Model{Config: llamaConfig(d), Files: tokenizerFiles(min(d.Vocab, Tokens))}
	m.Add("model.embed_tokens.weight", d.Vocab, d.Hidden)
	for layer := range d.Layers {
		prefix := fmt.Sprintf("model.layers.%d.", layer)
		m.Add(prefix+"input_layernorm.weight", d.Hidden)
		m.Add(prefix+"self_attn.q_proj.weight", d.Heads*d.HeadDim, d.Hidden)
		m.Add(prefix+"self_attn.k_proj.weight", d.KVHeads*d.HeadDim, d.Hidden)
		m.Add(prefix+"self_attn.v_proj.weight", d.KVHeads*d.HeadDim, d.Hidden)
		m.Add(prefix+"self_attn.o_proj.weight", d.Hidden, d.Heads*d.HeadDim)
		m.Add(prefix+"post_attention_layernorm.weight", d.Hidden)
		m.Add(prefix+"mlp.gate_proj.weight", d.FFN, d.Hidden)
		m.Add(prefix+"mlp.up_proj.weight", d.FFN, d.Hidden)
		m.Add(prefix+"mlp.down_proj.weight", d.Hidden, d.FFN)
	}
	m.Add("model.norm.weight", d.Hidden)
	if !d.Tied {
		m.Add("lm_head.weight", d.Vocab, d.Hidden)
	}
	return m
}

func llamaConfig(d Dims) map[string]any {
	return map[string]any{
		"architectures": []string{"LlamaForCausalLM"}, "model_type": "llama", "torch_dtype": "bfloat16",
		"num_hidden_layers": d.Layers, "hidden_size": d.Hidden, "intermediate_size": d.FFN,
		"num_attention_heads": d.Heads, "num_key_value_heads": d.KVHeads, "head_dim": d.HeadDim,
		"vocab_size": d.Vocab, "tie_word_embeddings": d.Tied, "hidden_act": "silu",
		"max_position_embeddings": 2048, "rms_norm_eps": 1e-5, "rope_theta": 10000.0,
		"bos_token_id": StartToken, "eos_token_id": EndToken, "pad_token_id": PadToken,
	}
}

// Dir writes the model into a folder that lasts as long as the test.
func (m *Model) Dir(tb testing.TB) string {
	tb.Helper()
	dir := filepath.Join(tb.TempDir(), "tiny")
	if err := m.Write(dir); err != nil {
		tb.Fatal(err)
	}
	return dir
}

// Write creates the folder and writes the model into it.
func (m *Model) Write(dir string) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	files := map[string]any{}
	maps.Copy(files, m.Files)
	if m.Config != nil {
		files["config.json"] = m.Config
	}
	var err error
	for name, content := range files {
		err = errors.Join(err, writeSideFile(filepath.Join(dir, name), content))
	}
	return errors.Join(err, m.writeWeights(dir))
}

func (m *Model) writeWeights(dir string) error {
	if m.Shards <= 1 {
		return writeTensors(filepath.Join(dir, cmp.Or(m.Weights, "model.safetensors")), nil, m.Tensors)
	}
	weightMap := map[string]string{}
	for shard := range m.Shards {
		name := fmt.Sprintf("model-%05d-of-%05d.safetensors", shard+1, m.Shards)
		tensors := m.Tensors[shard*len(m.Tensors)/m.Shards : (shard+1)*len(m.Tensors)/m.Shards]
		for _, tensor := range tensors {
			weightMap[tensor.Name] = name
		}
		if err := writeTensors(filepath.Join(dir, name), nil, tensors); err != nil {
			return err
		}
	}
	return writeSideFile(filepath.Join(dir, "model.safetensors.index.json"), map[string]any{"weight_map": weightMap})
}

func writeSideFile(path string, content any) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	if text, ok := content.(string); ok {
		return os.WriteFile(path, []byte(text), 0o600)
	}
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
