package ioformats

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"gqtui/internal/tokenizer"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// usualShardBytes is where Hugging Face and mlx-lm start a new shard.
const usualShardBytes = 5 << 30

// A bundle is an export in safetensors, before it is laid out as a folder or as one file.
type bundle struct {
	*layout
	export   Export
	groups   [][]*output // those of a group stay in one shard
	metadata map[string]string
	records  map[string]tensorRecord
	config   object // the keys to set in config.json
}

func newBundle(e Export, format string) *bundle {
	return &bundle{
		layout: newLayout(e), export: e, records: map[string]tensorRecord{},
		metadata: map[string]string{"format": format, versionKey: recordVersion, recipeKey: e.Recipe},
		config:   object{},
	}
}

// A piece is a tensor, or one expert of it, under the name that a container gives it.
type piece struct {
	*tensorLayout
	name  string
	shape []int
	span  span
}

// addPieces adds a tensor as Hugging Face stores it: experts apart, and floats in their original orientation.
func (b *bundle) addPieces(t *Tensor, scheme *quant.Scheme, quantized func(piece, int) []*output) {
	l := &b.tensors[t.Index]
	pieces := []piece{{l, t.Name, t.Shape, span{0, t.Rows()}}}
	if experts := t.experts(); experts > 0 {
		pieces = make([]piece, experts)
		for i := range pieces {
			pieces[i] = piece{l, t.entry.ExpertName(i), t.Shape[1:], span{i * t.Shape[1], (i + 1) * t.Shape[1]}}
		}
	}
	if scheme != nil && scheme.IsFloat() && t.entry != nil && t.entry.Transposed && len(t.Shape) == 2 {
		l.align, pieces[0].shape = t.Rows(), []int{t.Cols(), t.Rows()}
		l.transform = func(m quant.Matrix, _ int) quant.Matrix { return reshaped(whole(transposed(m)), m.Rows) }
	}
	for i, p := range pieces {
		b.add(t, p, func() []*output { return quantized(p, i) })
	}
}

// add adds a piece: as it came if it has no weights, as a float, or as the outputs of quantized.
func (b *bundle) add(t *Tensor, p piece, quantized func() []*output) {
	switch {
	case p.scheme == nil:
		b.groups = append(b.groups, []*output{{part: t.parts[0]}})
	case p.scheme.IsFloat():
		b.groups = append(b.groups, []*output{p.plane(p.name, dtypeOf(p.scheme), p.shape, p.span, dataPlane)})
	default:
		b.groups = append(b.groups, quantized())
		b.records[p.name] = tensorRecord{p.scheme.Name, p.shape}
	}
}

func (b *bundle) layOut() (*layout, error) {
	if b.export.isOneFile() {
		if b.export.SplitBytes > 0 {
			return nil, fmt.Errorf("%s is one file; to split an export, name a folder", b.export.Path)
		}
		return b.layout, b.asOneFile()
	}
	side, err := b.sideFiles()
	if err != nil {
		return nil, err
	}
	b.isFolder = true
	return b.layout, b.asFolder(side)
}

// asOneFile carries the side files in the metadata, so that the file can still be run.
func (b *bundle) asOneFile() error {
	side, err := b.sideFiles()
	// A file of tensors is still right where a GGUF's metadata has no other spelling; it only cannot be run.
	if err != nil && b.export.Checkpoint.gguf == nil {
		return err
	}
	for name, text := range side {
		switch {
		case !slices.Contains(tokenizer.FileNames, name), side[tokenizer.DefinitionFile] != nil && slices.Contains(tokenizer.SlowFiles, name):
		case utf8.Valid(text):
			b.metadata[filePrefix+name] = string(text)
		default:
			b.metadata[filePrefix+name+base64Suffix] = base64.StdEncoding.EncodeToString(text)
		}
	}
	if len(b.records) > 0 {
		b.metadata[tensorsKey] = string(marshal(b.records, ""))
	}
	return b.addSafetensors(b.export.fileName(), b.metadata, slices.Concat(b.groups...))
}

func (b *bundle) asFolder(side map[string][]byte) error {
	limit := b.export.SplitBytes
	if limit == 0 {
		limit = usualShardBytes
	}
	shards, names := shard(b.groups, limit), []string{weightsName}
	if len(shards) > 1 {
		names = make([]string, len(shards))
		for i := range names {
			names[i] = shardName("model", i, len(shards), safetensorsSuffix)
		}
		side[indexName] = shardIndex(shards, names)
	}
	sideNames := slices.Sorted(maps.Keys(side))
	b.metadata[filesKey] = string(marshal(slices.Concat(names, sideNames), ""))
	for i, outputs := range shards {
		metadata := maps.Clone(b.metadata)
		if i == 0 && len(b.records) > 0 {
			metadata[tensorsKey] = string(marshal(b.records, ""))
		}
		if err := b.addSafetensors(names[i], metadata, outputs); err != nil {
			return err
		}
	}
	for _, name := range sideNames {
		b.addFile(name, int64(len(side[name])), [][]byte{side[name]}, nil, nil)
	}
	return nil
}

func shardIndex(shards [][]*output, names []string) []byte {
	var total int64
	files := map[string]string{}
	for i, outputs := range shards {
		for _, o := range outputs {
			files[o.name], total = names[i], total+o.bytes
		}
	}
	return marshal(object{"metadata": map[string]int64{"total_size": total}, "weight_map": files}, "  ")
}

func (l *layout) addSafetensors(name string, metadata map[string]string, outputs []*output) error {
	header := &safetensors.Header{Metadata: metadata, Tensors: make([]safetensors.Tensor, len(outputs))}
	for i, o := range outputs {
		header.Tensors[i] = safetensors.Tensor{Name: o.name, DType: o.dtype, Shape: o.shape}
	}
	head, size, err := header.Encode()
	if err != nil {
		return err
	}
	l.addFile(name, size, [][]byte{head}, outputs, func(i int) int64 { return header.Tensors[i].Offset })
	return nil
}

// sideFiles returns the source's, with a config that describes this export.
func (b *bundle) sideFiles() (map[string][]byte, error) {
	source, err := b.export.Checkpoint.sideFiles()
	if err = cmp.Or(err, b.export.Checkpoint.sideDamage()); err != nil {
		return nil, err
	}
	side := map[string][]byte{}
	maps.Copy(side, source)
	if text := side[configName]; text != nil {
		if side[configName], err = editConfig(text, b.describe); err != nil {
			return nil, fmt.Errorf("the %s of %s: %w", configName, b.export.Checkpoint.Path, err)
		}
	}
	return side, nil
}

func (b *bundle) describe(config, language object) {
	for _, key := range []string{"quantization", "quantization_config", "quantize_activations"} {
		delete(config, key)
		delete(language, key) // loaders fall back on it
	}
	maps.Copy(config, b.config)
	model := b.export.Checkpoint.Config
	if model == nil {
		return
	}
	delete(config, "auto_map") // it names code that no export copies, and the runtimes have these families
	if !model.TiedHead {
		config["tie_word_embeddings"], language["tie_word_embeddings"] = false, false
	}
	if b.export.Target == MLX {
		model.SpellOutForMLX(language)
		config["vocab_size"] = model.Vocab
	}
}
