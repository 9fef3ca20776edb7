package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
)

type object = map[string]any

var stringOrInfinity = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|Infinity`)

// SpellInfinity makes JSON of the Infinity that Python writes into configs. Python reads 1e999 as the same.
func SpellInfinity(text []byte) []byte {
	if !bytes.Contains(text, []byte("Infinity")) {
		return text
	}
	return stringOrInfinity.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte("1e999")
	})
}

// EditConfig applies a change to the text of a config.json. The change also
// gets the language model's part, which is the whole unless it is multimodal.
func EditConfig(text []byte, change func(config, language object)) ([]byte, error) {
	var config object
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber() // Python tells 1.0 from 1
	if err := decoder.Decode(&config); err != nil {
		return nil, fmt.Errorf("not a JSON object: %w", err)
	}
	if config == nil {
		return nil, errors.New("not a JSON object")
	}
	language, ok := config["text_config"].(object)
	if !ok {
		language = config
	}
	change(config, language)
	return Marshal(config, "  "), nil
}

// Marshal encodes a value of our own making, which cannot fail.
func Marshal(value any, indent string) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	if indent == "" {
		return bytes.TrimSpace(text.Bytes())
	}
	return text.Bytes()
}
