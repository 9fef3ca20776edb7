package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
)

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
		if id := t.Find(tokenText(side[file].Get(role + "_token"))); id != NoToken {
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

// fillRoles gives each role that has no token the one with its usual text.
func (t *Tokenizer) fillRoles(roles map[string]*int32) {
	for text, id := range roles {
		if *id == NoToken {
			*id = t.Find(text)
		}
	}
}

// tokenText reads a token that is given as a string, or as an object with its options.
func tokenText(entry gjson.Result) string { return cmp.Or(entry.Str, entry.Get("content").Str) }

// Find returns the token that is spelled so, or NoToken.
func (t *Tokenizer) Find(token string) int32 {
	if token == "" {
		return NoToken
	}
	return int32(slices.Index(t.tokens, token))
}

func (t *Tokenizer) has(id int32) bool { return id >= 0 && int(id) < len(t.tokens) }

// configuredIDs gathers a role's ids, which are given as a number or a list, and sometimes in quotes.
func configuredIDs(side sideFiles, role string) []int32 {
	var ids []int32
	for _, config := range []gjson.Result{side[configFile], side[configFile].Get("text_config"), side[GenerationFile]} {
		for _, id := range config.Get(role + "_token_id").Array() {
			if number, err := strconv.ParseFloat(id.String(), 64); err == nil && number >= 0 && number < maxTokens {
				ids = append(ids, int32(number))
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
	if step.Type == "BertProcessing" || step.Type == "RobertaProcessing" {
		return t.readSeparators(step)
	}
	if t.readPairTemplate(step); step.Type != "TemplateProcessing" && step.Type != "ByteLevel" {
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
