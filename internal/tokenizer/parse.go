package tokenizer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const (
	settingsFile     = "tokenizer_config.json"
	specialsFile     = "special_tokens_map.json"
	templateFile     = "chat_template.jinja"
	templateJSONFile = "chat_template.json"
	configFile       = "config.json"
	generationFile   = "generation_config.json"
)

// DefinitionFile holds a whole tokenizer.
const DefinitionFile = "tokenizer.json"

// FileNames lists the files of a model's folder that bear on its tokenizer.
var FileNames = append([]string{
	DefinitionFile, settingsFile, specialsFile, templateFile, templateJSONFile, configFile, generationFile,
}, SlowFiles...)

// ErrMissing says that a model has no tokenizer in any form.
var ErrMissing = errors.New("the model has no " + DefinitionFile)

// Parse reads a tokenizer from the contents of those of FileNames that exist, with no byte order marks.
func Parse(files map[string][]byte) (*Tokenizer, error) {
	forms := []string{DefinitionFile, sentencePieceFile, vocabFile}
	at := slices.IndexFunc(forms, func(name string) bool { _, ok := files[name]; return ok })
	if _, hasSettings := files[settingsFile]; at < 0 && hasSettings {
		return nil, fmt.Errorf("there is a %s but no %s; download that too", settingsFile, DefinitionFile)
	} else if at < 0 {
		return nil, ErrMissing
	}
	side, err := readSideFiles(files)
	if err != nil {
		return nil, err
	}
	t, err := parse(forms[at], files, side)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", forms[at], err)
	}
	t.readTemplates(string(files[templateFile]), side)
	return t, nil
}

// sideFiles are the small JSON files by name. A missing one has no members.
type sideFiles map[string]gjson.Result

func readSideFiles(files map[string][]byte) (sideFiles, error) {
	// The config is checked by its own reader.
	side := sideFiles{configFile: gjson.ParseBytes(files[configFile])}
	for _, name := range []string{settingsFile, specialsFile, templateJSONFile, generationFile, addedFile, templateFile} {
		data, ok := files[name]
		if !ok {
			continue
		}
		if err := CheckFile(name, data); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if name != templateFile {
			side[name] = gjson.ParseBytes(data)
		}
	}
	return side, nil
}

// CheckFile finds the damage that a failed download or a crash does to one of a
// model's side files, which would otherwise read as saying nothing.
func CheckFile(name string, data []byte) error {
	data = bytes.TrimSpace(data)
	switch {
	case len(data) == 0:
		return errors.New("it is empty; download it again, or remove it")
	case name == templateFile && (!utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0):
		return errors.New("it is not UTF-8 text; download it again")
	case !strings.HasSuffix(name, ".json"):
		return nil
	}
	err := checkJSON(data)
	if err == nil && data[0] != '{' {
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
	default:
		d, err = parseVocabAndMerges(files[form], files[mergesFile], side)
	}
	d.addListedTokens(side[settingsFile].Get("added_tokens_decoder"), form != DefinitionFile)
	if form != DefinitionFile {
		d.addUnlistedTokens(side)
	}
	d.uniteAddedIDs()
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
	t.addStop(t.eos)
	for _, id := range configuredIDs(side, "eos") {
		t.addStop(id)
	}
	t.addBOS = form == sentencePieceFile && t.bos != NoToken
	return t, t.readFraming(side[settingsFile])
}

// addListedTokens adds the tokens of tokenizer_config.json. Those that the definition has stay, unless overridden.
func (d *definition) addListedTokens(listed gjson.Result, override bool) {
	known := make(map[int32]int, len(d.added))
	for i, token := range d.added {
		known[token.ID] = i
	}
	for key, value := range listed.ForEach {
		id, err := strconv.ParseInt(key.Str, 10, 32)
		token := addedToken{ID: int32(id)}
		at, isKnown := known[token.ID]
		switch {
		case err != nil, isKnown && !override, json.Unmarshal([]byte(value.Raw), &token) != nil:
		case isKnown:
			d.added[at] = token
		default:
			d.added = append(d.added, token)
		}
	}
}

