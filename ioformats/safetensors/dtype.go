package safetensors

import (
	"fmt"
	"math"
)

// A DType is the type of a tensor's elements, spelled as in the header.
type DType string

// The dtypes that hold weights, codes or scales.
const (
	F64    DType = "F64"
	F32    DType = "F32"
	F16    DType = "F16"
	BF16   DType = "BF16"
	F8E4M3 DType = "F8_E4M3"
	F8E8M0 DType = "F8_E8M0"
	I32    DType = "I32"
	U32    DType = "U32"
	I8     DType = "I8"
	U8     DType = "U8"
)

var dtypeBits = map[DType]int{
	"F4": 4, "F6_E2M3": 6, "F6_E3M2": 6,
	"BOOL": 8, U8: 8, I8: 8, F8E4M3: 8, "F8_E5M2": 8, F8E8M0: 8, "F8_E4M3FNUZ": 8, "F8_E5M2FNUZ": 8,
	"I16": 16, "U16": 16, F16: 16, BF16: 16,
	I32: 32, U32: 32, F32: 32,
	"I64": 64, "U64": 64, F64: 64, "C64": 64,
}

// Bits returns the width of an element, or 0 for an unknown dtype.
func (d DType) Bits() int { return dtypeBits[d] }

// Bytes returns the size of a tensor of this dtype.
func (d DType) Bytes(shape []int) (int64, error) {
	bits := int64(d.Bits())
	if bits == 0 {
		return 0, fmt.Errorf("unknown dtype %.40q", string(d))
	}
	if len(shape) > maxRank {
		return 0, fmt.Errorf("its shape is over the limit of %d dimensions", maxRank)
	}
	// An empty tensor's other dimensions must not overflow either.
	empty := false
	for _, dim := range shape {
		if dim < 0 || dim > 0 && bits > math.MaxInt64/int64(dim) {
			return 0, fmt.Errorf("impossible shape %v", shape)
		}
		bits *= int64(max(dim, 1))
		empty = empty || dim == 0
	}
	if empty {
		return 0, nil
	}
	if bits%8 != 0 {
		return 0, fmt.Errorf("shape %v of %s does not fill whole bytes", shape, d)
	}
	return bits / 8, nil
}
