package tokenizer

import (
	"slices"
	"strings"
	"testing"
)

const (
	wordPieces = `{"normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true},
		"pre_tokenizer": {"type": "BertPreTokenizer"}, "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
		"model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100,
		"vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "un": 3, "##aff": 4, "##able": 5, ",": 6, "a": 7, "##a": 8, "中": 9}}}`
	unigrams = `{"pre_tokenizer": {"type": "Metaspace"}, "model": {"type": "Unigram", "unk_id": 0,
		"vocab": [["<unk>", 0], ["▁", -2], ["a", -3], ["b", -3], ["c", -3], ["▁ab", -4], ["▁a", -1], ["bc", -1]]}}`
)

func TestWordPiecesAndUnigrams(t *testing.T) {
	for definition, cases := range map[string]map[string][]int32{
		wordPieces: {
			"Unáffable,a": {1, 3, 4, 5, 6, 7, 2}, "a中a": {1, 7, 9, 7, 2}, "unx a\x00": {1, 0, 7, 2}, "": {1, 2},
			strings.Repeat("a", 101): {1, 0, 2},
		},
		// The best whole path wins, and not the longest first piece. Unknown characters join.
		unigrams: {"abc": {6, 7}, "ab": {5}, "axyc": {6, 0, 4}},
	} {
		tokenizer := must(Parse(map[string][]byte{DefinitionFile: []byte(definition)}))
		for text, want := range cases {
			if got := must(tokenizer.Encode(text)); !slices.Equal(got, want) {
				t.Errorf("%q is %v, want %v", text, got, want)
			}
		}
	}
}

func TestTheLongerOfAPairIsCut(t *testing.T) {
	tokenizer := must(Parse(map[string][]byte{DefinitionFile: []byte(wordPieces)}))
	ids, types, err := tokenizer.EncodePair("un", strings.Repeat("a ", 6), 7)
	if err != nil || !slices.Equal(ids, []int32{1, 3, 2, 7, 7, 7, 2}) || !slices.Equal(types, []int32{0, 0, 0, 1, 1, 1, 1}) {
		t.Errorf("got %v of types %v, and %v", ids, types, err)
	}
}

func FuzzCharacterMap(f *testing.F) {
	f.Add([]byte("\x08\x00\x00\x00\x00\x80\x01\x00\x61\x01\x00\x00b\x00"), "aé")
	f.Fuzz(func(t *testing.T, data []byte, text string) {
		if m, err := parseCharacterMap(data); err == nil && len(m.normalize(text)) > longestReplacement*len(text) {
			t.Error("the text grew past its bound")
		}
	})
}
