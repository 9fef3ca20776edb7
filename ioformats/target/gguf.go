package target

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/ioformats/export"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/gguf"
	"gqtui/quant"
)

// ggufRules follow llama.cpp's converter and llama-quantize.
type ggufRules struct{}

var ggufCatalog = slices.DeleteFunc(slices.Clone(dialect.GGMLSchemes), func(s *quant.Scheme) bool { return !s.CanEncode() })

func (ggufRules) catalog() []*quant.Scheme             { return ggufCatalog }
func (ggufRules) suffix(*checkpoint.Checkpoint) string { return folder.GGUFSuffix }

// leftOut spares all of a GGUF file, whose metadata still calls for it.
func (ggufRules) leftOut(t *checkpoint.Tensor) string {
	if t.Model.GGUF != nil {
		return ""
	}
	if t.FitsEntry() && t.Entry.GGUF.Name == "" {
		return "left out: llama.cpp has no use for it"
	}
	return unusedReason(t, "llama.cpp")
}

func (ggufRules) start(*checkpoint.Checkpoint) string            { return "q4_k_m" }
func (ggufRules) linked(*checkpoint.Tensor) []*checkpoint.Tensor { return nil }

func (ggufRules) spelling(t *checkpoint.Tensor, _ *quant.Scheme) arch.Spelling {
	switch {
	case !t.FitsEntry():
		return asStored(t)
	case t.Model.GGUF != nil:
		s := t.Spelling
		s.Shape = t.Origin.Shape
		return s
	}
	return t.Entry.GGUF
}

func (ggufRules) float(*checkpoint.Tensor) *quant.Scheme   { return quant.F32 }
func (ggufRules) translates(c *checkpoint.Checkpoint) bool { return c.GGUF == nil }

func (r ggufRules) variant(t *checkpoint.Tensor, scheme *quant.Scheme) (*quant.Scheme, error) {
	if scheme != quant.F32 && r.needsF32(t) {
		return nil, errors.New(cmp.Or(r.unquantizable(t), "llama.cpp needs vectors in f32"))
	}
	return checkFit(t, scheme)
}

func (r ggufRules) needsF32(t *checkpoint.Tensor) bool {
	return !t.Model.Lone && (len(t.Shape) < 2 || r.unquantizable(t) != "" && !spreadsInputs(t))
}

// spreadsInputs tells the projection that gives every layer its input.
func spreadsInputs(t *checkpoint.Tensor) bool {
	return t.Role == arch.LayerInput && t.Layer == arch.NoLayer
}

func (ggufRules) presetsSpare(t *checkpoint.Tensor) bool { return spreadsInputs(t) }

func (ggufRules) unquantizable(t *checkpoint.Tensor) string {
	switch {
	case t.Model.Lone, len(t.Shape) < 2:
	case t.FitsEntry() && !t.Entry.CanBeQuantized():
		return "llama.cpp needs it in f32"
	case spreadsInputs(t):
		return "llama.cpp leaves it a float"
	case t.Role == arch.Router:
		return "llama.cpp needs routers in f32"
	case t.Role == arch.Positions:
		return "llama.cpp needs positions in f32"
	case t.Entry == nil && llamaQuantizeSkips(t):
		return "llama.cpp does not multiply by it, and needs it unquantized"
	}
	return ""
}

func (r ggufRules) keeps(t *checkpoint.Tensor) bool {
	return t.Model.GGUF != nil || t.Stored() == quant.F32 || t.Stored().IsFloat() && !r.needsF32(t)
}

func (ggufRules) fallback(name string) string {
	switch name {
	case "f32", "bf16", "f16":
		return ""
	case "q6_k":
		return "q8_0"
	case "q5_k":
		return "q5_1"
	case "q4_k":
		return "q5_0"
	case "iq4_xs", "iq3_s", "iq3_xxs", "iq2_s", "iq2_xs", "iq2_xxs", "iq1_m", "iq1_s":
		return "iq4_nl"
	case "q3_k", "q2_k", "tq2_0", "tq1_0":
		return "q4_0"
	}
	return "f16"
}

func (r ggufRules) tensorBytes(t *checkpoint.Tensor, scheme *quant.Scheme) int64 {
	if t.Model.GGUF != nil && scheme == t.Stored() {
		return t.Bytes
	}
	return scheme.Bytes(t.Rows()-r.spelling(t, scheme).FirstRow, t.Cols())
}

