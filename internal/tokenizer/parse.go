package tokenizer

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// TemplateFile outranks the templates of other files.
const TemplateFile = "chat_template.jinja"

const (
	settingsFile     = "tokenizer_config.json"
	specialsFile     = "special_tokens_map.json"
	templateJSONFile = "chat_template.json"
	configFile       = "config.json"
)

// DefinitionFile holds a whole tokenizer.
const DefinitionFile = "tokenizer.json"

// GenerationFile holds the stop tokens and the settings for sampling.
const GenerationFile = "generation_config.json"

// Forms are the files that can hold a vocabulary, the best first.
var Forms = []string{DefinitionFile, sentencePieceFile, vocabFile, tekkenFile, wordPieceFile}

// FileNames lists the files of a model's folder that bear on its tokenizer.
var FileNames = append([]string{
	DefinitionFile, settingsFile, specialsFile, TemplateFile, templateJSONFile, configFile, GenerationFile,
}, SlowFiles...)

// HoldsTokens reports whether a file holds a vocabulary, or part of one.
func HoldsTokens(name string) bool {
	return name == DefinitionFile || name == specialsFile || slices.Contains(SlowFiles, name)
}

// ErrMissing says that a model has no tokenizer in any form.
var ErrMissing = errors.New("the model has no " + DefinitionFile)

// Parse reads a tokenizer from the contents of those of FileNames that exist, with no byte order marks.
func Parse(files map[string][]byte) (*Tokenizer, error) {
	at := slices.IndexFunc(Forms, func(name string) bool { _, ok := files[name]; return ok })
	if _, hasSettings := files[settingsFile]; at < 0 && hasSettings {
		return nil, fmt.Errorf("there is a %s but no %s; download that too", settingsFile, DefinitionFile)
	} else if at < 0 {
		return nil, ErrMissing
	}
	side, err := readSideFiles(files)
	if err != nil {
		return nil, err
	}
	t, err := parse(Forms[at], files, side)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Forms[at], err)
	}
	t.readTemplates(files, side)
	return t, nil
}

// sideFiles are the small JSON files by name. A missing one has no members.
type sideFiles map[string]gjson.Result

func (s sideFiles) modelType() string { return s[configFile].Get("model_type").Str }

func readSideFiles(files map[string][]byte) (sideFiles, error) {
	// The config is checked by its own reader.
	side := sideFiles{configFile: gjson.ParseBytes(files[configFile])}
	for _, name := range []string{settingsFile, specialsFile, templateJSONFile, GenerationFile, addedFile, TemplateFile} {
		data, ok := files[name]
		if !ok {
			continue
		}
		if err := CheckFile(name, data); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if name != TemplateFile {
			side[name] = gjson.ParseBytes(data)
		}
	}
	return side, nil
}

// CheckFile finds the damage that a failed download or a crash does to one of a
// model's side files, which would otherwise read as saying nothing.
func CheckFile(name string, data []byte) error {
	trimmed := bytes.TrimSpace(data)
	switch {
	case len(trimmed) == 0:
		return errors.New("it is empty; download it again, or remove it")
	case name == TemplateFile && (!utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0):
		return errors.New("it is not UTF-8 text; download it again")
	case !strings.HasSuffix(name, ".json"):
		return nil
	}
	err := checkJSON(data)
	if err == nil && trimmed[0] != '{' {
		return errors.New("it is not a JSON object; download it again")
	}
	return err
}

func define(form string, files map[string][]byte, side sideFiles) (d definition, err error) {
	switch form {
	case DefinitionFile:
		d, err = parseDefinition(files[form])
	case sentencePieceFile:
		d, err = parseSentencePiece(files[form], side[settingsFile])
	case tekkenFile:
		d, err = parseTekken(files[form])
	case wordPieceFile:
		d, err = parseWordPieces(files[form], side[settingsFile])
	default:
		d, err = parseVocabAndMerges(files[form], files[mergesFile], side)
	}
	d.addListedTokens(side[settingsFile].Get("added_tokens_decoder"), form != DefinitionFile)
	if form != DefinitionFile {
		d.addUnlistedTokens(side)
	}
	d.uniteAddedIDs()
	d.restoreQwen35Pattern(side.modelType())
	return d, err
}

func parse(form string, files map[string][]byte, side sideFiles) (*Tokenizer, error) {
	d, err := define(form, files, side)
	if err != nil {
		return nil, err
	}
	t, err := newTokenizer(d)
	if err != nil {
		return nil, err
	}
	t.bos, t.eos = t.findSpecial(side, "bos"), t.findSpecial(side, "eos")
	t.unknown, t.padding = t.findSpecial(side, "unk"), t.findSpecial(side, "pad")
	t.mask, t.modelType = t.findSpecial(side, "mask"), side.modelType()
	if form == tekkenFile {
		t.nameTekkenTokens()
	}
	if clean := side[settingsFile].Get("clean_up_tokenization_spaces"); clean.IsBool() {
		t.cleanSpaces = new(clean.Bool())
	}
	t.addStop(t.eos)
	for _, id := range configuredIDs(side, "eos") {
		t.addStop(id)
	}
	t.addBOS = (form == sentencePieceFile || form == tekkenFile) && t.bos != NoToken
	return t, t.readFraming(side[settingsFile])
}
