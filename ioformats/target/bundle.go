package target

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"gqtui/internal/arch"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/export"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

type object = map[string]any

// usualShardBytes is where Hugging Face and mlx-lm start a new shard.
const usualShardBytes = 5 << 30

// A bundle is an export in safetensors, before it is laid out as a folder or as one file.
type bundle struct {
	*export.Layout
	contents Contents
	groups   [][]*export.Output // those of a group stay in one shard
	metadata map[string]string
	records  map[string]checkpoint.TensorRecord
	config   object                        // the keys to set in config.json
	spellOut func(config, language object) // adds those that the runtime needs; may be nil
}

func newBundle(e Contents, format string) *bundle {
	b := &bundle{Layout: newLayout(e), contents: e, records: map[string]checkpoint.TensorRecord{}, metadata: e.record(), config: object{}}
	b.metadata["format"] = format
	return b
}

// addPieces adds a tensor as the target spells it: whole, or an expert at a time.
func (b *bundle) addPieces(t *checkpoint.Tensor, scheme *quant.Scheme, quantized func(p export.Piece, expert int) []*export.Output) {
	s, pieces := b.contents.Target.spelling(t, scheme), 1
	if s.Apart {
		pieces = t.Shape[0]
	}
	for i := range pieces {
		p := export.Piece{Tensor: &b.Tensors[t.Index], Name: s.Name, Shape: s.Shape, Span: export.Span{From: i * t.Rows() / pieces, To: (i + 1) * t.Rows() / pieces}}
		if s.Apart {
			p.Name = arch.ExpertName(s.Name, i)
		}
		b.add(t, p, func() []*export.Output { return quantized(p, i) })
	}
}

// add adds a piece: as it came if it has no weights, as a float, or as the outputs of quantized.
func (b *bundle) add(t *checkpoint.Tensor, p export.Piece, quantized func() []*export.Output) {
	switch {
	case p.Scheme == nil:
		b.groups = append(b.groups, []*export.Output{{Part: t.Parts[0]}})
	case p.Scheme.IsFloat():
		b.groups = appendGroup(b.groups, []*export.Output{p.Plane(p.Name, checkpoint.DTypeOf(p.Scheme), p.Shape, p.Span, export.DataPlane)})
	default:
		b.groups = appendGroup(b.groups, quantized())
		b.records[p.Name] = checkpoint.TensorRecord{Scheme: p.Scheme.Name, Shape: p.Shape}
	}
}

// appendGroup leaves out the outputs that a joined tensor has already added.
func appendGroup(groups [][]*export.Output, group []*export.Output) [][]*export.Output {
	if group[0].Repeated {
		return groups
	}
	return append(groups, group)
}

func (b *bundle) place() (*export.Layout, error) {
	for _, field := range b.contents.Checkpoint.Overrides.Metadata {
		if err := checkOverridable(field.Key); err != nil {
			return nil, err
		}
		b.metadata[field.Key] = field.Value
	}
	if b.contents.isOneFile() {
		if b.contents.SplitBytes > 0 {
			return nil, fmt.Errorf("%s is one file; to split an export, name a folder", b.contents.Path)
		}
		return b.Layout, b.asOneFile()
	}
	if c := b.contents.Checkpoint; c.GGUF != nil && c.Config == nil && !c.Lone {
		return nil, fmt.Errorf("no runtime would load this folder, as its tensors would keep GGUF's names: %w; use target gguf", c.ConfigErr)
	}
	side, err := b.sideFiles()
	if err != nil {
		return nil, err
	}
	b.IsFolder = true
	return b.Layout, b.asFolder(side)
}

// asOneFile carries the side files in the metadata, so that the file can still be run.
func (b *bundle) asOneFile() error {
	side, err := b.sideFiles()
	// A file of tensors is still right where a GGUF's metadata has no other spelling; it only cannot be run.
	if err != nil && b.contents.Checkpoint.GGUF == nil {
		return err
	}
	for name, text := range side {
		switch {
		case side[tokenizer.DefinitionFile] != nil && slices.Contains(tokenizer.SlowFiles, name):
		case utf8.Valid(text):
			b.metadata[checkpoint.FilePrefix+name] = string(text)
		default:
			b.metadata[checkpoint.FilePrefix+name+checkpoint.Base64Suffix] = base64.StdEncoding.EncodeToString(text)
		}
	}
	if len(b.records) > 0 {
		b.metadata[checkpoint.TensorsKey] = string(checkpoint.Marshal(b.records, ""))
	}
	return addSafetensors(b.Layout, b.contents.fileName(), b.metadata, slices.Concat(b.groups...))
}

