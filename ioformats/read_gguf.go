package ioformats

import (
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/ioformats/gguf"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

const (
	architectureKey = "general.architecture"
	nameKey         = "general.name"
	// noArchitecture is that of a GGUF made from a lone file of tensors.
	noArchitecture = "unknown"

	splitIndexKey   = "split.no"
	splitCountKey   = "split.count"
	splitTensorsKey = "split.tensors.count"
)

// A ggufSource is what a GGUF file holds besides its weights.
type ggufSource struct {
	metadata gguf.Metadata
	tables   []part
}

func (c *Checkpoint) readGGUF(set *fileSet) error {
	c.Format, c.home, c.gguf = "gguf", GGUF, &ggufSource{}
	parts, err := c.gguf.readSplits(set.weights)
	if err != nil {
		return err
	}
	metadata := c.gguf.metadata
	c.Recipe = metadata.Text(recipeKey)
	if err := c.checkVersion(metadata.Text(versionKey)); err != nil {
		return err
	}
	c.lone = slices.Contains([]string{"", noArchitecture}, metadata.Text(architectureKey))
	header := c.listGGUF(parts)
	if err := c.makeGGUFTensors(parts); err != nil {
		return fmt.Errorf("%s: %w", c.Path, err)
	}
	if c.lone {
		c.ConfigErr = fmt.Errorf("%s names no architecture, so it is only a set of tensors", c.Path)
		return nil
	}
	if c.Config, err = arch.ConfigFromGGUF(header); err == nil {
		err = c.applyFamilyToGGUF()
	}
	if err != nil {
		c.Config, c.ConfigErr = nil, fmt.Errorf("%s: %w", c.Path, err)
	}
	return nil
}

func (g *ggufSource) readSplits(files []input) (parts []part, err error) {
	headers, err := readEach(files, func(in input) (*gguf.Header, error) { return readHeader(in, gguf.Read) })
	if err != nil {
		return nil, err
	}
	for i, in := range files {
		header := headers[i]
		index, _ := header.Metadata.Int(splitIndexKey)
		if count, _ := header.Metadata.Int(splitCountKey); max(count, 1) != len(files) || index != i {
			return nil, fmt.Errorf("%s is split %d of %d; put the splits together and name them like %s",
				in.path, index+1, max(count, 1), shardName("NAME", index, max(count, 1), ggufSuffix))
		}
		if i == 0 {
			g.metadata = header.Metadata
		}
		for _, t := range header.Tensors {
			dtype := safetensors.DType(strings.ToUpper(t.Type.String()))
			parts = append(parts, part{t.Name, dtype, t.Shape, t.Bytes, in.bytesAt(t.Offset, t.Bytes)})
		}
	}
	if want, ok := g.metadata.Int(splitTensorsKey); ok && len(files) > 1 && want != len(parts) {
		return nil, fmt.Errorf("%s: expected %d tensors in the splits, found %d; download them again", files[0].path, want, len(parts))
	}
	return parts, nil
}

// listGGUF lists the metadata, sets the tables apart, and returns what describes the model.
func (c *Checkpoint) listGGUF(parts []part) arch.GGUFHeader {
	header := arch.GGUFHeader{Metadata: map[string]any{}, Shapes: map[string][]int{}, Tables: map[string][]float32{}}
	for _, entry := range c.gguf.metadata {
		const longestList = 16
		if items, _ := entry.Len(); items > longestList {
			header.Metadata[entry.Key] = entry
			c.addField(entry.Key, fmt.Sprintf("(%d items)", items))
			continue
		}
		header.Metadata[entry.Key] = entry.Value()
		c.addField(entry.Key, fmt.Sprint(header.Metadata[entry.Key]))
	}
	for _, p := range parts {
		header.Shapes[p.name] = p.shape
		if c.isTable(p) {
			c.gguf.tables, header.Tables[p.name] = append(c.gguf.tables, p), p.floats()
		}
	}
	return header
}

func (c *Checkpoint) isTable(p part) bool { return !c.lone && arch.IsTable(p.name) && p.isFloat() }

func (c *Checkpoint) makeGGUFTensors(parts []part) error {
	p := newPool(len(parts))
	for _, stored := range parts {
		if !p.add(stored) {
			return fmt.Errorf("tensor %q is in two splits", stored.name)
		}
	}
	claimed := map[string]bool{}
	for _, stored := range parts {
		t, err := p.ggufTensor(stored)
		if err != nil {
			return fmt.Errorf("tensor %q: %w", stored.name, err)
		}
		for _, companion := range t.parts[1:] {
			claimed[companion.name] = true
		}
		c.Tensors = append(c.Tensors, t)
	}
	c.Tensors = slices.DeleteFunc(c.Tensors, func(t *Tensor) bool { return claimed[t.Name] || c.isTable(t.parts[0]) })
	return nil
}

func (p *pool) ggufTensor(stored part) (t *Tensor, err error) {
	t = plainTensor(stored)
	scheme := named(ggmlSchemes, t.Scheme)
	if scheme == nil || scheme.IsFloat() || stored.bytes == 0 {
		return t, nil
	}
	m := quant.Matrix{Scheme: scheme, Rows: product(t.Shape) / t.width(), Cols: t.width(), Data: stored.data}
	if scheme == quant.NVFP4GGML {
		m.Global, err = p.takeScales(t, []scaleSuffix{{".scale", asIs}})
		if err == nil {
			t.activationScales, err = p.takeScales(t, activationScaleSuffixes)
		}
	}
	t.Weights = m
	return t, err
}

func (c *Checkpoint) applyFamilyToGGUF() error {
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
		t.assign(entries[i])
		if m := t.Weights.(quant.Matrix); t.entry.PermutedHead != 0 {
			t.Weights = reorderedLike(m, t.entry.GGUFRow)
		}
		if t.entry.GGUFOffset != 0 {
			t.Weights = shifted(t.Weights, -t.entry.GGUFOffset)
			t.Scheme = quant.F32.Name
		}
	}
	return nil
}

// reorderedLike reorders the rows of a weight, or the elements of a bias.
func reorderedLike(m quant.Matrix, from func(row int) int) quant.Source {
	if m.Rows > 1 {
		return reordered(m, from)
	}
	return view{m.Scheme, 1, m.Cols, func(first, end int) quant.Matrix {
		return reshaped(whole(reordered(reshaped(m, m.Cols), from)), 1).Slice(first, end)
	}}
}
