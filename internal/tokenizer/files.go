package tokenizer

import (
	"cmp"
	"encoding/json"
	"slices"
)

type object = map[string]any

// Files returns the vocabulary as the files that transformers loads, by name.
func (v *Vocabulary) Files() (map[string][]byte, error) {
	t, err := FromVocabulary(v)
	if err != nil {
		return nil, err
	}
	if t.unusable != nil {
		return nil, t.unusable
	}
	contents := map[string]object{DefinitionFile: t.definitionObject(), settingsFile: t.settingsObject()}
	if stops := t.Stops(); len(stops) > 0 {
		contents[GenerationFile] = object{"eos_token_id": stops}
	}
	files := map[string][]byte{}
	for name, content := range contents {
		if files[name], err = json.Marshal(content); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (t *Tokenizer) settingsObject() object {
	settings := object{
		"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": false,
		"add_bos_token": t.addBOS, "add_eos_token": t.addEOS,
	}
	for name, text := range t.specialTexts() {
		settings[name] = text
	}
	if t.secondType > 0 {
		settings["model_input_names"] = []string{"input_ids", "token_type_ids", "attention_mask"}
	}
	if t.has(t.mask) {
		settings["mask_token"] = t.tokens[t.mask]
	}
	if t.HasTemplate() {
		settings["chat_template"] = t.templateMember()
	}
	return settings
}

func (t *Tokenizer) definitionObject() object {
	return object{
		"version": "1.0", "added_tokens": append([]addedToken{}, t.added...),
		"normalizer": t.normalizer, "pre_tokenizer": t.preTokenizer,
		"post_processor": t.framingObject(), "decoder": t.decoderObject(), "model": t.modelObject(),
	}
}

func (t *Tokenizer) modelObject() any {
	// The tokenizers library renumbers added tokens that follow a gap, so gaps are filled.
	vocab, scored := make(map[string]int, t.Len()), [][2]any{}
	for id, token := range t.tokens {
		if token == "" {
			token = cmp.Or(t.source.Tokens[id], paddingToken(id))
		}
		if vocab[token] = id; t.kind == Unigram {
			scored = append(scored, [2]any{token, t.scores[id]})
		}
	}
	switch unknown := t.options.UnknownToken; t.kind {
	case WordPiece:
		return object{"type": "WordPiece", "vocab": vocab, "unk_token": unknown, "continuing_subword_prefix": continuing, "max_input_chars_per_word": t.longestWord}
	case Unigram:
		return object{"type": "Unigram", "vocab": scored, "unk_id": vocab[unknown]}
	}
	return struct {
		Type string `json:"type"`
		modelOptions
		Vocab  map[string]int `json:"vocab"`
		Merges [][2]string    `json:"merges"`
	}{"BPE", t.options, vocab, append([][2]string{}, t.mergeList()...)}
}

func (t *Tokenizer) framingObject() object {
	const first, second = -1, -2
	specials := object{}
	template := func(ids ...int32) (parts []object) {
		kind := int32(0)
		for _, id := range t.framed(ids) {
			switch id {
			case first:
				parts = append(parts, object{"Sequence": object{"id": "A", "type_id": kind}})
			case second:
				kind = t.secondType
				parts = append(parts, object{"Sequence": object{"id": "B", "type_id": kind}})
			default:
				text := t.tokens[id]
				specials[text] = object{"id": text, "ids": []int32{id}, "tokens": []string{text}}
				parts = append(parts, object{"SpecialToken": object{"id": text, "type_id": kind}})
			}
		}
		return parts
	}
	between := t.between
	if t.kind == "" && t.addBOS && len(between) < 2 {
		between = []int32{t.bos}
	}
	pair := template(slices.Concat([]int32{first}, between, []int32{second})...)
	return object{"type": "TemplateProcessing", "single": template(first), "pair": pair, "special_tokens": specials}
}

func (t *Tokenizer) decoderObject() any {
	if t.kind == WordPiece {
		return object{"type": "WordPiece", "prefix": continuing, "cleanup": true}
	}
	if t.pipeline.byteLevel {
		return plainByteLevel()
	}
	steps := []object{
		{"type": "Replace", "pattern": object{"String": spaceMark}, "content": " "},
		{"type": "ByteFallback"},
		{"type": "Fuse"},
	}
	if t.pipeline.spacePrefix {
		steps = append(steps, object{"type": "Strip", "content": " ", "start": 1, "stop": 0})
	}
	return object{"type": "Sequence", "decoders": steps}
}
