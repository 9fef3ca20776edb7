package dialect

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/simd"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/export"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

const (
	// FP8Side is that of the square of weights for which fp8_block stores a scale.
	FP8Side = 128
	// ZeroPointRows is how many rows have whole words of zero points, which are packed down the columns.
	ZeroPointRows = 8
)

// packedIntegers are compressed-tensors' pack-quantized: a stream of codes, each with half their range added.
type packedIntegers struct {
	codes, scales, zeros, order checkpoint.Part
	rows, cols, groups, bits    int
}

func claimPackedIntegers(p *pool, codes checkpoint.Part) (*checkpoint.Tensor, error) {
	name, isPacked := strings.CutSuffix(codes.Name, "_packed")
	shape, hasShape := p.first(name + "_shape")
	w := packedIntegers{codes: codes, scales: p.parts[name+"_scale"], zeros: p.parts[name+"_zero_point"], order: p.parts[name+"_g_idx"]}
	if !isPacked || !hasShape || codes.DType != safetensors.I32 || w.scales.Name == "" {
		return nil, nil
	}
	if err := w.measure(shape); err != nil {
		return nil, err
	}
	grouping := quant.Grouping{Bits: w.bits, Group: w.cols / w.groups, ZeroPoints: w.zeros.Name != "", Scales: Named(checkpoint.Floats, string(w.scales.DType))}
	t := checkpoint.NewTensor(name, []int{w.rows, w.cols}, fmt.Sprintf("w%da16", w.bits), checkpoint.Computed(w.rows, w.cols, w.decode), codes, w.scales, shape)
	for _, companion := range []checkpoint.Part{w.zeros, w.order} {
		if companion.Name != "" {
			t.Attach(companion)
		}
	}
	if w.order.Name == "" && w.bits%4 == 0 && grouping.Scales != nil && slices.Contains(AffineGroups, grouping.Group) && w.cols%w.groups == 0 {
		m := planes(grouping.Scheme(), codes, w.scales)
		if t.Scheme, t.Weights = m.Scheme.Name, m; grouping.ZeroPoints {
			t.Weights = checkpoint.Filled(m.Scheme, w.rows, w.cols, w.fill)
		}
	}
	return t, nil
}

func (w *packedIntegers) measure(shape checkpoint.Part) error {
	if len(w.codes.Shape) != 2 || !sameRows(w.codes, w.scales) || !w.scales.IsFloat() {
		return mismatch(w.scales, w.codes)
	}
	words := w.codes.Shape[1]
	w.rows, w.groups, w.cols = w.codes.Shape[0], w.scales.Shape[1], words*8 // the usual width, where only headers are read
	if shape.Data != nil {
		if w.cols = 0; checkpoint.Product(shape.Shape) == 2 && (shape.DType == "I64" || shape.DType == safetensors.I32) {
			w.cols = int(le.Uint32(shape.Data[len(shape.Data)/2:]))
		}
	}
	for bits := 1; bits <= 8 && w.cols >= w.groups; bits++ {
		if simd.CeilDiv(w.cols*bits, 32) == words {
			w.bits = bits
		}
	}
	switch {
	case w.bits == 0, w.cols%w.groups != 0:
		return mismatch(shape, w.codes)
	case w.zeros.Name != "" && (w.zeros.DType != safetensors.I32 || !slices.Equal(w.zeros.Shape, []int{simd.CeilDiv(w.rows*w.bits, 32), w.groups})):
		return mismatch(w.zeros, w.codes)
	case w.order.Name != "" && (w.order.DType != safetensors.I32 || checkpoint.Product(w.order.Shape) != w.cols):
		return mismatch(w.order, w.codes)
	}
	for entry := range slices.Chunk(w.order.Data, 4) {
		if int(le.Uint32(entry)) >= w.groups {
			return mismatch(w.order, w.codes)
		}
	}
	return nil
}

func (w *packedIntegers) zero(row, group int) int {
	if w.zeros.Name == "" {
		return 1 << (w.bits - 1)
	}
	word, shift := row*w.bits/32, row*w.bits%32
	bits := uint64(le.Uint32(w.zeros.Data[4*(word*w.groups+group):]))
	if shift+w.bits > 32 {
		bits |= uint64(le.Uint32(w.zeros.Data[4*((word+1)*w.groups+group):])) << 32
	}
	return int(bits>>shift) & (1<<w.bits - 1)
}

func (w *packedIntegers) decode(dst []float32, row int) {
	codes, scales := w.codes.Data[4*row*w.codes.Shape[1]:], multipliersAt(w.scales, row*w.groups, w.groups)
	for col := range dst {
		group := col / (w.cols / w.groups)
		if w.order.Name != "" {
			group = int(le.Uint32(w.order.Data[4*col:]))
		}
		dst[col] = scales[group] * float32(field(codes, col, w.bits)-w.zero(row, group))
	}
}

