package ioformats

import (
	"math"

	"github.com/x448/float16"

	"gqtui/quant"
)

// decodeFloats widens a matrix of floats.
func decodeFloats(dst []float32, m quant.Matrix) {
	for i := range dst {
		switch m.Scheme {
		case quant.F32:
			dst[i] = math.Float32frombits(le.Uint32(m.Data[4*i:]))
		case quant.F16:
			dst[i] = float16.Frombits(le.Uint16(m.Data[2*i:])).Float32()
		default:
			dst[i] = math.Float32frombits(uint32(le.Uint16(m.Data[2*i:])) << 16)
		}
	}
}
