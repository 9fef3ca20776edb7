package dialect

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/simd"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/safetensors"
)

// claimRowScaled reads LLM.int8(): X.weight, with each row's largest magnitude in X.SCB.
func claimRowScaled(p *pool, codes checkpoint.Part) (*checkpoint.Tensor, error) {
	module := checkpoint.ModuleOf(codes.Name)
	largest, ok := p.parts[module+".SCB"]
	if !ok || codes.DType != safetensors.I8 {
		return nil, nil
	}
	if len(codes.Shape) != 2 || !largest.IsFloat() || !slices.Equal(largest.Shape, codes.Shape[:1]) {
		return nil, mismatch(largest, codes)
	}
	cols := codes.Shape[1]
	t := checkpoint.NewTensor(codes.Name, codes.Shape, "bnb_int8", checkpoint.Computed(codes.Shape[0], cols, func(dst []float32, row int) {
		decodeInt8(dst, codes.Data[row*cols:][:cols])
		simd.Scale(dst, dst, largest.FloatAt(row)/127)
	}), codes, largest)
	t.InRowOrder = true
	if order, ok := p.parts[module+".weight_format"]; ok {
		if t.Attach(order); slices.ContainsFunc(order.Data, func(b byte) bool { return b != 0 }) {
			return nil, errors.New("its codes are tiled for one kind of GPU, which is not implemented; load it with bitsandbytes and save it again")
		}
	}
	return t, nil
}

// A codebooked tensor is bitsandbytes' NF4 or FP4: two indices into a table a byte, the high one
// first, and a scale for each block of the flattened weights.
type codebooked struct {
	codes, scales, table checkpoint.Part
	// Where the scales are nested, they are indices too, with blocks and a table of their own.
	outerScales, outerTable checkpoint.Part

	Shape      []int   `json:"shape"`
	Block      int     `json:"blocksize"`
	OuterBlock int     `json:"nested_blocksize"`
	Offset     float32 `json:"nested_offset"`
}

// claimCodebooked starts from the part that describes the tensor, since the codes may be stored as any dtype.
func claimCodebooked(p *pool, state checkpoint.Part) (*checkpoint.Tensor, error) {
	name, kind, ok := strings.Cut(state.Name, ".quant_state.bitsandbytes__")
	if !ok {
		return nil, nil
	}
	b := &codebooked{
		codes: p.parts[name], scales: p.parts[name+".absmax"], table: p.parts[name+".quant_map"],
		outerScales: p.parts[name+".nested_absmax"], outerTable: p.parts[name+".nested_quant_map"],
	}
	if kind != "nf4" && kind != "fp4" {
		return nil, fmt.Errorf("bitsandbytes' %.40q is not implemented", kind)
	}
	if state.Data == nil {
		b.guessShape(p, name)
	} else if err := errors.Join(json.Unmarshal(state.Data, b), b.check()); err != nil {
		return nil, fmt.Errorf("%w; download the model again", err)
	}
	t := checkpoint.NewTensor(name, b.Shape, "bnb_"+kind, checkpoint.Computed(b.Shape[0], b.Shape[1], b.decoder()), b.codes, b.scales, b.table, state)
	if t.InRowOrder = true; b.isNested() {
		t.Attach(b.outerScales, b.outerTable)
	}
	return t, nil
}

func (b *codebooked) isNested() bool { return b.outerScales.Name != "" }

// guessShape serves where only the headers were fetched, as the shape is among the data.
func (b *codebooked) guessShape(p *pool, name string) {
	b.Shape = []int{1, max(int(2*b.codes.Bytes), 1)}
	if p.config == nil {
		return
	}
	if entry, _ := p.config.Lookup(name); len(entry.Shape) >= 2 {
		b.Shape = entry.Shape[len(entry.Shape)-2:]
	}
}

func (b *codebooked) check() error {
	if bytes, err := safetensors.U8.Bytes(b.Shape); err != nil || len(b.Shape) != 2 || bytes == 0 || (bytes+1)/2 != b.codes.Bytes || b.Block < 1 {
		return fmt.Errorf("its %d bytes of codes do not make a matrix of %v in blocks of %d", b.codes.Bytes, b.Shape, b.Block)
	}
	holds := func(p checkpoint.Part, floats int) bool { return p.IsFloat() && checkpoint.Product(p.Shape) == floats }
	blocks := (checkpoint.Product(b.Shape)-1)/b.Block + 1
	whole := holds(b.scales, blocks)
	if b.isNested() {
		whole = b.scales.DType == safetensors.U8 && b.scales.Bytes == int64(blocks) &&
			b.OuterBlock > 0 && holds(b.outerScales, (blocks-1)/b.OuterBlock+1) && holds(b.outerTable, 256)
	}
	if !whole || !holds(b.table, 16) {
		return errors.New("its absmax or its quant_map is missing, or does not go with its codes")
	}
	return nil
}

func (b *codebooked) decoder() func(dst []float32, row int) {
	if b.codes.Data == nil {
		return nil
	}
	table, scale := [16]float32(b.table.Floats()), func(block int) float32 { return b.scales.FloatAt(block) }
	if b.isNested() {
		outer := b.outerTable.Floats()
		scale = func(block int) float32 {
			return float32(outer[b.scales.Data[block]]*b.outerScales.FloatAt(block/b.OuterBlock)) + b.Offset
		}
	}
	return func(dst []float32, row int) {
		for at := row * len(dst); len(dst) > 0; {
			run, factor := dst[:min(len(dst), b.Block-at%b.Block)], scale(at/b.Block)
			dst = dst[len(run):]
			if at%2 == 1 {
				run[0], run, at = table[b.codes.Data[at/2]&15]*factor, run[1:], at+1
			}
			for i, pair := range b.codes.Data[at/2:][:len(run)/2] {
				run[2*i], run[2*i+1] = table[pair>>4]*factor, table[pair&15]*factor
			}
			if at += len(run); len(run)%2 == 1 {
				run[len(run)-1] = table[b.codes.Data[at/2]>>4] * factor
			}
		}
	}
}
