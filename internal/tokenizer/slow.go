package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// SlowFiles are what transformers' slow tokenizers, and Mistral's, save in place of tokenizer.json.
var SlowFiles = []string{sentencePieceFile, vocabFile, mergesFile, addedFile, tekkenFile, wordPieceFile}

const (
	sentencePieceFile = "tokenizer.model"
	vocabFile         = "vocab.json"
	mergesFile        = "merges.txt"
	addedFile         = "added_tokens.json"
)

// parseVocabAndMerges reads vocab.json and merges.txt. Only the tokenizer's class says how they split words.
func parseVocabAndMerges(vocab, merges []byte, side sideFiles) (d definition, err error) {
	class := strings.TrimSuffix(side[settingsFile].Get("tokenizer_class").Str, "Fast")
	switch class = cmp.Or(class, side.modelType()); class {
	case "GPT2Tokenizer", "gpt2":
		d.preTokenizer = &component{Type: "ByteLevel", AddPrefixSpace: new(side[settingsFile].Get("add_prefix_space").Bool())}
	case "Qwen2Tokenizer", "qwen2", "qwen3", "qwen3_moe":
		d.normalizer, d.preTokenizer = &component{Type: "NFC"}, splittingNamed("qwen2").preTokenizer()
	case "Qwen3_5Tokenizer":
		d.normalizer, d.preTokenizer = &component{Type: "NFC"}, splittingNamed("qwen35").preTokenizer()
	default:
		return d, fmt.Errorf("%w; load and save it with transformers' AutoTokenizer to get a %s", notImplemented("tokenizer class", class), DefinitionFile)
	}
	if len(merges) == 0 {
		return d, errors.New("there is no " + mergesFile + " beside it; download that too")
	}
	for line := range strings.Lines(string(merges)) {
		if line = strings.TrimRight(line, "\r\n"); line != "" && !strings.HasPrefix(line, "#version") {
			d.merges = append(d.merges, splitMerge(line))
		}
	}
	if err := CheckFile(vocabFile, vocab); err != nil {
		return d, err
	}
	return d, d.readTokens(gjson.ParseBytes(vocab))
}

// addUnlistedTokens adds those that older settings leave out of added_tokens_decoder:
// the entries of added_tokens.json, and the special tokens that are only named.
func (d *definition) addUnlistedTokens(side sideFiles) {
	special := map[string]bool{"<|endoftext|>": true}
	for _, file := range []string{settingsFile, specialsFile} {
		named := side[file].Get("[bos_token,eos_token,unk_token,pad_token,additional_special_tokens].@flatten")
		for _, entry := range named.Array() {
			special[tokenText(entry)] = true
		}
	}
	listed := map[string]bool{"": true}
	for _, token := range d.added {
		listed[token.Content] = true
	}
	add := func(id int32, text string) {
		if !listed[text] {
			listed[text], d.added = true, append(d.added, addedToken{ID: id, Content: text, Special: special[text]})
		}
	}
	for text, id := range side[addedFile].ForEach {
		add(int32(min(max(id.Int(), -1), maxTokens)), text.Str)
	}
	for id, text := range d.tokens {
		if special[text] {
			add(int32(id), text)
		}
	}
}
