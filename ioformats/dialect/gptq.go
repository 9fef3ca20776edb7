package dialect

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// A grouped tensor is GPTQ's or AWQ's: w = scale·(code − zero), stored input first.
type grouped struct {
	codes, zeros, scales checkpoint.Part
	rows, cols, groups   int
	bits                 int
	awq                  bool
	zerosLessOne         bool  // as in GPTQ's first format
	groupOf              []int // by column; nil where groups are consecutive
}

func claimGPTQ(p *pool, codes checkpoint.Part) (*checkpoint.Tensor, error) {
	return p.claimGrouped(codes, false)
}
func claimAWQ(p *pool, codes checkpoint.Part) (*checkpoint.Tensor, error) {
	return p.claimGrouped(codes, true)
}

func (p *pool) claimGrouped(codes checkpoint.Part, awq bool) (*checkpoint.Tensor, error) {
	module, ok := strings.CutSuffix(codes.Name, ".qweight")
	g := &grouped{codes: codes, zeros: p.parts[module+".qzeros"], scales: p.parts[module+".scales"], awq: awq}
	if !ok || len(codes.Shape) != 2 || len(g.zeros.Shape) != 2 || len(g.scales.Shape) != 2 || awq == (codes.Shape[1] == g.scales.Shape[1]) {
		return nil, nil
	}
	if err := g.measure(p.settings); err != nil {
		return nil, err
	}
	name := "gptq"
	if awq {
		name = "awq"
	}
	t := checkpoint.NewTensor(module+checkpoint.WeightSuffix, []int{g.rows, g.cols}, fmt.Sprint(name, g.bits), nil, codes, g.zeros, g.scales)
	if order, ok := p.parts[module+".g_idx"]; ok {
		t.Attach(order)
		if err := g.readOrder(order); err != nil {
			return nil, err
		}
	} else if g.cols%g.groups != 0 {
		return nil, mismatch(g.scales, codes)
	}
	t.Weights = g.source()
	return t, nil
}

func (g *grouped) measure(settings quantizationSettings) error {
	g.groups, g.rows = g.scales.Shape[0], g.scales.Shape[1]
	if g.codes.DType != safetensors.I32 || !g.scales.IsFloat() || g.scales.Bytes == 0 {
		return mismatch(g.scales, g.codes)
	}
	if g.bits = g.zeros.Shape[1] * 32 / g.rows; g.zeros.DType != safetensors.I32 || g.zeros.Shape[0] != g.groups ||
		g.bits*g.rows != g.zeros.Shape[1]*32 || !slices.Contains([]int{2, 3, 4, 8}, g.bits) {
		return mismatch(g.zeros, g.codes)
	}
	if g.awq {
		g.cols = g.codes.Shape[0]
		if version, _ := settings.Version.(string); version != "" && !strings.EqualFold(version, "gemm") {
			return fmt.Errorf("AWQ's %q layout is not implemented, only gemm", version)
		}
		if g.bits != 4 || g.codes.Shape[1] != g.zeros.Shape[1] {
			return mismatch(g.zeros, g.codes)
		}
		return nil
	}
	if g.cols = g.codes.Shape[0] * 32 / g.bits; g.cols*g.bits%32 != 0 {
		return mismatch(g.zeros, g.codes)
	}
	switch settings.Format {
	case "", "gptq":
		g.zerosLessOne = true
	case "gptq_v2":
	default:
		return fmt.Errorf("GPTQ's checkpoint_format %q is not implemented", settings.Format)
	}
	return nil
}

func (g *grouped) readOrder(order checkpoint.Part) error {
	if order.DType != safetensors.I32 || checkpoint.Product(order.Shape) != g.cols {
		return mismatch(order, g.codes)
	}
	groupOf, consecutive := make([]int, len(order.Data)/4), g.cols%g.groups == 0
	for col := range groupOf {
		if groupOf[col] = int(le.Uint32(order.Data[4*col:])); groupOf[col] >= g.groups {
			return fmt.Errorf("%q names group %d of %d", order.Name, groupOf[col], g.groups)
		}
		consecutive = consecutive && groupOf[col] == col/(g.cols/g.groups)
	}
	if !consecutive {
		g.groupOf = groupOf
	}
	return nil
}

