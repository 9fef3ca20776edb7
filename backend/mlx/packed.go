//go:build cgo && unix

package mlx

// #include "binding.h"
import "C"

// MLX's quantization modes.
const (
	affineMode = "affine\x00"
	mxfp4Mode  = "mxfp4\x00"
	mxfp8Mode  = "mxfp8\x00"
	nvfp4Mode  = "nvfp4\x00"
)

// A format is a layout that MLX multiplies by without decoding it first.
type format struct {
	mode        string
	bits, group int
}

// packed weights are rows in such a format.
type packed struct {
	format
	codes, scales, biases array
}

func some(value int) C.maybe_int { return C.maybe_int{value: C.int(value), given: true} }

func (p packed) dequantize() array {
	return made(C.op_dequantize(p.codes.handle, p.scales.handle, p.biases.handle,
		some(p.group), some(p.bits), text(p.mode), C.handle{}, some(int(float32Type))))
}

func (p packed) matmul(x array) array {
	return made(C.op_quantized_matmul(x.handle, p.codes.handle, p.scales.handle, p.biases.handle,
		true, some(p.group), some(p.bits), text(p.mode)))
}

func (p packed) gatherMatmul(x, indices array) array {
	if revised.gatherQMM {
		return made(C.op_revised_gather_qmm(x.handle, p.codes.handle, p.scales.handle, p.biases.handle, C.handle{}, indices.handle,
			true, some(p.group), some(p.bits), text(p.mode), C.handle{}, 0))
	}
	return made(C.op_gather_qmm(x.handle, p.codes.handle, p.scales.handle, p.biases.handle, C.handle{}, indices.handle,
		true, some(p.group), some(p.bits), text(p.mode), false))
}
