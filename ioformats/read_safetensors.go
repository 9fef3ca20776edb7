package ioformats

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

func (c *Checkpoint) readSafetensors(set *fileSet) error {
	headers, err := readEach(set.weights, func(in input) (*safetensors.Header, error) { return readHeader(in, safetensors.Read) })
	if err != nil {
		return err
	}
	count := 0
	for i, header := range headers {
		if count += len(header.Tensors); count > safetensors.MaxTensors {
			return fmt.Errorf("%s: with it the model is over the limit of %d tensors", set.weights[i].path, safetensors.MaxTensors)
		}
	}
	p := newPool(count)
	for i, in := range set.weights {
		header := headers[i]
		for _, t := range header.Tensors {
			if !p.add(part{t.Name, t.DType, t.Shape, t.Bytes, in.bytesAt(t.Offset, t.Bytes)}) {
				return fmt.Errorf("%s: tensor %q is in another shard too", in.path, t.Name)
			}
		}
		p.addMetadata(header)
	}
	for name, file := range set.indexed {
		if _, found := p.parts[name]; !found {
			return fmt.Errorf("%s lacks tensor %q, which the index puts there; download both again",
				filepath.Join(filepath.Dir(c.Path), file), name)
		}
	}
	c.Format, c.home = "safetensors", Safetensors
	return c.readParts(p, set.side)
}

// readParts makes tensors of parts that have Hugging Face's or MLX's names.
func (c *Checkpoint) readParts(p *pool, beside map[string]sideFile) error {
	if err := c.readRecord(p.metadata, beside); err != nil {
		return err
	}
	if err := c.readConfig(p); err != nil {
		return err
	}
	p.config = c.Config
	if err := c.readDialects(p); err != nil {
		return fmt.Errorf("%s: %w", c.Path, err)
	}
	c.findFloatType()
	if c.Config != nil && !slices.ContainsFunc(c.Tensors, func(t *Tensor) bool { _, known := c.Config.Lookup(t.Name); return known }) {
		c.Config, c.lone = nil, true
		c.ConfigErr = fmt.Errorf("%s has none of the tensors that the %s beside it describes", c.Path, configName)
	}
	if c.lone {
		c.side = nil
	}
	if c.Config == nil {
		return nil
	}
	if err := c.applyFamily(); err != nil {
		return err
	}
	c.settleHead()
	return nil
}

func (c *Checkpoint) readRecord(metadata map[string]string, beside map[string]sideFile) error {
	c.Recipe, c.side = metadata[recipeKey], beside
	isOneFile := metadata[versionKey] != "" && metadata[filesKey] == ""
	if isOneFile {
		c.side = map[string]sideFile{} // whatever lies beside it is another model's
	}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		c.addField(key, metadata[key])
		name, isFile := strings.CutPrefix(key, filePrefix)
		switch name, isBinary := strings.CutSuffix(name, base64Suffix); {
		case !isFile || !isOneFile || !slices.Contains(sideFileNames, name):
		case isBinary:
			c.side[name] = func() ([]byte, error) { return base64.StdEncoding.DecodeString(metadata[key]) }
		default:
			c.side[name] = func() ([]byte, error) { return []byte(metadata[key]), nil }
		}
	}
	return c.checkVersion(metadata[versionKey])
}

// readConfig fails only if the file cannot be read. A config that we cannot use leaves the tensors open to exploring.
func (c *Checkpoint) readConfig(p *pool) error {
	read := c.side[configName]
	if read == nil {
		c.lone, c.ConfigErr = true, fmt.Errorf("%s has no %s beside it, so it is only a set of tensors", c.Path, configName)
		return nil
	}
	text, err := read()
	if err != nil {
		return err
	}
	path, text := filepath.Join(filepath.Dir(c.Path), configName), spellInfinity(text)
	if c.Config, err = arch.ParseConfig(text); err != nil {
		c.Config, c.ConfigErr = nil, fmt.Errorf("%s: %w", path, cmp.Or(tokenizer.CheckFile(configName, text), err))
	}
	var keys struct {
		ModelType string          `json:"model_type"`
		MLX       json.RawMessage `json:"quantization"`
		Other     json.RawMessage `json:"quantization_config"`
		Text      struct {
			Other json.RawMessage `json:"quantization_config"`
		} `json:"text_config"`
	}
	if json.Unmarshal(text, &keys) == nil {
		c.lone = keys.ModelType == "" // an image model's, say
		if err := p.readSettings(keys.Text.Other, keys.Other, keys.MLX); err != nil {
			return fmt.Errorf("%s: its quantization settings: %w", path, err)
		}
	}
	return nil
}

func (c *Checkpoint) findFloatType() {
	weights := map[*quant.Scheme]int64{}
	for _, t := range c.Tensors {
		if t.Weights != nil && !t.IsQuantized() {
			weights[t.Stored()] += t.Count()
		}
	}
	for _, float := range floats {
		if weights[float] > weights[c.floatType] {
			c.floatType = float
		}
	}
}
