package quant

import (
	"fmt"
	"sync"
)

// The small floats as MLX and compressed-tensors store them: a stream of codes, and a plane of scales.
var (
	MXFP4 = streamScheme("mxfp4", blockFormat{group: 32, grid: e2m1Grid, number: e8m0s, nearest: byCeilExponent, search: searchMXFP4})
	MXFP8 = streamScheme("mxfp8", blockFormat{group: 32, grid: e4m3Grid, number: e8m0s, nearest: byCeilExponent, search: searchMXFP8})
	NVFP4 = streamScheme("nvfp4", blockFormat{group: 16, grid: e2m1Grid, number: e4m3s, nearest: byFloatScale, search: searchNVFP4})
	// NVFP4Global is NVFP4 under a global scale, which encoding puts in Matrix.Global.
	NVFP4Global = globalNVFP4()
	// NVFP4Shared is NVFP4Global at another address. It asks for a tensor that is
	// already stored so to be encoded anew, under the scale that it shares with others.
	NVFP4Shared = globalNVFP4()
)

func globalNVFP4() *Scheme {
	s := streamScheme("nvfp4", blockFormat{group: 16, grid: e2m1Grid, number: e4m3s, search: searchNVFP4})
	s.hasGlobal = true
	return s
}

// streamScheme gives a format its codes and scales, and leaves its biases as they are.
func streamScheme(name string, f blockFormat) *Scheme {
	f.layout[codeField].parts = []part{packed(0, f.grid.bits)}
	f.layout[scaleField] = numbersIn(scalePlane, f.number)
	bytes := [planeCount]int{f.group * f.grid.bits / 8, f.number.bits / 8}
	if f.affine() {
		bytes[biasPlane] = bytes[scalePlane]
	}
	return blockScheme(name, f.group, bytes, f)
}

func numbersIn(plane int, number *numberFormat) field {
	return field{plane: plane, parts: []part{packed(0, number.bits)}}
}

type affineKey struct {
	bits, group, record int
	number              *numberFormat
}

var affineSchemes sync.Map

// Affine returns MLX's scheme of 2 to 6 or 8 bits, in groups of 32, 64 or 128, whose
// scales and biases are stored in a float scheme.
func Affine(bits, group int, scales *Scheme) *Scheme {
	return affineKey{bits, group, group, scales.number}.scheme()
}

func (k affineKey) scheme() *Scheme {
	scheme, made := affineSchemes.Load(k)
	if !made {
		scheme, _ = affineSchemes.LoadOrStore(k, streamScheme(fmt.Sprintf("affine%d_g%d", k.bits, k.group), blockFormat{
			record: k.record, group: k.group, grid: unsigned(k.bits), number: k.number,
			layout:  layout{biasField: numbersIn(biasPlane, k.number)},
			nearest: byEdge, search: searchAffine(k.bits, k.number),
		}))
	}
	return scheme.(*Scheme)
}
