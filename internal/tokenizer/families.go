package tokenizer

import (
	"slices"
	"strings"
)

// familySplittings are the names that llama.cpp's converter gives a family's splitting,
// where others have the same patterns. The keys are GGUF architectures.
var familySplittings = map[string][]string{
	"lfm2": {"lfm2"}, "lfm2moe": {"lfm2"},
	"glm4moe": {"glm4"}, "deepseek2": {"glm4"},
	"hunyuan-dense": {"hunyuan-dense", "hunyuan"},
}

// splittingNameIn returns tokenizer.ggml.pre for a GGUF architecture, or "".
func (t *Tokenizer) splittingNameIn(architecture string) string {
	name := t.splittingName()
	// Granite 3 has StarCoder's vocabulary, whose step for digits some of its files leave out.
	if strings.HasPrefix(architecture, "granite") && (name == "smollm" || name == "gpt-2") && t.Find("<fim_prefix>") != NoToken {
		return "refact"
	}
	for _, own := range familySplittings[architecture] {
		if slices.Equal(splittingNamed(own).patterns, t.splitPatterns()) {
			return own
		}
	}
	return name
}

// nameGLMTokens fills the roles that GLM's settings leave empty, as llama.cpp's converter does.
func (t *Tokenizer) nameGLMTokens(v *Vocabulary) {
	t.fillRoles(map[string]*int32{"[gMASK]": &v.BOS, "<|endoftext|>": &v.Unknown})
}

// gemma4Visible are the special tokens that llama.cpp must print, for its chat parser to see.
var gemma4Visible = []string{"<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", "<|tool_response>", "<tool_response|>", `<|"|>`}

// fitsGemma4 reports whether llama.cpp's Gemma 4 tokenizer can stand for this one.
func (t *Tokenizer) fitsGemma4() bool {
	return !t.pipeline.byteLevel && t.options.ByteFallback && !t.pipeline.spacePrefix && t.has(t.bos)
}

func (t *Tokenizer) describeGemma4(v *Vocabulary) {
	const unusedScore = -1000
	v.Model, v.AddBOS = Gemma4, true
	v.Merges, v.Scores = t.spelledMerges(), slices.Repeat([]float32{unusedScore}, t.Len())
	for _, token := range t.added {
		if slices.Contains(gemma4Visible, token.Content) {
			v.Types[token.ID] = UserDefined
		}
	}
}

// restoreQwen35Pattern undoes what saving through Qwen2Tokenizer does to a Qwen3.5 fine-tune: it
// writes Qwen2's pattern, which cuts words at combining marks. transformers sets that aside too.
func (d *definition) restoreQwen35Pattern(modelType string) {
	if strings.HasPrefix(modelType, "qwen3_5") && slices.Equal(d.splitPatterns(), []string{qwen2Pattern}) {
		d.preTokenizer, d.restoredPattern = splittingNamed("qwen35").preTokenizer(), true
	}
}

// endsChannel reports whether a token is the <|end|> of gpt-oss, which also comes between its thinking and its answer.
func (t *Tokenizer) endsChannel(token addedToken) bool {
	return token.Content == "<|end|>" && t.Find("<|return|>") != NoToken && t.Find("<|call|>") != NoToken
}