func (r ggufRules) layout(e Contents) (*export.Layout, error) {
	metadata, err := r.metadata(e)
	if err != nil {
		return nil, err
	}
	l := newLayout(e)
	groups := [][]*export.Output{r.tables(e.Checkpoint)}
	var projector []*export.Output
	for t, scheme := range e.written() {
		if outputs := r.outputs(t, scheme, e.Altered[t.Index], &l.Tensors[t.Index]); t.Sees() {
			projector = append(projector, outputs...)
		} else {
			groups = appendGroup(groups, outputs)
		}
	}
	splits := export.Shard(groups, e.SplitBytes)
	if len(splits) > 1<<16-1 {
		return nil, fmt.Errorf("%d splits are more than GGUF can number; make them larger", len(splits))
	}
	for i, outputs := range splits {
		name, header := e.fileName(), gguf.Header{Metadata: metadata}
		if len(splits) > 1 {
			name = folder.ShardName(strings.TrimSuffix(name, folder.GGUFSuffix), i, len(splits), folder.GGUFSuffix)
			header.Metadata = splitMetadata(metadata, i, splits)
		}
		if err := addGGUF(l, name, header, outputs); err != nil {
			return nil, err
		}
	}
	if e.hasProjector() {
		err = addProjector(l, e, projector)
	}
	return l, err
}

func splitMetadata(model gguf.Metadata, index int, splits [][]*export.Output) gguf.Metadata {
	metadata := slices.DeleteFunc(slices.Clone(model), func(entry gguf.Entry) bool {
		return index > 0 && entry.Key != checkpoint.VersionKey && entry.Key != gguf.AlignmentKey
	})
	metadata.Set(dialect.SplitIndexKey, uint16(index))
	metadata.Set(dialect.SplitCountKey, uint16(len(splits)))
	metadata.Set(dialect.SplitTensorsKey, int32(len(slices.Concat(splits...))))
	return metadata
}

func addGGUF(l *export.Layout, name string, header gguf.Header, outputs []*export.Output) error {
	header.Tensors = make([]gguf.Tensor, 0, len(outputs))
	for _, o := range outputs {
		id, ok := gguf.TypeNamed(strings.ToLower(string(o.DType)))
		if !ok {
			return fmt.Errorf("GGUF cannot hold tensor %q, which is %s; use target safetensors", o.Name, o.DType)
		}
		header.Tensors = append(header.Tensors, gguf.Tensor{Name: o.Name, Type: id, Shape: o.Shape})
	}
	head, size, err := header.Encode()
	if err != nil {
		return fmt.Errorf("%w; use target safetensors", err)
	}
	l.AddFile(name, size, head, outputs, func(i int) int64 { return header.Tensors[i].Offset })
	return nil
}

func (ggufRules) tables(c *checkpoint.Checkpoint) (outputs []*export.Output) {
	if c.GGUF != nil {
		for _, table := range c.GGUF.Tables {
			outputs = append(outputs, &export.Output{Part: table})
		}
	} else if c.Config != nil {
		for _, table := range c.Config.GGUFTables() {
			outputs = append(outputs, export.FloatOutput(table.Name, table.Values...))
		}
	}
	return outputs
}

func (r ggufRules) outputs(t *checkpoint.Tensor, scheme *quant.Scheme, altered bool, dst *export.Tensor) []*export.Output {
	if scheme == nil {
		return []*export.Output{{Part: t.Parts[0]}}
	}
	s := r.spelling(t, scheme)
	if dst.Transform != nil && !altered && t.Model.GGUF != nil && scheme == t.Origin.Stored() {
		// The file's own bytes: taking an offset away and adding it again would round them.
		stored := checkpoint.Reshaped(t.Origin.Weights.(quant.Matrix), t.Rows())
		dst.Placing, dst.Transform = nil, func(m quant.Matrix, row int) quant.Matrix { return stored.Slice(row, row+m.Rows) }
	}
	if s.Pieces != nil {
		return pieces(dst, s)
	}
	outputs := []*export.Output{dst.Plane(s.Name, checkpoint.DTypeOf(scheme), s.Shape, export.Span{From: s.FirstRow, To: t.Rows()}, export.DataPlane)}
	if t.Model.GGUF != nil && scheme == t.Stored() {
		for _, companion := range t.Parts[1:] {
			outputs = append(outputs, &export.Output{Part: companion})
		}
	}
	return outputs
}