// source keeps the codes packed where it can: with F32 scales, an affine scheme holds these values exactly.
func (g *grouped) source() quant.Source {
	if g.groupOf == nil {
		for _, size := range slices.Backward(AffineGroups) {
			if g.cols/g.groups%size == 0 {
				return checkpoint.Filled(quant.Affine(g.bits, size, quant.F32), g.rows, g.cols, g.fillAffine)
			}
		}
	}
	return checkpoint.Computed(g.rows, g.cols, func(dst []float32, row int) {
		words := make([]byte, g.cols*g.bits/8)
		g.copyCodes(words, row)
		scales, biases := g.parameters(row)
		for col := range dst {
			group := col * g.groups / g.cols
			if g.groupOf != nil {
				group = g.groupOf[col]
			}
			dst[col] = scales[group]*float32(field(words, col, g.bits)) + biases[group]
		}
	})
}

func (g *grouped) fillAffine(dst *quant.Matrix, from int) {
	blocks := g.cols / dst.Scheme.Block
	for i := range dst.Rows {
		row := dst.Slice(i, i+1)
		g.copyCodes(row.Data, from+i)
		scales, biases := g.parameters(from + i)
		for block := range blocks {
			checkpoint.AppendFloats(row.Scales[:4*block], scales[block*g.groups/blocks])
			checkpoint.AppendFloats(row.Biases[:4*block], biases[block*g.groups/blocks])
		}
	}
}

// copyCodes writes an output's codes as one stream of bits, low bits first.
func (g *grouped) copyCodes(dst []byte, row int) {
	if !g.awq {
		checkpoint.Gather(dst, g.codes.Data[4*row:], 4, 4*g.rows)
		return
	}
	clear(dst)
	for col := range min(g.cols, 2*len(dst)) {
		dst[col/2] |= byte(field(g.codes.Data, col*g.rows+g.position(row), 4)) << (col % 2 * 4)
	}
}

// position returns an output's place among the packed fields of one input or one group.
func (g *grouped) position(row int) int {
	if !g.awq {
		return row
	}
	return row&^7 | row&1<<2 | row&7>>1 // a word holds outputs 0, 2, 4, 6, 1, 3, 5, 7
}

func (g *grouped) parameters(row int) (scales, biases []float32) {
	width := g.scales.DType.Bits() / 8
	column := checkpoint.Part{DType: g.scales.DType, Shape: []int{g.groups}, Data: make([]byte, g.groups*width)}
	checkpoint.Gather(column.Data, g.scales.Data[row*width:], width, g.rows*width)
	scales, biases = column.Floats(), make([]float32, g.groups)
	for group, scale := range scales {
		biases[group] = -scale * float32(g.zero(group*g.rows+g.position(row)))
	}
	return scales, biases
}

// zero returns a zero point. GPTQ's tools take the ones from whole words, so a zero point of 0 borrows from the next.
func (g *grouped) zero(index int) int {
	mask := 1<<g.bits - 1
	switch {
	case !g.zerosLessOne:
		return field(g.zeros.Data, index, g.bits)
	case g.bits == 3: // these straddle words
		return (field(g.zeros.Data, index, g.bits) + 1) & mask
	}
	word := le.Uint32(g.zeros.Data[index*g.bits/32*4:]) + math.MaxUint32/uint32(mask)
	return int(word>>(index*g.bits%32)) & mask
}

// field returns one of the unsigned fields of up to 8 bits in a stream, low bits first.
func field(stream []byte, index, bits int) int {
	at, shift := index*bits/8, index*bits%8
	value := int(stream[at])
	if shift+bits > 8 {
		value |= int(stream[at+1]) << 8
	}
	return value >> shift & (1<<bits - 1)
}
