package dialect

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
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/files"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

func readSafetensors(c *checkpoint.Checkpoint, set *files.Set) error {
	headers, err := readEach(set.Weights, func(in files.Input) (*safetensors.Header, error) { return readHeader(in, safetensors.Read) })
	if err != nil {
		return err
	}
	count := 0
	for i, header := range headers {
		if count += len(header.Tensors); count > safetensors.MaxTensors {
			return fmt.Errorf("%s: with it the model is over the limit of %d tensors", set.Weights[i].Path, safetensors.MaxTensors)
		}
	}
	p := newPool(count)
	for i, in := range set.Weights {
		header := headers[i]
		for _, t := range header.Tensors {
			if !p.add(checkpoint.Part{Name: t.Name, DType: t.DType, Shape: t.Shape, Bytes: t.Bytes, Data: in.BytesAt(t.Offset, t.Bytes)}) {
				return fmt.Errorf("%s: tensor %q is in another shard too", in.Path, t.Name)
			}
		}
		p.addMetadata(header)
	}
	for name, file := range set.Indexed {
		if _, found := p.parts[name]; !found {
			return fmt.Errorf("%s lacks tensor %q, which the index puts there; download both again",
				filepath.Join(filepath.Dir(c.Path), file), name)
		}
	}
	c.Format = "safetensors"
	return readParts(c, p, set.Side)
}

// readParts makes tensors of parts that have Hugging Face's or MLX's names.
func readParts(c *checkpoint.Checkpoint, p *pool, beside map[string]files.SideFile) error {
	if err := readRecord(c, p.metadata, beside); err != nil {
		return err
	}
	if err := readConfig(c, p); err != nil {
		return err
	}
	p.config = c.Config
	if err := readDialects(c, p); err != nil {
		return fmt.Errorf("%s: %w", c.Path, err)
	}
	findFloatType(c)
	if c.Config != nil && !slices.ContainsFunc(c.Tensors, func(t *checkpoint.Tensor) bool { _, known := c.Config.Lookup(t.Name); return known }) {
		c.Config, c.Lone = nil, true
		c.ConfigErr = fmt.Errorf("%s has none of the tensors that the %s beside it describes", c.Path, folder.Config)
	}
	if c.Lone {
		c.Side = nil
	}
	if c.Config == nil {
		return nil
	}
	if err := c.ApplyFamily(); err != nil {
		return err
	}
	c.SettleHead()
	return nil
}

func readRecord(c *checkpoint.Checkpoint, metadata map[string]string, beside map[string]files.SideFile) error {
	c.Recipe, c.Side = metadata[checkpoint.RecipeKey], beside
	isOneFile := metadata[checkpoint.VersionKey] != "" && metadata[checkpoint.FilesKey] == ""
	if isOneFile {
		c.Side = map[string]files.SideFile{} // whatever lies beside it is another model's
	}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		c.AddField(key, metadata[key])
		name, isFile := strings.CutPrefix(key, checkpoint.FilePrefix)
		switch name, isBinary := strings.CutSuffix(name, checkpoint.Base64Suffix); {
		case !isFile || !isOneFile || !slices.Contains(folder.SideFileNames, name):
		case isBinary:
			c.Side[name] = func() ([]byte, error) { return base64.StdEncoding.DecodeString(metadata[key]) }
		default:
			c.Side[name] = func() ([]byte, error) { return []byte(metadata[key]), nil }
		}
	}
	return c.CheckVersion(metadata[checkpoint.VersionKey])
}

// readConfig fails only if the file cannot be read. A config that we cannot use leaves the tensors open to exploring.
func readConfig(c *checkpoint.Checkpoint, p *pool) error {
	read := c.Side[folder.Config]
	if read == nil {
		c.Lone, c.ConfigErr = true, fmt.Errorf("%s has no %s beside it, so it is only a set of tensors", c.Path, folder.Config)
		return nil
	}
	text, err := read()
	if err != nil {
		return err
	}
	path, text := filepath.Join(filepath.Dir(c.Path), folder.Config), checkpoint.SpellInfinity(text)
	if c.Config, err = arch.ParseConfig(text); err != nil {
		c.Config, c.ConfigErr = nil, fmt.Errorf("%s: %w", path, cmp.Or(tokenizer.CheckFile(folder.Config, text), err))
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
		c.Lone = keys.ModelType == "" // an image model's, say
		if err := p.readSettings(keys.Text.Other, keys.Other, keys.MLX); err != nil {
			return fmt.Errorf("%s: its quantization settings: %w", path, err)
		}
	}
	return nil
}

func findFloatType(c *checkpoint.Checkpoint) {
	weights := map[*quant.Scheme]int64{}
	for _, t := range c.Tensors {
		if t.Weights != nil && !t.IsQuantized() {
			weights[t.Stored()] += t.Count()
		}
	}
	for _, float := range checkpoint.Floats {
		if weights[float] > weights[c.FloatType] {
			c.FloatType = float
		}
	}
}
