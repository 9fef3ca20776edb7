package ioformats

import (
	"errors"
	"math"
	"slices"

	"github.com/x448/float16"

	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// byteFormats decode the dtypes that hold one weight a byte.
var byteFormats = map[safetensors.DType]struct {
	name   string
	decode func(dst []float32, codes []byte)
}{
	safetensors.F8E4M3: {"fp8", quant.DecodeE4M3},
	"F8_E5M2":          {"fp8_e5m2", decodeE5M2},
	safetensors.I8:     {"int8", decodeInt8},
}

func decodeE5M2(dst []float32, codes []byte) {
	for i, code := range codes {
		dst[i] = float16.Frombits(uint16(code) << 8).Float32()
	}
}

func decodeInt8(dst []float32, codes []byte) {
	for i, code := range codes {
		dst[i] = float32(int8(code))
	}
}

// claimTiled reads one byte a weight, with a multiplier for each tile: a square block, a row, or the whole tensor.
func claimTiled(p *pool, codes part) (*Tensor, error) {
	module := moduleOf(codes.name)
	scales, found := p.first(codes.name+"_scale_inv", codes.name+"_scale", module+".scale_weight", module+".scale")
	format, ok := byteFormats[codes.dtype]
	if !found || !ok {
		return nil, nil
	}
	if _, ok := p.first(codes.name+"_zero_point", codes.name+"_g_idx"); ok {
		return nil, errors.New("8-bit weights with zero points or reordered groups are not implemented")
	}
	grid, ok := p.tileGrid(codes, scales)
	if !ok || !scales.isFloat() && scales.dtype != safetensors.F8E8M0 && scales.dtype != safetensors.U8 {
		return nil, mismatch(scales, codes)
	}
	cols := last(codes.shape)
	weights := computed(product(codes.shape)/cols, cols, func(dst []float32, row int) {
		format.decode(dst, codes.data[row*cols:(row+1)*cols])
		for tile, scale := range multipliersAt(scales, grid.firstScale(row), grid.across) {
			values := dst[tile*grid.cols : min((tile+1)*grid.cols, cols)]
			for i := range values {
				values[i] *= scale
			}
		}
	})
	t := newTensor(codes.name, codes.shape, format.name, weights, codes, scales)
	if activation, ok := p.first(module+".input_scale", module+".scale_input"); ok {
		t.attach(activation) // it means nothing once the weights are decoded
	}
	return t, nil
}

// multipliersAt decodes a run of scales that are floats or bare exponents.
func multipliersAt(scales part, first, count int) []float32 {
	width := scales.dtype.Bits() / 8
	run := part{dtype: scales.dtype, shape: []int{count}, data: scales.data[first*width : (first+count)*width]}
	if run.isFloat() {
		return run.floats()
	}
	values := make([]float32, count)
	for i, exponent := range run.data {
		values[i] = float32(math.Ldexp(1, int(exponent)-127))
	}
	return values
}

// A tileGrid divides each matrix of a stack into tiles, of which the last may be partial.
type tileGrid struct {
	rows, cols   int // of a tile
	down, across int // tiles in a matrix
	matrixRows   int
}

func (g tileGrid) firstScale(row int) int {
	return (row/g.matrixRows*g.down + row%g.matrixRows/g.rows) * g.across
}

func (p *pool) tileGrid(codes, scales part) (grid tileGrid, ok bool) {
	rank, cols := len(codes.shape), last(codes.shape)
	rows, count := product(codes.shape)/cols, product(scales.shape)
	switch {
	case count == 1, count == codes.shape[0] && scales.shape[0] == count && rank > 1:
		return tileGrid{rows / count, cols, count, 1, rows}, true
	case rank < 2 || count == 0 || len(scales.shape) != rank || !slices.Equal(codes.shape[:rank-2], scales.shape[:rank-2]):
		return grid, false
	}
	grid = tileGrid{down: scales.shape[rank-2], across: scales.shape[rank-1], matrixRows: codes.shape[rank-2]}
	stated := p.settings.Tile
	if len(stated) != 2 {
		stated = []int{0, 0}
	}
	grid.rows, grid.cols = tileSide(grid.matrixRows, grid.down, stated[0]), tileSide(cols, grid.across, stated[1])
	return grid, grid.rows > 0 && grid.cols > 0
}

// tileSide returns the side that cuts a length into so many tiles: the stated
// one, or else the customary or the even one. It is 0 if there is none.
func tileSide(length, tiles, stated int) int {
	const customary = 128
	sides := []int{stated}
	if stated == 0 {
		sides = []int{customary}
		if length%tiles == 0 {
			sides = append(sides, length/tiles)
		}
	}
	for _, side := range sides {
		if side > 0 && (length-1)/side+1 == tiles {
			return side
		}
	}
	return 0
}
