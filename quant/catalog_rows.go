package quant

import (
	"encoding/binary"
	"fmt"
	"math"

	"gqtui/internal/simd"
)

// A rowFormat has one F32 scale for each row, of any length, and if it is asymmetric one I32 zero point.
type rowFormat struct {
	grid       *grid
	storedBits int
	asymmetric bool
	perTensor  bool // every row has the same scale, which a container stores once
	search     strategy
}

// Ternary holds -1, 0 and 1 as the codes 0, 1 and 2, four to a byte from the low
// bits up. Each row starts a byte.
var Ternary = rowScheme("ternary", rowFormat{grid: integers(2, -1, 1), storedBits: 2, search: searchTernary})

type intKey struct {
	bits                 int
	symmetric, perTensor bool
}

var intSchemes = func() map[intKey]*Scheme {
	all := map[intKey]*Scheme{}
	for _, bits := range []int{4, 8} {
		for symmetric, mode := range map[bool]string{true: "sym", false: "asym"} {
			half := 1 << (bits - 1)
			levels := integersAbout(8, -half, half-1, 128)
			if !symmetric {
				levels = integers(8, 0, 2*half-1)
			}
			for perTensor, span := range map[bool]string{true: "tensor", false: "channel"} {
				all[intKey{bits, symmetric, perTensor}] = rowScheme(fmt.Sprintf("int%d_%s_%s", bits, mode, span), rowFormat{
					grid: levels, storedBits: 8, asymmetric: !symmetric, perTensor: perTensor, search: searchIntegers(bits, symmetric),
				})
			}
		}
	}
	return all
}()

// Int returns entrenar's scheme of 4 or 8 bits, with one I8 for each weight at either
// width. An asymmetric code is stored less 128.
func Int(bits int, symmetric, perTensor bool) *Scheme {
	return intSchemes[intKey{bits, symmetric, perTensor}]
}

func rowScheme(name string, r rowFormat) *Scheme {
	f := blockFormat{group: simd.ChunkCols, grid: r.grid, number: float32s}
	if r.isSigned() {
		f.layout[codeField].invert = 0x80
	}
	if r.asymmetric {
		f.layout[biasField] = numbersIn(biasPlane, float32s)
	}
	return &Scheme{Name: name, Block: 1, rowwise: &r, carrier: &carrier{scheme: streamScheme(name, f), into: repeatRowScales}}
}

// isSigned tells the codes that are stored as I8.
func (r *rowFormat) isSigned() bool { return r.storedBits == 8 && r.grid != e4m3Grid }

func (r *rowFormat) rowBytes(cols int) (data, scales, biases int) {
	if r.asymmetric {
		biases = 4
	}
	return simd.CeilDiv(cols*r.storedBits, 8), 4, biases
}

// repeatRowScales gives every block of the carrier its row's scale and bias.
func repeatRowScales(dst, src Matrix) {
	for row := range src.Rows {
		to, from := dst.Slice(row, row+1), src.Slice(row, row+1)
		clear(to.Data[copy(to.Data, from.Data):])
		scale := math.Float32frombits(binary.LittleEndian.Uint32(from.Scales))
		simd.Fill(simd.Cast[float32](to.Scales), scale)
		if len(from.Biases) > 0 {
			simd.Fill(simd.Cast[float32](to.Biases), -scale*float32(int32(binary.LittleEndian.Uint32(from.Biases))))
		}
	}
}
