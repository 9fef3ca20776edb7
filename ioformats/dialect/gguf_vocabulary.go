package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gqtui/internal/tokenizer"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/gguf"
)

// VocabularyPrefix begins the keys of a vocabulary.
const VocabularyPrefix = "tokenizer.ggml."

// TemplateKey holds the default chat template.
const TemplateKey = "tokenizer.chat_template"

const (
	nfcKey = "normalizer.nfc"

	addSeparatorKey, squeezeKey, characterMapKey = "add_sep_token", "remove_extra_whitespaces", "precompiled_charsmap"
)

type vocabularyField[T any] struct {
	key   string
	value *T
}

func specialTokens(v *tokenizer.Vocabulary) []vocabularyField[int32] {
	return []vocabularyField[int32]{
		{"bos_token_id", &v.BOS}, {"eos_token_id", &v.EOS}, {"eot_token_id", &v.EOT}, {"eom_token_id", &v.EOM},
		{"unknown_token_id", &v.Unknown}, {"padding_token_id", &v.Padding}, {"mask_token_id", &v.Mask}, {"seperator_token_id", &v.Separator}, //nolint:misspell // as GGUF has it
	}
}

func vocabularyFlags(v *tokenizer.Vocabulary) []vocabularyField[bool] {
	return []vocabularyField[bool]{{"add_bos_token", &v.AddBOS}, {"add_eos_token", &v.AddEOS}, {"add_space_prefix", &v.AddSpacePrefix}}
}

// ReadVocabulary reads the tokenizer's keys.
func ReadVocabulary(m gguf.Metadata) (*tokenizer.Vocabulary, error) {
	model := m.Text(VocabularyPrefix + "model")
	if model == "" || model == "none" || model == "no_vocab" {
		return nil, tokenizer.ErrMissing
	}
	v := tokenizer.NewVocabulary(model, m.Text(VocabularyPrefix+"pre"))
	v.Template, v.ModelName = m.Text(TemplateKey), m.Text(NameKey)
	v.NamedTemplates = map[string]string{}
	for _, entry := range m {
		if name, ok := strings.CutPrefix(entry.Key, TemplateKey+"."); ok {
			v.NamedTemplates[name], _ = entry.Value().(string)
		}
	}
	err := errors.Join(readField(m, "tokens", &v.Tokens), readField(m, "token_type", &v.Types), readScores(m, v), readField(m, "merges", &v.Merges))
	err = errors.Join(err, readField(m, nfcKey, &v.NFC), readField(m, addSeparatorKey, &v.AddSeparator), readField(m, squeezeKey, &v.SqueezesSpaces))
	v.CharacterMap, _ = m.Get(VocabularyPrefix + characterMapKey).([]byte)
	for _, flag := range vocabularyFlags(v) {
		err = errors.Join(err, readField(m, flag.key, flag.value))
	}
	for _, token := range specialTokens(v) {
		// As in llama.cpp, an id that is out of range leaves the default.
		if id, ok := m.Int(VocabularyPrefix + token.key); ok && id >= 0 && id < len(v.Tokens) {
			*token.value = int32(id)
		}
	}
	return v, err
}

// readScores takes integers too, as llama.cpp does.
func readScores(m gguf.Metadata, v *tokenizer.Vocabulary) error {
	integers, ok := m.Get(VocabularyPrefix + "scores").([]int32)
	if !ok {
		return readField(m, "scores", &v.Scores)
	}
	for _, score := range integers {
		v.Scores = append(v.Scores, float32(score))
	}
	return nil
}

func readField[T any](m gguf.Metadata, key string, dst *T) error {
	switch value := m.Get(VocabularyPrefix + key).(type) {
	case nil:
	case T:
		*dst = value
	default:
		return fmt.Errorf("%s holds %T, where %T belongs", VocabularyPrefix+key, value, *dst)
	}
	return nil
}