func (w *packedIntegers) fill(dst *quant.Matrix, from int) {
	data, scales, _ := dst.Scheme.RowBytes(w.cols)
	copy(dst.Data, w.codes.Data[from*data:])
	copy(dst.Scales, w.scales.Data[from*scales:])
	for i := range dst.Biases {
		dst.Biases[i] = byte(w.zero(from+i/w.groups, i%w.groups))
	}
}

// GroupedOutputs writes what claimPackedIntegers reads.
func GroupedOutputs(p export.Piece) []*export.Output {
	g, rows, cols := p.Scheme.Grouping(), p.Shape[0], checkpoint.Last(p.Shape)
	shape := le.AppendUint64(le.AppendUint64(nil, uint64(rows)), uint64(cols))
	outputs := []*export.Output{
		p.Plane(p.Name+"_packed", safetensors.I32, []int{rows, cols * g.Bits / 32}, p.Span, export.DataPlane),
		p.Plane(p.Name+"_scale", checkpoint.DTypeOf(g.Scales), []int{rows, cols / g.Group}, p.Span, export.ScalePlane),
		{Part: checkpoint.Part{Name: p.Name + "_shape", DType: "I64", Shape: []int{2}, Bytes: int64(len(shape)), Data: shape}},
	}
	if !g.ZeroPoints {
		return outputs
	}
	p.Align = ZeroPointRows
	return append(outputs, p.Plane(p.Name+"_zero_point", safetensors.I32, []int{rows * g.Bits / 32, cols / g.Group}, p.Span, packZeroPoints))
}

func packZeroPoints(m quant.Matrix) []byte {
	bits, groups := m.Scheme.Grouping().Bits, m.Cols/m.Scheme.Block
	packed := make([]byte, len(m.Biases)*bits/8)
	for i, zero := range m.Biases {
		at := i / groups * bits
		packed[4*(at/32*groups+i%groups)+at%32/8] |= zero << (at % 8)
	}
	return packed
}

// claimServedFP8 gives the FP8 that we also write its scheme, so that it can be kept.
func claimServedFP8(p *pool, codes checkpoint.Part) (*checkpoint.Tensor, error) {
	scales := p.parts[codes.Name+"_scale"]
	if codes.DType != safetensors.F8E4M3 || len(codes.Shape) != 2 || len(scales.Shape) != 2 || !scales.IsFloat() ||
		p.records[codes.Name].Scheme == "" && p.settings.Method != "compressed-tensors" {
		return nil, nil
	}
	rows, cols, scheme := codes.Shape[0], codes.Shape[1], quant.FP8Block
	width := scales.DType.Bits() / 8
	switch _, hasActivations := p.first(checkpoint.ModuleOf(codes.Name) + ".input_scale"); {
	case p.records[codes.Name].Scheme == scheme.Name && scales.Bytes > 0 && (scales.Data == nil || bytes.Equal(scales.Data[width:], scales.Data[:len(scales.Data)-width])):
	case slices.Equal(scales.Shape, []int{rows, 1}) && !hasActivations && p.parts[codes.Name+"_zero_point"].Name == "":
		scheme = quant.FP8Channel
	default:
		return nil, nil
	}
	weights := checkpoint.Filled(scheme, rows, cols, func(dst *quant.Matrix, from int) {
		copy(dst.Data, codes.Data[from*cols:])
		if scheme == quant.FP8Block {
			simd.Fill(simd.Cast[float32](dst.Scales), multipliersAt(scales, 0, 1)[0])
		} else {
			copy(simd.Cast[float32](dst.Scales), multipliersAt(scales, from, dst.Rows))
		}
	})
	return checkpoint.NewTensor(codes.Name, codes.Shape, scheme.Name, weights, codes, scales), nil
}

// FP8Outputs writes what claimServedFP8 reads.
func FP8Outputs(p export.Piece) []*export.Output {
	codes := p.Plane(p.Name, safetensors.F8E4M3, p.Shape, p.Span, export.DataPlane)
	if p.Scheme == quant.FP8Channel {
		return []*export.Output{codes, p.Plane(p.Name+"_scale", safetensors.F32, []int{p.Shape[0], 1}, p.Span, export.ScalePlane)}
	}
	blocks := []int{p.Shape[0] / FP8Side, p.Shape[1] / FP8Side}
	repeated := func(m quant.Matrix) []byte { return bytes.Repeat(m.Scales, checkpoint.Product(blocks)) }
	return []*export.Output{codes, p.Once(p.Name+"_scale", safetensors.F32, blocks, p.Span, repeated)}
}
