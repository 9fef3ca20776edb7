package ioformats

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/ioformats/gguf"
	"gqtui/quant"
)

// ggufRules follow llama.cpp's converter and llama-quantize.
type ggufRules struct{}

// ggmlSchemes are all that GGUF holds, most bits first.
var ggmlSchemes = []*quant.Scheme{
	quant.F32, quant.BF16, quant.F16, quant.Q8_0, quant.Q6_K, quant.Q5_1, quant.Q5_K, quant.Q5_0,
	quant.Q4_1, quant.Q4_K, quant.IQ4_NL, quant.Q4_0, quant.NVFP4GGML, quant.IQ4_XS, quant.MXFP4GGML,
	quant.Q3_K, quant.IQ3_S, quant.IQ3_XXS, quant.Q2_K, quant.IQ2_S, quant.IQ2_XS, quant.Q2_0, quant.IQ2_XXS, quant.TQ2_0,
	quant.IQ1_M, quant.TQ1_0, quant.IQ1_S, quant.Q1_0,
}

var ggufCatalog = slices.DeleteFunc(slices.Clone(ggmlSchemes), func(s *quant.Scheme) bool { return !s.CanEncode() })

func (ggufRules) catalog() []*quant.Scheme  { return ggufCatalog }
func (ggufRules) suffix(*Checkpoint) string { return ggufSuffix }
func (ggufRules) leftOut(t *Tensor) string  { return unusedReason(t, "llama.cpp") }

func (r ggufRules) variant(t *Tensor, scheme *quant.Scheme) (*quant.Scheme, error) {
	if scheme != quant.F32 && r.needsF32(t) {
		return nil, errors.New(cmp.Or(r.unquantizable(t), "llama.cpp needs vectors in f32"))
	}
	return checkFit(t, scheme)
}

func (r ggufRules) needsF32(t *Tensor) bool {
	return !t.model.lone && (len(t.Shape) < 2 || r.unquantizable(t) != "")
}

// unquantizedParts mark the tensors of other architectures that llama-quantize leaves alone.
var unquantizedParts = []string{
	"_norm.weight", "ffn_gate_inp", "position_embd", "token_types", "ssm_conv1d", "shortconv.conv", "time_mix_",
	"attn_rel_b", "altup", "laurel", "per_layer_model_proj", "patch_embd", "patch_merger", "pos_embd", "rel_pos",
}

func (ggufRules) unquantizable(t *Tensor) string {
	contains := func(part string) bool { return strings.Contains(t.Name, part) }
	switch {
	case t.model.lone:
	case t.Role == arch.Router:
		return "llama.cpp needs routers in f32"
	case t.Role == arch.Positions:
		return "llama.cpp needs positions in f32"
	case t.entry == nil && (!strings.HasSuffix(t.Name, weightSuffix) || slices.ContainsFunc(unquantizedParts, contains)):
		return "llama.cpp does not multiply by it, and needs it unquantized"
	}
	return ""
}

