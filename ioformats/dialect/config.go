package dialect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"gqtui/internal/arch"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/folder"
)

// readConfig fails only if the file cannot be read. A config that we cannot use leaves the tensors open to exploring.
func readConfig(c *checkpoint.Checkpoint, p *pool) error {
	if c.Side[folder.Config] == nil {
		c.Lone, c.ConfigErr = true, fmt.Errorf("%s has no %s beside it, so it is only a set of tensors", c.Path, folder.Config)
		return nil
	}
	text, err := c.ReadSide(folder.Config)
	if err != nil {
		return err
	}
	path := filepath.Join(filepath.Dir(c.Path), folder.Config)
	if c.Config, err = arch.ParseConfig(text); err != nil {
		c.Config, c.ConfigErr = nil, fmt.Errorf("%s: %w", path, cmp.Or(tokenizer.CheckFile(folder.Config, text), err))
	}
	config := gjson.ParseBytes(text)
	if !json.Valid(text) || !config.IsObject() {
		return nil
	}
	for _, key := range []string{"text_config", "vision_config", "audio_config", "thinker_config"} {
		c.Multimodal = c.Multimodal || config.Get(key).IsObject()
	}
	if c.Lone = config.Get("model_type").Str == ""; c.Lone { // an image model's, say
		if config.Get("architectures").Exists() || config.Get("num_hidden_layers").Exists() {
			c.Doubt(checkpoint.Broken, "its %s names no model_type; add the model's", folder.Config)
		}
	} else if errors.As(err, &arch.InvalidError{}) {
		c.Doubt(checkpoint.Broken, "in its %s, %v; use the config that was saved with the weights", folder.Config, err)
	} else if err != nil && !errors.Is(err, arch.ErrUnknownFamily) {
		c.Doubt(checkpoint.Within, "in its %s, %v", folder.Config, err)
	}
	if named := config.Get("transformers_weights").Str; named != "" && folder.Stem(named) != folder.Stem(c.Path) && p.metadata[checkpoint.VersionKey] == "" {
		c.Doubt(checkpoint.Broken, "its %s says that the weights are %.200q; open that file", folder.Config, named)
	}
	for _, key := range []string{"text_config.quantization_config", "compression_config", "quantization_config", "quantization"} {
		if settings := config.Get(key); settings.IsObject() {
			auditCompression(c, settings)
			if err := p.readSettings(settings.Raw); err != nil {
				return fmt.Errorf("%s: its quantization settings: %w", path, err)
			}
		}
	}
	return nil
}

// quantizationSettings are the keys of config.json's quantization and quantization_config.
type quantizationSettings struct {
	Method    string `json:"quant_method"`
	Bits      int    `json:"bits"`
	GroupSize int    `json:"group_size"`
	Tile      []int  `json:"weight_block_size"`
	Format    string `json:"checkpoint_format"`
	Version   any    `json:"version"`
}

func (p *pool) readSettings(text string) error {
	p.settings, p.modules = quantizationSettings{}, nil
	return errors.Join(json.Unmarshal([]byte(text), &p.settings), json.Unmarshal([]byte(text), &p.modules))
}

const openOriginal = "open the model that it was made from"

// auditCompression finds the settings without which the weights are wrong, as every export writes settings of its own.
func auditCompression(c *checkpoint.Checkpoint, settings gjson.Result) {
	isOnline := func(location gjson.Result) bool { return !strings.HasPrefix(location.Str, "weight_") }
	if slices.ContainsFunc(settings.Get("transform_config.@dig:location").Array(), isOnline) || settings.Get("rotation").Str != "" {
		c.Doubt(checkpoint.Broken, "its transform_config or rotation turns the activations as it runs, which is not implemented; "+openOriginal)
	}
	if format := settings.Get("sparsity_config.format").Str; format != "" && format != "dense" {
		c.Doubt(checkpoint.Broken, "its sparsity_config stores weights as %.40q, which is not implemented; "+openOriginal, format)
	}
}
