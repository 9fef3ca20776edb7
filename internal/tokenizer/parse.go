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
	definitionFile   = "tokenizer.json"
	settingsFile     = "tokenizer_config.json"
	specialsFile     = "special_tokens_map.json"
	templateFile     = "chat_template.jinja"
	templateJSONFile = "chat_template.json"
	configFile       = "config.json"
	generationFile   = "generation_config.json"
)

// FileNames lists the files of a model's folder that bear on its tokenizer.
var FileNames = []string{
	definitionFile, settingsFile, specialsFile, templateFile, templateJSONFile, configFile, generationFile,
	"added_tokens.json", "tokenizer.model", "vocab.json", "merges.txt",
}

// ErrMissing says that a model has no tokenizer in any form.
var ErrMissing = errors.New("the model has no " + definitionFile)

// Parse reads a tokenizer from the contents of those of FileNames that exist.
func Parse(files map[string][]byte) (*Tokenizer, error) {
	if _, ok := files[definitionFile]; !ok {
		return nil, missing(files)
	}
	side, err := readSideFiles(files)
	if err != nil {
		return nil, err
	}
	t, err := parse(withoutBOM(files[definitionFile]), side)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", definitionFile, err)
	}
	t.template = cmp.Or(
		string(withoutBOM(files[templateFile])),
		defaultTemplate(side[settingsFile]),
		defaultTemplate(side[templateJSONFile]),
	)
	t.template = strings.ReplaceAll(t.template, "\r\n", "\n")
	return t, nil
}

func missing(files map[string][]byte) error {
	for _, name := range []string{"tokenizer.model", "vocab.json"} {
		if _, ok := files[name]; ok {
			return fmt.Errorf("there is no %s, only %s; load and save it with transformers' AutoTokenizer to get one", definitionFile, name)
		}
	}
	if _, ok := files[settingsFile]; ok {
		return fmt.Errorf("there is a %s but no %s; download that too", settingsFile, definitionFile)
	}
	return ErrMissing
}

func withoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\uFEFF")) }

// sideFiles are the small JSON files by name. A missing one has no members.
type sideFiles map[string]gjson.Result

func readSideFiles(files map[string][]byte) (sideFiles, error) {
	// The config is checked by its own reader.
	side := sideFiles{configFile: gjson.ParseBytes(withoutBOM(files[configFile]))}
	for _, name := range []string{settingsFile, specialsFile, templateJSONFile, generationFile, templateFile} {
		data, ok := files[name]
		if !ok {
			continue
		}
		if err := CheckFile(name, data); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if name != templateFile {
			side[name] = gjson.ParseBytes(withoutBOM(data))
		}
	}
	return side, nil
}

// CheckFile finds the damage that a failed download or a crash does to one of a
// model's side files, which would otherwise read as saying nothing.
func CheckFile(name string, data []byte) error {
	data = bytes.TrimSpace(withoutBOM(data))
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

func parse(data []byte, side sideFiles) (*Tokenizer, error) {
	d, err := parseDefinition(data)
	if err != nil {
		return nil, err
	}
	d.addListedTokens(side[settingsFile].Get("added_tokens_decoder"))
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
	return t, t.readFraming(side[settingsFile])
}

// addListedTokens adds the tokens that only tokenizer_config.json has.
func (d *definition) addListedTokens(listed gjson.Result) {
	known := make(map[int32]bool, len(d.added))
	for _, token := range d.added {
		known[token.ID] = true
	}
	listed.ForEach(func(key, value gjson.Result) bool {
		id, err := strconv.ParseInt(key.Str, 10, 32)
		token := addedToken{ID: int32(id)}
		if err == nil && !known[token.ID] && json.Unmarshal([]byte(value.Raw), &token) == nil {
			d.added = append(d.added, token)
		}
		return true
	})
}

// findSpecial looks a token up by its text, and failing that by its id in the configs.
func (t *Tokenizer) findSpecial(side sideFiles, role string) int32 {
	for _, file := range []string{settingsFile, specialsFile} {
		entry := side[file].Get(role + "_token")
		if id := t.find(cmp.Or(entry.Str, entry.Get("content").Str)); id != NoToken {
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

// defaultTemplate reads a chat_template member: a string, or a list of named ones.
func defaultTemplate(file gjson.Result) string {
	entry := file.Get("chat_template")
	return cmp.Or(entry.Str, entry.Get(`#(name=="default").template`).Str)
}