func (r ggufRules) keeps(t *Tensor) bool {
	return t.model.gguf != nil || t.Stored() == quant.F32 || t.Stored().IsFloat() && !r.needsF32(t)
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

func (ggufRules) tensorBytes(t *Tensor, scheme *quant.Scheme) int64 {
	if t.model.gguf != nil && scheme == t.Stored() {
		return t.Bytes
	}
	return scheme.Bytes(t.Rows(), t.Cols())
}

func (r ggufRules) layout(e Export) (*layout, error) {
	metadata, err := r.metadata(e)
	if err != nil {
		return nil, err
	}
	l := newLayout(e)
	groups := [][]*output{r.tables(e.Checkpoint)}
	for t, scheme := range e.written() {
		groups = append(groups, r.outputs(t, scheme, e.Altered[t.Index], &l.tensors[t.Index]))
	}
	splits := shard(groups, e.SplitBytes)
	if len(splits) > 1<<16-1 {
		return nil, fmt.Errorf("%d splits are more than GGUF can number; make them larger", len(splits))
	}
	for i, outputs := range splits {
		name, header := e.fileName(), gguf.Header{Metadata: metadata}
		if len(splits) > 1 {
			name = shardName(strings.TrimSuffix(name, ggufSuffix), i, len(splits), ggufSuffix)
			header.Metadata = splitMetadata(metadata, i, splits)
		}
		if err := l.addGGUF(name, header, outputs); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func splitMetadata(model gguf.Metadata, index int, splits [][]*output) gguf.Metadata {
	metadata := slices.DeleteFunc(slices.Clone(model), func(entry gguf.Entry) bool {
		return index > 0 && entry.Key != versionKey && entry.Key != gguf.AlignmentKey
	})
	metadata.Set(splitIndexKey, uint16(index))
	metadata.Set(splitCountKey, uint16(len(splits)))
	metadata.Set(splitTensorsKey, int32(len(slices.Concat(splits...))))
	return metadata
}

func (l *layout) addGGUF(name string, header gguf.Header, outputs []*output) error {
	header.Tensors = make([]gguf.Tensor, 0, len(outputs))
	for _, o := range outputs {
		id, ok := gguf.TypeNamed(strings.ToLower(string(o.dtype)))
		if !ok {
			return fmt.Errorf("GGUF cannot hold tensor %q, which is %s; use target safetensors", o.name, o.dtype)
		}
		header.Tensors = append(header.Tensors, gguf.Tensor{Name: o.name, Type: id, Shape: o.shape})
	}
	head, size, err := header.Encode()
	if err != nil {
		return fmt.Errorf("%w; use target safetensors", err)
	}
	l.addFile(name, size, head, outputs, func(i int) int64 { return header.Tensors[i].Offset })
	return nil
}

func (ggufRules) tables(c *Checkpoint) (outputs []*output) {
	if c.gguf != nil {
		for _, table := range c.gguf.tables {
			outputs = append(outputs, &output{part: table})
		}
	} else if c.Config != nil {
		for _, table := range c.Config.GGUFTables() {
			outputs = append(outputs, floatOutput(table.Name, table.Values...))
		}
	}
	return outputs
}

func (ggufRules) outputs(t *Tensor, scheme *quant.Scheme, altered bool, dst *tensorLayout) []*output {
	if scheme == nil {
		return []*output{{part: t.parts[0]}}
	}
	name := t.Name
	if t.entry != nil {
		name = t.entry.GGUF
		dst.toGGUF(t, scheme, altered)
	}
	outputs := []*output{dst.plane(name, dtypeOf(scheme), t.Shape, span{0, t.Rows()}, dataPlane)}
	if t.model.gguf != nil && scheme == t.Stored() {
		for _, companion := range t.parts[1:] {
			outputs = append(outputs, &output{part: companion})
		}
	}
	return outputs
}

// toGGUF arranges for a family's transforms to be applied to each tile.
func (l *tensorLayout) toGGUF(t *Tensor, scheme *quant.Scheme, altered bool) {
	entry := t.entry
	switch {
	case !altered && t.model.gguf != nil && scheme == t.Stored() && string(t.parts[0].dtype) == strings.ToUpper(scheme.Name):
		// The file's own bytes: taking an offset away and adding it again would round them.
		stored := quant.Matrix{Scheme: scheme, Rows: t.Rows(), Cols: t.Cols(), Data: t.parts[0].data}
		l.transform = func(m quant.Matrix, row int) quant.Matrix { return stored.Slice(row, row+m.Rows) }
	case entry.GGUFOffset != 0:
		l.transform = func(m quant.Matrix, _ int) quant.Matrix { return whole(shifted(m, entry.GGUFOffset)) }
	case entry.PermutedHead != 0:
		l.align = min(entry.PermutedHead, t.Rows())
		inverse := make([]int, entry.PermutedHead)
		for row := range inverse {
			inverse[entry.GGUFRow(row)] = row
		}
		from := func(row int) int { return row - row%len(inverse) + inverse[row%len(inverse)] }
		l.transform = func(m quant.Matrix, _ int) quant.Matrix { return whole(reorderedLike(m, from)) }
	}
}