// uniteAddedIDs gives an added token the id that its text has already, as tokenizers does.
// llama.cpp aborts on a vocabulary that holds a text twice.
func (d *definition) uniteAddedIDs() {
	d.added = slices.DeleteFunc(d.added, func(token addedToken) bool { return token.Content == "" })
	ids := make(map[string]int32, len(d.added))
	for _, token := range slices.Backward(d.added) {
		ids[token.Content] = token.ID
	}
	for id, text := range d.tokens {
		if _, isAdded := ids[text]; isAdded {
			ids[text] = int32(id)
		}
	}
	for i, token := range d.added {
		d.added[i].ID = ids[token.Content]
	}
}

// findSpecial looks a token up by its text, and failing that by its id in the configs.
func (t *Tokenizer) findSpecial(side sideFiles, role string) int32 {
	for _, file := range []string{settingsFile, specialsFile} {
		if id := t.find(tokenText(side[file].Get(role + "_token"))); id != NoToken {
			return id
		}
	}
	for _, id := range configuredIDs(side, role) {
		if t.has(id) {
			return id
		}
	}
	return NoToken
}

// tokenText reads a token that is given as a string, or as an object with its options.
func tokenText(entry gjson.Result) string { return cmp.Or(entry.Str, entry.Get("content").Str) }

func (t *Tokenizer) find(token string) int32 {
	if token == "" {
		return NoToken
	}
	return int32(slices.Index(t.tokens, token))
}

func (t *Tokenizer) has(id int32) bool { return id >= 0 && int(id) < len(t.tokens) }

// configuredIDs gathers a role's ids, which are given as a number or a list.
func configuredIDs(side sideFiles, role string) []int32 {
	var ids []int32
	for _, config := range []gjson.Result{side[configFile], side[configFile].Get("text_config"), side[generationFile]} {
		for _, id := range config.Get(role + "_token_id").Array() {
			if id.Type == gjson.Number && id.Num >= 0 && id.Num < maxTokens {
				ids = append(ids, int32(id.Num))
			}
		}
	}
	return ids
}

// readFraming finds whether BOS and EOS go around a text.
func (t *Tokenizer) readFraming(settings gjson.Result) error {
	for _, step := range t.postProcessor.steps() {
		if err := t.readPostProcessor(step); err != nil {
			return err
		}
	}
	if add := settings.Get("add_bos_token"); add.IsBool() {
		t.addBOS = add.Bool() && t.bos != NoToken
	}
	if add := settings.Get("add_eos_token"); add.IsBool() {
		t.addEOS = add.Bool() && t.eos != NoToken
	}
	return nil
}

func (t *Tokenizer) readPostProcessor(step *component) error {
	if step.Type != "TemplateProcessing" && step.Type != "ByteLevel" {
		return notImplemented("post-processor", step.Type)
	}
	special, added := &t.bos, &t.addBOS
	for _, part := range step.Single {
		if part.SpecialToken == nil {
			special, added = &t.eos, &t.addEOS
			continue
		}
		ids := step.SpecialTokens[part.SpecialToken.ID].IDs
		if *added || len(ids) != 1 || !t.has(ids[0]) {
			return errors.New("the post-processor may add only one known token on each side of the text")
		}
		*special, *added = ids[0], true
	}
	return nil
}

// readTemplates takes each name's first template. A chat_template member is a string, or a list of named ones.
func (t *Tokenizer) readTemplates(ownFile string, side sideFiles) {
	templates := map[string]string{}
	add := func(name, template string) {
		if template != "" && templates[name] == "" {
			templates[name] = strings.ReplaceAll(template, "\r\n", "\n")
		}
	}
	add("default", ownFile)
	for _, file := range []string{settingsFile, templateJSONFile} {
		member := side[file].Get("chat_template")
		add("default", member.Str)
		for _, named := range member.Array() {
			add(named.Get("name").Str, named.Get("template").Str)
		}
	}
	t.template, t.toolTemplate = templates["default"], templates["tool_use"]
}
