package dialect

import (
	"encoding/base64"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/files"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// A shard is one file's share of a model.
type shard struct {
	parts  []checkpoint.Part
	header *safetensors.Header // nil in another container
}

func readSafetensorsShard(in files.Input) (shard, error) {
	header, err := readHeader(in, safetensors.Read)
	if err != nil {
		return shard{}, err
	}
	parts := make([]checkpoint.Part, len(header.Tensors))
	for i, t := range header.Tensors {
		parts[i] = checkpoint.Part{Name: t.Name, DType: t.DType, Shape: t.Shape, Bytes: t.Bytes, Data: in.BytesAt(t.Offset, t.Bytes)}
	}
	return shard{parts, header}, nil
}

// readShards pools the parts of files whose container holds only named arrays.
func readShards(set *files.Set, container files.Container) (*pool, error) {
	read := readSafetensorsShard
	if container == files.Torch {
		read = readTorchShard
	}
	shards, err := readEach(set.Weights, read)
	if err != nil {
		return nil, err
	}
	count := 0
	for i, s := range shards {
		if count += len(s.parts); count > safetensors.MaxTensors {
			return nil, fmt.Errorf("%s: with it the model is over the limit of %d tensors", set.Weights[i].Path, safetensors.MaxTensors)
		}
	}
	p := newPool(count)
	for i, s := range shards {
		for _, stored := range s.parts {
			if !p.add(stored) {
				return nil, fmt.Errorf("%s: tensor %q is in another shard too", set.Weights[i].Path, stored.Name)
			}
		}
		if s.header != nil {
			p.addMetadata(s.header)
		}
	}
	for name, file := range set.Indexed {
		if _, found := p.parts[name]; !found {
			return nil, fmt.Errorf("%s lacks tensor %q, which the index puts there; download both again",
				filepath.Join(filepath.Dir(set.Weights[0].Path), file), name)
		}
	}
	return p, nil
}

// readParts makes tensors of parts that have Hugging Face's or MLX's names.
func readParts(c *checkpoint.Checkpoint, p *pool, set *files.Set) error {
	if err := readRecord(c, p.metadata, set); err != nil {
		return err
	}
	if err := readConfig(c, p); err != nil {
		return err
	}
	p.config = c.Config
	if err := p.unwrapModel(c); err != nil {
		return fmt.Errorf("%s: %w", c.Path, err)
	}
	if err := readDialects(c, p); err != nil {
		return fmt.Errorf("%s: %w", c.Path, err)
	}
	p.restoreNames(c.Tensors)
	auditCodes(c, p)
	findFloatType(c, func(*checkpoint.Tensor) bool { return true })
	if settleLone(c, set); c.Config == nil {
		return nil
	}
	readModules(c)
	if err := c.ApplyFamily(); err != nil {
		return err
	}
	c.SettleHead()
	return nil
}

func readRecord(c *checkpoint.Checkpoint, metadata map[string]string, set *files.Set) error {
	c.Recipe, c.Rescaled, c.Side = metadata[checkpoint.RecipeKey], metadata[checkpoint.RescaledKey] != "", set.Side
	isOneFile := metadata[checkpoint.VersionKey] != "" && metadata[checkpoint.FilesKey] == ""
	if isOneFile {
		c.Side, set.Others = map[string]files.SideFile{}, nil // whatever lies beside it is another model's
	}
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		c.AddField(key, metadata[key])
		name, isFile := strings.CutPrefix(key, checkpoint.FilePrefix)
		switch name, isBinary := strings.CutSuffix(name, checkpoint.Base64Suffix); {
		case !isFile || !isOneFile || !folder.KindOf(name).IsCarried():
		case isBinary:
			c.Side[name] = func() ([]byte, error) { return base64.StdEncoding.DecodeString(metadata[key]) }
		default:
			c.Side[name] = func() ([]byte, error) { return []byte(metadata[key]), nil }
		}
	}
	return c.CheckVersion(metadata[checkpoint.VersionKey])
}

// findFloatType picks the float that most of the weights, or their scales, are stored in.
func findFloatType(c *checkpoint.Checkpoint, counts func(*checkpoint.Tensor) bool) {
	weights := map[*quant.Scheme]int64{}
	for _, t := range c.Tensors {
		if m, direct := t.Weights.(quant.Matrix); direct && len(m.Biases) > 0 {
			weights[m.Scheme.ScaleType()] += t.Count()
		} else if t.Weights != nil && !t.IsQuantized() && counts(t) {
			weights[t.Stored()] += t.Count()
		}
	}
	for _, float := range checkpoint.Floats {
		if weights[float] > weights[c.FloatType] {
			c.FloatType = float
		}
	}
}
