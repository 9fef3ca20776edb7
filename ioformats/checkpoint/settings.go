package checkpoint

import (
	"encoding/json"
	"maps"
	"slices"

	"gqtui/ioformats/folder"
)

// Settings lists what the model's config files say, with nested keys joined by dots.
// A file that cannot be read is left out: whatever needs it says why.
func (c *Checkpoint) Settings() (fields []Field) {
	for _, file := range [][2]string{{folder.Config, "config"}, {"generation_config.json", "generation"}, {"tokenizer_config.json", "tokenizer"}} {
		var value any
		if read := c.Side[file[0]]; read != nil {
			if text, err := read(); err == nil && json.Unmarshal(text, &value) == nil {
				fields = appendSettings(fields, file[1], value)
			}
		}
	}
	return fields
}

func appendSettings(fields []Field, key string, value any) []Field {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			fields = appendSettings(fields, key+"."+name, value[name])
		}
		return fields
	case string:
		return append(fields, Field{key, value})
	}
	text, _ := json.Marshal(value) // it has just been read from JSON
	return append(fields, Field{key, string(text)})
}
