package arch_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"gqtui/internal/arch"
	"gqtui/internal/testmodel"
)

// parse reads a family's test config, with some keys changed.
func parse(t *testing.T, family *arch.Family, keys string) *arch.Config {
	t.Helper()
	config := testmodel.Family(family).Config
	delete(config, "rope_theta")
	err := json.Unmarshal([]byte("{"+keys+"}"), &config)
	text, _ := json.Marshal(config)
	c, refusal := arch.ParseConfig(text)
	if err := errors.Join(err, refusal); err != nil {
		t.Fatalf("%s: %v", family.Name, err)
	}
	return c
}

func TestEveryNameLeadsBackToItsEntry(t *testing.T) {
	for _, family := range arch.Families() {
		c := parse(t, family, "")
		for _, want := range c.Tensors() {
			is := func(m arch.Match) bool { return m.Path == want.Path }
			for _, matches := range [][]arch.Match{c.Matches(want.Name), c.Matches(cmp.Or(want.MLX.Name, want.Name)), c.MatchesInGGUF(want.GGUF.Name)} {
				if !slices.ContainsFunc(matches, is) {
					t.Errorf("%s: %s came back as %+v", family.Name, want.Name, matches)
				}
			}
		}
	}
}

// arithmetic is what the forward pass reads of a config.
func arithmetic(c *arch.Config) string {
	text, err := json.Marshal(c.Tower)
	return fmt.Sprint(string(text), err)
}

func headerOf(t *testing.T, c *arch.Config) arch.GGUFHeader {
	t.Helper()
	keys, err := c.GGUFKeys()
	if err != nil {
		t.Fatal(err)
	}
	header := arch.GGUFHeader{Metadata: map[string]any{}, Shapes: map[string][]int{}, Tables: map[string][]float32{}}
	for _, kv := range keys {
		header.Metadata[kv.Key] = kv.Value
	}
	for _, e := range c.Tensors() {
		header.Shapes[e.GGUF.Name] = e.GGUF.Shape
	}
	for _, table := range c.GGUFTables() {
		header.Tables[table.Name] = table.Values
	}
	return header
}

func TestConfigSurvivesGGUFAndJSON(t *testing.T) {
	cases := map[string]string{
		"llama":       `"mlp_bias": true, "attention_bias": true, "rope_theta": 5e5, "rope_scaling": {"rope_type": "llama3", "factor": 32, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 8192}`,
		"mistral":     `"sliding_window": null, "rope_scaling": {"type": "linear", "factor": 2}`,
		"ministral3":  `"rope_parameters": {"rope_type": "yarn", "factor": 16, "original_max_position_embeddings": 128, "llama_4_scaling_beta": 0}`,
		"qwen3":       `"rope_parameters": {"rope_type": "yarn", "rope_theta": 1e6, "factor": 4, "original_max_position_embeddings": 8192}`,
		"gemma3_text": `"rope_parameters": {"full_attention": {"rope_type": "linear", "factor": 8, "rope_theta": 1e6}, "sliding_attention": {"rope_theta": 2e4}}`,
		"phi3":        `"max_position_embeddings": 8192, "partial_rotary_factor": 0.0625, "rope_scaling": {"type": "su", "short_factor": [1, 2], "long_factor": [3, 4], "attention_factor": 1.5}`,
	}
	for _, family := range arch.Families() {
		if family.Name == "xlm-roberta" { // a GGUF of it is one of bert
			continue
		}
		original := parse(t, family, cases[family.Name])
		read, err := arch.ConfigFromGGUF(headerOf(t, original))
		if err != nil {
			t.Fatalf("%s: %v", family.Name, err)
		}
		text, err := read.JSON()
		if err != nil {
			t.Fatalf("%s: %v", family.Name, err)
		}
		again, err := arch.ParseConfig(text)
		if err != nil {
			t.Fatalf("%s: %v", family.Name, err)
		}
		for _, c := range []*arch.Config{read, again} {
			if arithmetic(c) != arithmetic(original) {
				t.Errorf("%s changed on its way through\n%s", family.Name, text)
			}
		}
	}
}