// WriteVocabulary sets the tokenizer's keys.
func WriteVocabulary(m *gguf.Metadata, v *tokenizer.Vocabulary) {
	m.Set(VocabularyPrefix+"model", v.Model)
	if v.Model != tokenizer.Gemma4 {
		m.Set(VocabularyPrefix+"pre", cmp.Or(v.Pre, "default"))
	}
	m.Set(VocabularyPrefix+"tokens", v.Tokens)
	m.Set(VocabularyPrefix+"token_type", v.Types)
	if v.Model != tokenizer.ByteLevel && v.Model != tokenizer.WordPiece {
		m.Set(VocabularyPrefix+"scores", v.Scores)
	}
	if v.Model == tokenizer.ByteLevel || v.Model == tokenizer.Gemma4 {
		m.Set(VocabularyPrefix+"merges", v.Merges)
	}
	for _, token := range specialTokens(v) {
		if *token.value != tokenizer.NoToken {
			m.Set(VocabularyPrefix+token.key, uint32(*token.value))
		}
	}
	for _, flag := range vocabularyFlags(v) {
		m.Set(VocabularyPrefix+flag.key, *flag.value)
	}
	if v.Separator != tokenizer.NoToken {
		m.Set(VocabularyPrefix+addSeparatorKey, v.AddSeparator)
	}
	if v.Model == tokenizer.Unigram {
		m.Set(VocabularyPrefix+squeezeKey, v.SqueezesSpaces)
	}
	if len(v.CharacterMap) > 0 {
		m.Set(VocabularyPrefix+characterMapKey, v.CharacterMap)
	}
	if v.NFC {
		m.Set(VocabularyPrefix+nfcKey, true)
	}
	if v.CleanSpaces != nil {
		m.Set(VocabularyPrefix+"clean_spaces", *v.CleanSpaces)
	}
	writeTemplates(m, v)
}

func writeTemplates(m *gguf.Metadata, v *tokenizer.Vocabulary) {
	if v.Template != "" {
		m.Set(TemplateKey, v.Template)
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(v.NamedTemplates)) {
		names = append(names, notInKeys.ReplaceAllString(name, "_"))
		m.Set(TemplateKey+"."+names[len(names)-1], v.NamedTemplates[name])
	}
	if names != nil {
		m.Set(TemplateKey+"s", names)
	}
}

var notInKeys = regexp.MustCompile(`[^A-Za-z0-9]`)

// sideFilesOfGGUF makes a folder's files from a GGUF's metadata.
func sideFilesOfGGUF(c *checkpoint.Checkpoint) (map[string][]byte, error) {
	if c.Config == nil {
		return nil, nil // the tensors keep GGUF's names, so no config could describe them
	}
	text, err := c.Config.JSON()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Path, err)
	}
	vocabulary, err := ReadVocabulary(c.GGUF.Metadata)
	if errors.Is(err, tokenizer.ErrMissing) {
		return map[string][]byte{folder.Config: text}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Path, err)
	}
	files, err := vocabulary.Files()
	if err != nil {
		return nil, fmt.Errorf("the tokenizer of %s: %w", c.Path, err)
	}
	addModules(files, c.Config)
	files[folder.Config], err = checkpoint.EditConfig(text, func(config, _ object) { nameTokens(config, vocabulary) })
	return files, err
}

// nameTokens sets the keys of config.json that name tokens. A null overrides the family's default.
func nameTokens(settings object, v *tokenizer.Vocabulary) {
	for key, id := range map[string]int32{"bos_token_id": v.BOS, "pad_token_id": v.Padding, "eos_token_id": v.EOS} {
		if settings[key] = id; id == tokenizer.NoToken {
			settings[key] = nil
		}
	}
	var stops []int32
	for _, id := range []int32{v.EOS, v.EOT, v.EOM} {
		if id != tokenizer.NoToken {
			stops = append(stops, id)
		}
	}
	if len(stops) > 1 {
		settings["eos_token_id"] = stops
	}
}
