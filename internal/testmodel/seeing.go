package testmodel

import (
	"bytes"
	"encoding/json"
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"testing"

	"gqtui/internal/arch"
)

// Seeing returns a tiny idefics3, whose tower makes 16 tokens of an image.
func Seeing() *Model {
	m := &Model{Files: tokenizerFiles(Tokens), Config: map[string]any{
		"model_type": "idefics3", "architectures": []string{"Idefics3ForConditionalGeneration"}, "image_token_id": Tokens, "scale_factor": 2,
		"text_config": llamaConfig(Small()), "tie_word_embeddings": false,
		"vision_config": map[string]any{
			"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2, "num_hidden_layers": 2, "image_size": 64, "patch_size": 8,
		},
	}}
	m.Files["preprocessor_config.json"] = `{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5], "max_image_size": {"longest_edge": 64}, "size": {"longest_edge": 64}}`
	definition := m.Files["tokenizer.json"].(map[string]any)
	for i, special := range []string{"<image>", "<fake_token_around_image>", "<global-img>"} {
		definition["added_tokens"] = append(definition["added_tokens"].([]map[string]any), map[string]any{"id": Tokens + i, "content": special, "special": true})
	}
	m.Files["tokenizer_config.json"].(map[string]any)["chat_template"] = "{% for message in messages %}{% for part in message['content'] %}" +
		"{% if part['type'] == 'image' %}<image>{% else %}{{ part['text'] }}{% endif %}{% endfor %}{% endfor %}:"
	text, _ := json.Marshal(m.Config)
	config, err := arch.ParseConfig(text)
	if err != nil {
		panic(err)
	}
	m.AddAll(config)
	m.AddAll(config.Vision)
	return m
}

// Picture writes a PNG of waves, which differ with the seed, and returns its path.
func Picture(tb testing.TB, dir string, seed byte) string {
	tb.Helper()
	waves := image.NewRGBA(image.Rect(0, 0, 80, 48))
	for y := range byte(48) {
		for x := range byte(80) {
			waves.Set(int(x), int(y), color.RGBA{x * seed, y * 5, (x + y) * (seed + 3), 255})
		}
	}
	var encoded bytes.Buffer
	_ = png.Encode(&encoded, waves) // into memory, it does not fail
	path := filepath.Join(dir, string('a'+rune(seed))+".png")
	if err := os.WriteFile(path, encoded.Bytes(), 0o600); err != nil {
		tb.Fatal(err)
	}
	return path
}
