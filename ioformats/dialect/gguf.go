package dialect

import (
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/export"
	"gqtui/ioformats/files"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/gguf"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// GGUF's keys that are both read and written.
const (
	ArchitectureKey = "general.architecture"
	NameKey         = "general.name"
	// NoArchitecture is that of a GGUF made from a lone file of tensors.
	NoArchitecture = "unknown"

	SplitIndexKey   = "split.no"
	SplitCountKey   = "split.count"
	SplitTensorsKey = "split.tensors.count"
)

func readGGUF(c *checkpoint.Checkpoint, set *files.Set) error {
	c.Format, c.GGUF = "gguf", &checkpoint.GGUFSource{MakeSideFiles: func() (map[string][]byte, error) { return sideFilesOfGGUF(c) }}
	c.GGUF.ParseTokenizer = func() (*tokenizer.Tokenizer, error) {
		vocabulary, err := ReadVocabulary(c.GGUF.Metadata)
		if err != nil {
			return nil, err
		}
		return tokenizer.FromVocabulary(vocabulary)
	}
	parts, err := readSplits(c.GGUF, set.Weights)
	if err != nil {
		return err
	}
	metadata := c.GGUF.Metadata
	c.Recipe, c.Rescaled = metadata.Text(checkpoint.RecipeKey), metadata.Text(checkpoint.RescaledKey) != ""
	if err := c.CheckVersion(metadata.Text(checkpoint.VersionKey)); err != nil {
		return err
	}
	c.Lone = slices.Contains([]string{"", NoArchitecture}, metadata.Text(ArchitectureKey))
	header := listGGUF(c, parts)
	if err := makeGGUFTensors(c, parts); err != nil {
		return fmt.Errorf("%s: %w", c.Path, err)
	}
	if c.Lone {
		c.ConfigErr = fmt.Errorf("%s names no architecture, so it is only a set of tensors", c.Path)
		return nil
	}
	if c.Config, err = arch.ConfigFromGGUF(header); err == nil {
		err = applyFamilyToGGUF(c)
	}
	if err != nil {
		c.Config, c.ConfigErr = nil, fmt.Errorf("%s: %w", c.Path, err)
	}
	// GGUF holds vectors, routers and positions in F32 whatever the model was.
	findFloatType(c, func(t *checkpoint.Tensor) bool {
		return len(t.Shape) > 1 && t.Role != arch.Router && t.Role != arch.Positions
	})
	return nil
}

func readSplits(g *checkpoint.GGUFSource, splits []files.Input) (parts []checkpoint.Part, err error) {
	headers, err := readEach(splits, func(in files.Input) (*gguf.Header, error) { return readHeader(in, gguf.Read) })
	if err != nil {
		return nil, err
	}
	for i, in := range splits {
		header := headers[i]
		index, _ := header.Metadata.Int(SplitIndexKey)
		if count, _ := header.Metadata.Int(SplitCountKey); max(count, 1) != len(splits) || index != i {
			return nil, fmt.Errorf("%s is split %d of %d; put the splits together and name them like %s",
				in.Path, index+1, max(count, 1), folder.ShardName("NAME", index, max(count, 1), folder.GGUFSuffix))
		}
		if i == 0 {
			g.Metadata = header.Metadata
		}
		for _, t := range header.Tensors {
			dtype := safetensors.DType(strings.ToUpper(t.Type.String()))
			parts = append(parts, checkpoint.Part{Name: t.Name, DType: dtype, Shape: t.Shape, Bytes: t.Bytes, Data: in.BytesAt(t.Offset, t.Bytes)})
		}
	}
	if want, ok := g.Metadata.Int(SplitTensorsKey); ok && len(splits) > 1 && want != len(parts) {
		return nil, fmt.Errorf("%s: expected %d tensors in the splits, found %d; download them again", splits[0].Path, want, len(parts))
	}
	return parts, nil
}

// listGGUF lists the metadata, sets the tables apart, and returns what describes the model.
func listGGUF(c *checkpoint.Checkpoint, parts []checkpoint.Part) arch.GGUFHeader {
	header := arch.GGUFHeader{Metadata: map[string]any{}, Shapes: map[string][]int{}, Tables: map[string][]float32{}}
	for _, entry := range c.GGUF.Metadata {
		const longestList = 16
		if items, _ := entry.Len(); items > longestList {
			header.Metadata[entry.Key] = entry
			c.AddField(entry.Key, fmt.Sprintf("(%d items)", items))
			continue
		}
		header.Metadata[entry.Key] = entry.Value()
		c.AddField(entry.Key, fmt.Sprint(header.Metadata[entry.Key]))
	}
	for _, p := range parts {
		header.Shapes[p.Name] = p.Shape
		if isTable(c, p) {
			c.GGUF.Tables, header.Tables[p.Name] = append(c.GGUF.Tables, p), p.Floats()
		}
	}
	return header
}

func isTable(c *checkpoint.Checkpoint, p checkpoint.Part) bool {
	return !c.Lone && arch.IsTable(p.Name) && p.IsFloat()
}

func makeGGUFTensors(c *checkpoint.Checkpoint, parts []checkpoint.Part) error {
	p := newPool(len(parts))
	for _, stored := range parts {
		if !p.add(stored) {
			return fmt.Errorf("tensor %q is in two splits", stored.Name)
		}
	}
	claimed := map[string]bool{}
	for _, stored := range parts {
		t, err := p.ggufTensor(stored)
		if err != nil {
			return fmt.Errorf("tensor %q: %w", stored.Name, err)
		}
		for _, companion := range t.Parts[1:] {
			claimed[companion.Name] = true
		}
		c.Tensors = append(c.Tensors, t)
	}
	c.Tensors = slices.DeleteFunc(c.Tensors, func(t *checkpoint.Tensor) bool { return claimed[t.Name] || isTable(c, t.Parts[0]) })
	return nil
}

func (p *pool) ggufTensor(stored checkpoint.Part) (t *checkpoint.Tensor, err error) {
	t = checkpoint.PlainTensor(stored)
	scheme := Named(GGMLSchemes, t.Scheme)
	if scheme == nil || scheme.IsFloat() || stored.Bytes == 0 {
		return t, nil
	}
	m := quant.Matrix{Scheme: scheme, Rows: checkpoint.Product(t.Shape) / t.Width(), Cols: t.Width(), Data: stored.Data}
	if scheme == quant.NVFP4GGML {
		m.Global, err = p.takeScales(t, []scaleSuffix{{".scale", asIs}})
		if err == nil {
			t.ActivationScales, err = p.takeScales(t, activationScaleSuffixes)
		}
	}
	t.Weights = m
	return t, err
}

func applyFamilyToGGUF(c *checkpoint.Checkpoint) error {
	entries := make([]arch.Entry, len(c.Tensors))
	for i, t := range c.Tensors {
		var known bool
		if entries[i], known = c.Config.LookupGGUF(t.Name); !known {
			return fmt.Errorf("tensor %q is not implemented for this family", t.Name)
		}
		if t.Weights == nil || !slices.Equal(t.Shape, entries[i].Shape) {
			return fmt.Errorf("tensor %q is %s %v, but the metadata implies weights of shape %v", t.Name, t.Scheme, t.Shape, entries[i].Shape)
		}
		if len(t.Shape) == 1 && t.IsQuantized() {
			return fmt.Errorf("tensor %q is a quantized vector, which is not implemented", t.Name)
		}
	}
	for i, t := range c.Tensors {
		t.Assign(entries[i])
		if m := t.Weights.(quant.Matrix); t.Entry.PermutedHead != 0 {
			t.Weights = reorderedLike(m, t.Entry.GGUFRow)
		}
		if t.Entry.GGUFOffset != 0 {
			t.Weights = checkpoint.Shifted(t.Weights, -t.Entry.GGUFOffset)
			t.Scheme = quant.F32.Name
		}
	}
	return nil
}

// reorderedLike reorders the rows of a weight, or the elements of a bias.
func reorderedLike(m quant.Matrix, from func(row int) int) quant.Source {
	if m.Rows > 1 {
		return checkpoint.Reordered(m, from)
	}
	return checkpoint.NewView(m.Scheme, 1, m.Cols, func(first, end int) quant.Matrix {
		return checkpoint.Reshaped(checkpoint.Whole(checkpoint.Reordered(checkpoint.Reshaped(m, m.Cols), from)), 1).Slice(first, end)
	})
}

// GGMLSchemes are all that GGUF holds, most bits first.
var GGMLSchemes = []*quant.Scheme{
	quant.F32, quant.BF16, quant.F16, quant.Q8_0, quant.Q6_K, quant.Q5_1, quant.Q5_K, quant.Q5_0,
	quant.Q4_1, quant.Q4_K, quant.IQ4_NL, quant.Q4_0, quant.NVFP4GGML, quant.IQ4_XS, quant.MXFP4GGML,
	quant.Q3_K, quant.IQ3_S, quant.IQ3_XXS, quant.Q2_K, quant.IQ2_S, quant.IQ2_XS, quant.Q2_0, quant.IQ2_XXS, quant.TQ2_0,
	quant.IQ1_M, quant.TQ1_0, quant.IQ1_S, quant.Q1_0,
}

// ToGGUF arranges for a family's transforms to be applied to each tile.
func ToGGUF(l *export.Tensor, t *checkpoint.Tensor, scheme *quant.Scheme, altered bool) {
	entry := t.Entry
	switch {
	case !altered && t.Model.GGUF != nil && scheme == t.Stored() && string(t.Parts[0].DType) == strings.ToUpper(scheme.Name):
		// The file's own bytes: taking an offset away and adding it again would round them.
		stored := quant.Matrix{Scheme: scheme, Rows: t.Rows(), Cols: t.Cols(), Data: t.Parts[0].Data}
		l.Transform = func(m quant.Matrix, row int) quant.Matrix { return stored.Slice(row, row+m.Rows) }
	case entry.GGUFOffset != 0:
		l.Transform = func(m quant.Matrix, _ int) quant.Matrix {
			return checkpoint.Whole(checkpoint.Shifted(m, entry.GGUFOffset))
		}
	case entry.PermutedHead != 0:
		l.Align = min(entry.PermutedHead, t.Rows())
		inverse := make([]int, entry.PermutedHead)
		for row := range inverse {
			inverse[entry.GGUFRow(row)] = row
		}
		from := func(row int) int { return row - row%len(inverse) + inverse[row%len(inverse)] }
		l.Transform = func(m quant.Matrix, _ int) quant.Matrix { return checkpoint.Whole(reorderedLike(m, from)) }
	}
}
