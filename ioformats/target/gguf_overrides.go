package target

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/ioformats/gguf"
)

// overrideTypes are the prefixes of llama-quantize's --override-kv, which give a new key its type.
var overrideTypes = map[string]any{"int": uint32(0), "float": float32(0), "bool": false, "str": ""}

// checkOverridable refuses the keys that say how the file is to be read.
func checkOverridable(key string) error {
	if strings.HasPrefix(key, checkpoint.RecordPrefix) || strings.HasPrefix(key, "split.") || slices.Contains([]string{gguf.AlignmentKey, dialect.ArchitectureKey, "format"}, key) {
		return fmt.Errorf("the key %s says how the file is read, so it cannot be set", key)
	}
	return nil
}

func override(metadata *gguf.Metadata, overrides checkpoint.Overrides) error {
	if overrides.Template != "" {
		metadata.Set(dialect.TemplateKey, overrides.Template)
	}
	for _, field := range overrides.Metadata {
		if err := checkOverridable(field.Key); err != nil {
			return err
		}
		value, err := typedLike(metadata.Get(field.Key), field.Value)
		if err != nil {
			return fmt.Errorf("the key %s: %w", field.Key, err)
		}
		metadata.Set(field.Key, value)
	}
	return nil
}

// typedLike keeps a key's type, as llama.cpp refuses any other.
func typedLike(old any, text string) (any, error) {
	if prefix, rest, found := strings.Cut(text, ":"); found && overrideTypes[prefix] != nil {
		if text = rest; old == nil {
			old = overrideTypes[prefix]
		}
	}
	if _, isText := old.(string); isText || old == nil {
		return text, nil
	}
	value := reflect.New(reflect.TypeOf(old))
	if json.Unmarshal([]byte(text), value.Interface()) != nil || text == "null" {
		return nil, fmt.Errorf("it holds a %T, which %q is not; write the value as in JSON", old, text)
	}
	return value.Elem().Interface(), nil
}
