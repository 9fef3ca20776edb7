package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// byteLevelFiles has the 256 bytes, then "Ġt" 256, "he" 257, "Ġthe" 258, <s> 259 and </s> 260.
func byteLevelFiles(edit func(definition, model object)) map[string][]byte {
	vocab := object{"Ġt": 256, "he": 257, "Ġthe": 258}
	for value, r := range byteRunes {
		vocab[string(r)] = value
	}
	model := object{"type": "BPE", "vocab": vocab, "merges": []string{"Ġ t", "h e", "Ġt he"}}
	definition := object{
		"model":         model,
		"pre_tokenizer": object{"type": "ByteLevel", "add_prefix_space": false},
		"added_tokens":  []object{{"id": 259, "content": "<s>", "special": true}, {"id": 260, "content": "</s>", "special": true}},
	}
	if edit != nil {
		edit(definition, model)
	}
	return map[string][]byte{
		DefinitionFile: must(json.Marshal(definition)),
		settingsFile:   []byte(`{"bos_token": {"content": "<s>"}, "eos_token": "</s>"}`),
	}
}

// sentencePiece has <unk>, <s>, </s>, the bytes from 3, and pieces from 259.
func sentencePiece() *Vocabulary {
	v := NewVocabulary(SentencePiece, "default")
	v.Tokens, v.Types = []string{"<unk>", "<s>", "</s>"}, []TokenType{Unknown, Control, Control}
	for value := range 256 {
		v.Tokens, v.Types = append(v.Tokens, fmt.Sprintf("<0x%02X>", value)), append(v.Types, Byte)
	}
	v.Tokens = append(v.Tokens, "bc", "ab", "▁a", "c▁", "▁▁", "▁", "a", "b", "c")
	v.Types = extend(v.Types, len(v.Tokens), Normal)
	for id := range v.Tokens {
		v.Scores = append(v.Scores, -float32(id))
	}
	return v
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantPieces(t *testing.T, tokenizer *Tokenizer, text string, want ...string) {
	t.Helper()
	var got []string
	for _, id := range must(tokenizer.Encode(text)) {
		got = append(got, tokenizer.tokens[id])
	}
	if !slices.Equal(got, want) {
		t.Errorf("%q gave %q, want %q", text, got, want)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func randomText(random *rand.Rand) string {
	parts := []string{
		" ", " ", "  ", "\n", "\r\n", "\t", "\u00a0", "\u3000", "\u0085", "'", "'s", "'LL", "'ſ", "re", "a", "b", "c", "the", "Z", "é", "e\u0301",
		"1", "234", "½", "٣", "世界", "😀", ".", "!?", "/", "\x00", "\x1c", "<s>", "</s>", "<",
		"\u0301", "ǅ", "ʰ", "É", "の", "\u3099", "€", "_", "`", "\\", "\u200d", "\r",
	}
	var text strings.Builder
	for range random.IntN(12) {
		text.WriteString(parts[random.IntN(len(parts))])
	}
	return text.String()
}

func TestByteLevelMergesByRank(t *testing.T) {
	pairs := func(_, model object) { model["merges"] = [][]string{{"Ġ", "t"}, {"h", "e"}, {"Ġt", "he"}} }
	for _, files := range []map[string][]byte{byteLevelFiles(nil), byteLevelFiles(pairs)} {
		wantPieces(t, must(Parse(files)), "the the</s> th", "t", "he", "Ġthe", "</s>", "Ġt", "h")
	}
}

func TestIgnoreMergesTakesWholeWords(t *testing.T) {
	tokenizer := must(Parse(byteLevelFiles(func(_, model object) { model["merges"], model["ignore_merges"] = []string{}, true })))
	wantPieces(t, tokenizer, " the thee", "Ġthe", "Ġ", "t", "h", "e", "e")
}

func TestSentencePieceMergesByScoreAndFallsBackToBytes(t *testing.T) {
	tokenizer := must(FromVocabulary(sentencePiece()))
	wantPieces(t, tokenizer, "abc bé", "<s>", "▁a", "bc", "▁", "b", "<0xC3>", "<0xA9>")
	wantPieces(t, tokenizer, "c b</s>a", "<s>", "▁", "c▁", "b", "</s>", "▁a")
}

func TestEqualScoresMergeLeftmostFirst(t *testing.T) {
	v := sentencePiece()
	v.Scores, v.AddSpacePrefix = nil, false
	wantPieces(t, must(FromVocabulary(v)), "abc", "<s>", "ab", "c")
}

func TestAddedTokenOptions(t *testing.T) {
	tokenizer := must(Parse(byteLevelFiles(func(definition, _ object) {
		definition["normalizer"] = object{"type": "NFC"}
		definition["added_tokens"] = []object{
			{"id": 259, "content": "<m>", "lstrip": true, "rstrip": true}, {"id": 260, "content": "<m>x"},
			{"id": 261, "content": "he", "single_word": true}, {"id": 262, "content": "é!", "normalized": true},
		}
	})))
	wantPieces(t, tokenizer, "a  <m>\n b <m>x", "a", "<m>", "b", "Ġ", "<m>x")
	wantPieces(t, tokenizer, " the he", "Ġthe", "Ġ", "he")
	wantPieces(t, tokenizer, "e\u0301!", "é!")
}

func TestTextSurvivesEncodingAndConversion(t *testing.T) {
	for _, original := range []*Tokenizer{must(Parse(byteLevelFiles(nil))), must(FromVocabulary(sentencePiece()))} {
		vocabulary := must(original.Vocabulary("llama", 300))
		fromFiles := must(Parse(must(vocabulary.Files())))
		copies := []*Tokenizer{must(FromVocabulary(vocabulary)), fromFiles, must(FromVocabulary(must(fromFiles.Vocabulary("llama", 300))))}
		random := rand.New(rand.NewPCG(1, 2))
		for range 2000 {
			text := randomText(random)
			ids := must(original.Encode(text))
			if got := original.Decode(ids); original.pipeline.byteLevel && got != text {
				t.Fatalf("%q decoded as %q", text, got)
			}
			for i, converted := range copies {
				if got := must(converted.Encode(text)); !slices.Equal(got, ids) {
					t.Fatalf("copy %d: %q gave %v, want %v", i, text, got, ids)
				}
			}
		}
	}
}

func TestDecoderHoldsSplitCharacters(t *testing.T) {
	for offset, tokenizer := range map[int32]*Tokenizer{0: must(Parse(byteLevelFiles(nil))), 3: must(FromVocabulary(sentencePiece()))} {
		decoder := tokenizer.NewDecoder()
		var got []string
		for _, value := range []byte("😀\xffa\xe4") {
			got = append(got, decoder.Add(int32(value)+offset))
		}
		got = append(got, decoder.Add(9999), decoder.Flush())
		if want := []string{"", "", "", "😀", "\uFFFD", "a", "", "", "\uFFFD"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestStopsAreUnitedAndExported(t *testing.T) {
	files := byteLevelFiles(nil)
	delete(files, settingsFile)
	files[configFile], files[GenerationFile] = []byte(`{"eos_token_id": [2, 5]}`), []byte(`{"eos_token_id": [2, 5, "7"]}`)
	tokenizer := must(Parse(files))
	vocabulary := must(tokenizer.Vocabulary("llama", 300))
	for _, each := range []*Tokenizer{tokenizer, must(FromVocabulary(vocabulary)), must(Parse(must(vocabulary.Files())))} {
		if got := each.Stops(); !slices.Equal(got, []int32{2, 5, 7}) {
			t.Errorf("stops are %v", got)
		}
	}
	files[GenerationFile] = []byte(`{"eos_token_id": [7, 9]}`)
	_, err := must(Parse(files)).Vocabulary("llama", 300)
	wantError(t, err, "three stop tokens", "id 9")
}

func TestBOSFollowsSettingsThenPostProcessor(t *testing.T) {
	files := byteLevelFiles(func(definition, _ object) {
		definition["post_processor"] = json.RawMessage(`{"type": "TemplateProcessing", "special_tokens": {"<s>": {"ids": [259]}},
			"single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}]}`)
	})
	wantPieces(t, must(Parse(files)), "a", "<s>", "a")
	files[settingsFile] = []byte(`{"add_bos_token": false, "add_eos_token": true, "eos_token": "<e>", "added_tokens_decoder": {"261": {"content": "<e>"}}}`)
	wantPieces(t, must(Parse(files)), "a", "a", "<e>")
}

func TestVocabularyMatchesTheEmbeddingRows(t *testing.T) {
	tokenizer := must(Parse(byteLevelFiles(nil)))
	v := must(tokenizer.Vocabulary("llama", 320))
	if len(v.Tokens) != 320 || v.Tokens[319] != "[PAD319]" || v.Types[319] != Unused || v.Types[259] != Control || v.Pre != "gpt-2" {
		t.Errorf("got %d tokens, pre %q, types %v", len(v.Tokens), v.Pre, v.Types[256:])
	}
	_, err := tokenizer.Vocabulary("llama", 260)
	wantError(t, err, "261 tokens", "260 rows")

	files := byteLevelFiles(nil)
	files[settingsFile] = []byte(`{"added_tokens_decoder": {"261": {"content": "<image_soft_token>"}}}`)
	if v := must(must(Parse(files)).Vocabulary("llama", 261)); len(v.Tokens) != 261 || len(v.Types) != 261 {
		t.Errorf("with an image placeholder past the rows: %d tokens, %d types", len(v.Tokens), len(v.Types))
	}
}

func TestEverySplittingKeepsItsName(t *testing.T) {
	v := must(must(Parse(byteLevelFiles(nil))).Vocabulary("llama", 261))
	for _, known := range splittings {
		v.Pre = known.names[len(known.names)-1]
		architecture := map[string]string{"glm4": "glm4moe"}[v.Pre]
		if got := must(must(Parse(must(v.Files()))).Vocabulary(architecture, 261)).Pre; got != known.names[0] {
			t.Errorf("%s came back as %s", known.names[0], got)
		}
	}
}

func TestUnknownSplittingsAreRefusedNotGuessed(t *testing.T) {
	_, err := must(Parse(byteLevelFiles(func(definition, _ object) { definition["pre_tokenizer"] = plainByteLevel() }))).Vocabulary("llama", 300)
	wantError(t, err, "llama.cpp")

	v := must(must(Parse(byteLevelFiles(nil))).Vocabulary("llama", 261))
	v.Pre = "novel"
	tokenizer := must(FromVocabulary(v))
	_, err = tokenizer.Encode("a")
	wantError(t, err, `"novel"`)
	if got := must(tokenizer.Vocabulary("llama", 261)).Pre; got != "novel" {
		t.Errorf("exported as %q", got)
	}
}

func TestBadDefinitionsAreNamed(t *testing.T) {
	inflate := object{"type": "Replace", "pattern": object{"String": "a"}, "content": "aaaaaaaaaa"}
	for want, edit := range map[string]func(definition, model object){
		`"WordLevel"`:                        func(_, m object) { m["type"] = "WordLevel" },
		"piece 0":                            func(_, m object) { m["type"] = "Unigram" },
		`"end_of_word_suffix"`:               func(_, m object) { m["end_of_word_suffix"] = "</w>" },
		"id 4000000000":                      func(_, m object) { m["vocab"] = object{"a": int64(4e9)} },
		"added_tokens.id has the wrong type": func(d, _ object) { d["added_tokens"] = []object{{"id": "1"}} },
		"merge 0":                            func(_, m object) { m["merges"] = []string{"ab"} },
		"precompiled_charsmap":               func(d, _ object) { d["normalizer"] = object{"type": "Precompiled", "precompiled_charsmap": "/w=="} },
		`"Whitespace"`:                       func(d, _ object) { d["pre_tokenizer"] = object{"type": "Whitespace"} },
		"cls or sep":                         func(d, _ object) { d["post_processor"] = object{"type": "BertProcessing"} },
		"lengthen": func(d, _ object) {
			d["normalizer"] = object{"type": "Sequence", "normalizers": []object{inflate, inflate}}
		},
	} {
		_, err := Parse(byteLevelFiles(edit))
		wantError(t, err, DefinitionFile, want)
	}
	whole := byteLevelFiles(nil)[DefinitionFile]
	_, err := Parse(map[string][]byte{DefinitionFile: whole[:len(whole)-1]})
	wantError(t, err, DefinitionFile, "not JSON")
	_, err = Parse(map[string][]byte{DefinitionFile: whole, settingsFile: {}})
	wantError(t, err, settingsFile, "download it again")
	if _, err := Parse(nil); !errors.Is(err, ErrMissing) {
		t.Errorf("got %v", err)
	}
}

func TestAnAddedTokenKeepsTheIDOfItsText(t *testing.T) {
	files := byteLevelFiles(nil)
	files[settingsFile] = []byte(`{"added_tokens_decoder": {"261": {"content": "he"}, "262": {"content": "<s>"}}}`)
	tokenizer := must(Parse(files))
	if ids := must(tokenizer.Encode("he<s>")); tokenizer.Len() != 261 || !slices.Equal(ids, []int32{257, 259}) {
		t.Errorf("got %v, of %d tokens", ids, tokenizer.Len())
	}
}

func TestAddedSpacesAreNotUserDefinedInGGUF(t *testing.T) {
	files := must(sentencePiece().Files())
	files[settingsFile] = []byte(`{"added_tokens_decoder": {"263": {"content": "▁▁"}, "268": {"content": "<td>"}}}`)
	if v := must(must(Parse(files)).Vocabulary("llama", 269)); v.Types[263] != Normal || v.Types[268] != UserDefined {
		t.Errorf("the types are %v", v.Types[259:])
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"normalizer":{"type":"Prepend","prepend":"▁"},"pre_tokenizer":{"type":"Metaspace"},"added_tokens":[{"id":3,"content":"<s>"}],
		"model":{"byte_fallback":true,"unk_token":"a","vocab":{"a":0,"▁":1,"▁a":2},"merges":[["▁","a"]]}}`), "a a<s>é")
	f.Add([]byte(`{"pre_tokenizer":{"type":"ByteLevel"},"model":{"vocab":{"a":0,"Ġ":1,"Ġa":2},"merges":["Ġ a"]}}`), "a a's 1")
	f.Add([]byte(wordPieces), "Unaffable, a")
	f.Add([]byte(unigrams), "ab abc")
	f.Add([]byte(`{"a":0,"Ġ":1,"Ġa":2}`), "#version: 0.2\nĠ a\n")
	f.Add(sentencePieceModel(&Vocabulary{Tokens: []string{"<unk>", "▁a", "▁", "a"}, Types: []TokenType{2, 1, 1, 4}, Scores: make([]float32, 4)}), "a a")
	f.Add([]byte(`{"config":{"pattern":"a","default_vocab_size":5,"default_num_special_tokens":3},"vocab":[{"token_bytes":"YQ=="}]}`), "a")
	f.Fuzz(func(t *testing.T, data []byte, text string) {
		tokenizer, err := Parse(map[string][]byte{DefinitionFile: data})
		for _, form := range []string{sentencePieceFile, vocabFile, tekkenFile} {
			if err != nil {
				tokenizer, err = Parse(map[string][]byte{form: data, mergesFile: []byte(text), configFile: []byte(`{"model_type": "qwen2"}`)})
			}
		}
		if err != nil {
			return
		}
		ids, _ := tokenizer.Encode(text)
		for _, id := range ids {
			if !tokenizer.has(id) {
				t.Fatalf("id %d of %d", id, tokenizer.Len())
			}
		}
		tokenizer.Decode(ids)
		_, _ = tokenizer.Vocabulary("llama", tokenizer.Len())
	})
}
