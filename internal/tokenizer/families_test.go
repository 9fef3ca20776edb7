package tokenizer

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// familyFiles has special tokens from 259.
func familyFiles(patterns []string, specials ...string) map[string][]byte {
	return byteLevelFiles(func(definition, _ object) {
		definition["pre_tokenizer"] = (&splitting{patterns: patterns}).preTokenizer()
		var added []addedToken
		for i, text := range specials {
			added = append(added, addedToken{ID: int32(259 + i), Content: text, Special: true})
		}
		definition["added_tokens"] = added
	})
}

func TestFamiliesGetTheConvertersNames(t *testing.T) {
	withLineBreaks := strings.ReplaceAll(deepSeekPattern, `\r\n`, "\r\n")
	for _, c := range []struct {
		architecture, special, want string
		patterns                    []string
	}{
		{"lfm2", "", "lfm2", []string{llama3Pattern}},
		{"lfm2moe", "", "lfm2", []string{lfm25Pattern}},
		{"lfm2", "", "gpt-2", []string{gpt2Pattern}},
		{"granitemoe", "<fim_prefix>", "refact", []string{gpt2Pattern}},
		{"granite", "<fim_prefix>", "refact", []string{digitPattern, gpt2Pattern}},
		{"granite", "", "smollm", []string{digitPattern, gpt2Pattern}},
		{"granitehybrid", "", "dbrx", []string{llama3Pattern}},
		{"deepseek2", "", "glm4", []string{llama3Pattern}},
		{"deepseek2", "", "deepseek-v3", []string{threeDigitsPattern, hanAndKanaPattern, withLineBreaks}},
		{"hunyuan-dense", "", "hunyuan-dense", []string{threeDigitsPattern, hanAndKanaPattern, deepSeekPattern}},
		{"hunyuan-dense", "", "hunyuan", []string{qwen2Pattern}},
	} {
		if got := must(must(Parse(familyFiles(c.patterns, c.special))).Vocabulary(c.architecture, 300)).Pre; got != c.want {
			t.Errorf("%s: got %s, want %s", c.architecture, got, c.want)
		}
	}
}

func TestAQwen35FineTuneGetsItsPatternBack(t *testing.T) {
	for modelType, want := range map[string]string{"qwen3_5_moe": "qwen35", "qwen3": "qwen2"} {
		files := familyFiles([]string{qwen2Pattern})
		files[configFile] = must(json.Marshal(object{"model_type": modelType}))
		tokenizer := must(Parse(files))
		tokenizer.ForGenerating()
		if err := tokenizer.Mend(files); err != nil {
			t.Fatal(err)
		}
		delete(files, configFile)
		if own, exported := tokenizer.splittingName(), must(Parse(files)).splittingName(); own != want || exported != want {
			t.Errorf("%s splits as %s, and its export as %s", modelType, own, exported)
		}
	}
}

func TestGptOssDoesNotStopAfterItsThinking(t *testing.T) {
	files := familyFiles([]string{gpt4oPattern}, "<|end|>", "<|return|>", "<|call|>")
	files[TemplateFile] = []byte("{% for m in messages %}{{ m.content }}<|end|>{% endfor %}")
	files[GenerationFile] = []byte(`{"eos_token_id": [260, 261]}`)
	tokenizer := must(Parse(files))
	for _, each := range []*Tokenizer{tokenizer, must(FromVocabulary(must(tokenizer.Vocabulary("gpt-oss", 300))))} {
		if got := each.Stops(); !slices.Equal(got, []int32{260, 261}) {
			t.Errorf("stops are %v", got)
		}
	}
}

func TestGemma4(t *testing.T) {
	source := sentencePiece()
	source.AddBOS, source.AddSpacePrefix = false, false
	source.Tokens = append(source.Tokens, "<|channel>", "<turn|>")
	source.Types, source.Scores = append(source.Types, Control, Control), append(source.Scores, 0, 0)
	files := must(source.Files())
	delete(files, GenerationFile)
	files[configFile] = []byte(`{"model_type": "gemma4"}`)
	tokenizer := must(Parse(files))
	tokenizer.ForGenerating()

	v := must(tokenizer.Vocabulary("gemma4", 270))
	if v.Model != Gemma4 || v.Merges[0] != "b c" || !slices.Equal(v.Types[268:], []TokenType{UserDefined, Control}) || v.Types[3] != Byte {
		t.Errorf("got the model %s, merges %q, types %v", v.Model, v.Merges, v.Types[259:])
	}
	for _, each := range []*Tokenizer{tokenizer, must(FromVocabulary(v)), must(Parse(must(v.Files())))} {
		wantPieces(t, each, "abc aé<|channel>", "<s>", "a", "bc", "▁a", "<0xC3>", "<0xA9>", "<|channel>")
	}
	if stops := must(FromVocabulary(v)).Stops(); !slices.Contains(stops, 269) {
		t.Errorf("stops are %v", stops)
	}
}

func TestTekkenFile(t *testing.T) {
	var vocab []object
	for _, token := range []string{"a", "b", " ", "ab", " ab", "ba"} {
		vocab = append(vocab, object{"token_bytes": base64.StdEncoding.EncodeToString([]byte(token))})
	}
	config := object{"pattern": tekkenPattern, "default_vocab_size": 35, "default_num_special_tokens": 30, "version": "v7"}
	parse := func() (*Tokenizer, error) {
		return Parse(map[string][]byte{tekkenFile: must(json.Marshal(object{"config": config, "vocab": vocab}))})
	}
	tokenizer := must(parse())
	wantPieces(t, tokenizer, "ba aba<SPECIAL_29>", "<s>", "b", "a", "Ġab", "a", "<SPECIAL_29>")
	if ids := must(tokenizer.Chat([]Message{{"user", "ab"}})); !slices.Equal(ids, []int32{1, 3, 33, 4}) || !slices.Equal(tokenizer.Stops(), []int32{2}) {
		t.Errorf("the chat is %v, and stops at %v", ids, tokenizer.Stops())
	}
	config["default_vocab_size"] = 1 << 40
	_, err := parse()
	wantError(t, err, tekkenFile, "sizes")
}