func (b *bundle) asFolder(side map[string][]byte) error {
	limit := b.contents.SplitBytes
	if limit == 0 {
		limit = usualShardBytes
	}
	shards, names := export.Shard(b.groups, limit), []string{folder.Weights}
	if len(shards) > 1 {
		names = make([]string, len(shards))
		for i := range names {
			names[i] = folder.ShardName("model", i, len(shards), folder.SafetensorsSuffix)
		}
		side[folder.Index] = shardIndex(shards, names)
	}
	sideNames := slices.Sorted(maps.Keys(side))
	b.metadata[checkpoint.FilesKey] = string(checkpoint.Marshal(slices.Concat(names, sideNames), ""))
	for i, outputs := range shards {
		metadata := maps.Clone(b.metadata)
		if i == 0 && len(b.records) > 0 {
			metadata[checkpoint.TensorsKey] = string(checkpoint.Marshal(b.records, ""))
		}
		if err := addSafetensors(b.Layout, names[i], metadata, outputs); err != nil {
			return err
		}
	}
	for _, name := range sideNames {
		b.AddFile(name, int64(len(side[name])), [][]byte{side[name]}, nil, nil)
	}
	return nil
}

func shardIndex(shards [][]*export.Output, names []string) []byte {
	var total int64
	files := map[string]string{}
	for i, outputs := range shards {
		for _, o := range outputs {
			files[o.Name], total = names[i], total+o.Bytes
		}
	}
	return checkpoint.Marshal(object{"metadata": map[string]int64{"total_size": total}, "weight_map": files}, "  ")
}

func addSafetensors(l *export.Layout, name string, metadata map[string]string, outputs []*export.Output) error {
	header := &safetensors.Header{Metadata: metadata, Tensors: make([]safetensors.Tensor, len(outputs))}
	for i, o := range outputs {
		header.Tensors[i] = safetensors.Tensor{Name: o.Name, DType: o.DType, Shape: o.Shape}
	}
	head, size, err := header.Encode()
	if err != nil {
		return err
	}
	l.AddFile(name, size, [][]byte{head}, outputs, func(i int) int64 { return header.Tensors[i].Offset })
	return nil
}

// sideFiles returns the source's, with a config that describes this export.
func (b *bundle) sideFiles() (map[string][]byte, error) {
	source, err := b.contents.Checkpoint.SideFiles()
	if err != nil {
		return nil, err
	}
	side := map[string][]byte{}
	maps.Copy(side, source)
	if template := b.contents.Checkpoint.Overrides.Template; template != "" { // it outranks those of other files
		side[tokenizer.TemplateFile] = []byte(template)
	}
	if text := side[folder.Config]; text != nil {
		if side[folder.Config], err = checkpoint.EditConfig(text, b.describe); err != nil {
			return nil, fmt.Errorf("the %s of %s: %w", folder.Config, b.contents.Checkpoint.Path, err)
		}
	}
	return side, nil
}

func (b *bundle) describe(config, language object) {
	for _, key := range []string{"quantization", "quantization_config", "compression_config", "quantize_activations", "transformers_weights"} {
		delete(config, key)
		delete(language, key) // loaders fall back on it
	}
	maps.Copy(config, b.config)
	c := b.contents.Checkpoint
	if c.Config == nil {
		return
	}
	if !slices.ContainsFunc(slices.Collect(maps.Keys(c.Side)), func(name string) bool { return folder.KindOf(name) == folder.Code }) && c.Config.Unread == nil {
		delete(config, "auto_map") // it names code that is not there, and the runtimes have these families
	}
	if classes, _ := config["architectures"].([]any); len(classes) == 1 && arch.IsWrapperClass(fmt.Sprint(classes[0])) && c.Config.OtherClass == "" {
		config["architectures"] = []string{c.Config.Class()}
	}
	if c.Config.RestoreType(language); !c.Config.TiedHead {
		config["tie_word_embeddings"], language["tie_word_embeddings"] = false, false
	}
	if language["vocab_size"] = c.Config.Vocab; config["vocab_size"] != nil { // an adapter may have grown it
		config["vocab_size"] = c.Config.Vocab
	}
	if b.spellOut != nil {
		b.spellOut(config, language)
	}
}
