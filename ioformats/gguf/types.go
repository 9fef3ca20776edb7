// Package gguf reads and lays out the headers of GGUF files.
package gguf

import (
	"fmt"
	"math"
)

// A Type is ggml's id for the way a tensor is stored.
type Type uint32

type typeInfo struct {
	name         string
	block, bytes int
}

var types = map[Type]typeInfo{
	0: {"f32", 1, 4}, 1: {"f16", 1, 2}, 30: {"bf16", 1, 2}, 28: {"f64", 1, 8},
	24: {"i8", 1, 1}, 25: {"i16", 1, 2}, 26: {"i32", 1, 4}, 27: {"i64", 1, 8},
	2: {"q4_0", 32, 18}, 3: {"q4_1", 32, 20}, 6: {"q5_0", 32, 22}, 7: {"q5_1", 32, 24}, 8: {"q8_0", 32, 34},
	10: {"q2_k", 256, 84}, 11: {"q3_k", 256, 110}, 12: {"q4_k", 256, 144}, 13: {"q5_k", 256, 176}, 14: {"q6_k", 256, 210},
	16: {"iq2_xxs", 256, 66}, 17: {"iq2_xs", 256, 74}, 22: {"iq2_s", 256, 82},
	18: {"iq3_xxs", 256, 98}, 21: {"iq3_s", 256, 110}, 19: {"iq1_s", 256, 50}, 29: {"iq1_m", 256, 56},
	20: {"iq4_nl", 32, 18}, 23: {"iq4_xs", 256, 136}, 34: {"tq1_0", 256, 54}, 35: {"tq2_0", 256, 66},
	39: {"mxfp4", 32, 17}, 40: {"nvfp4", 64, 36}, 41: {"q1_0", 128, 18}, 42: {"q2_0", 64, 18},
}

var typesByName = func() map[string]Type {
	byName := make(map[string]Type, len(types))
	for id, info := range types {
		byName[info.name] = id
	}
	return byName
}()

// TypeNamed finds a type by ggml's name for it, in lower case.
func TypeNamed(name string) (Type, bool) {
	id, ok := typesByName[name]
	return id, ok
}

// String returns ggml's name for the type, in lower case.
func (t Type) String() string { return types[t].name }

// Bytes returns the size of a tensor of this type. The row length comes last in shape.
func (t Type) Bytes(shape []int) (int64, error) {
	info, ok := types[t]
	if !ok {
		return 0, fmt.Errorf("ggml type %d is retired or unknown; get a current copy of the model", uint32(t))
	}
	count, bound, cols := int64(1), int64(1), 1
	for _, dim := range shape {
		if dim < 0 || dim > 0 && bound > math.MaxInt64/64/int64(dim) {
			return 0, fmt.Errorf("impossible shape %v", shape)
		}
		count, bound, cols = count*int64(dim), bound*int64(max(dim, 1)), dim
	}
	if cols%info.block != 0 {
		return 0, fmt.Errorf("rows of %d do not hold whole %s blocks of %d", cols, info.name, info.block)
	}
	return count / int64(info.block) * int64(info.bytes), nil
}

// The format's limits on a tensor.
const (
	MaxNameBytes = 63
	MaxRank      = 4
)

// A Tensor is one entry of a header.
type Tensor struct {
	Name   string
	Type   Type
	Shape  []int // outermost first, the reverse of the file's order
	Offset int64 // from the start of the file
	Bytes  int64
}

// A Header lists what a file holds.
type Header struct {
	Metadata Metadata
	Tensors  []Tensor
}

const (
	// Magic begins every GGUF file.
	Magic   = "GGUF"
	version = 3

	// AlignmentKey overrides the default alignment of tensors.
	AlignmentKey     = "general.alignment"
	defaultAlignment = 32
)

func padded(size, alignment int64) int64 { return (size + alignment - 1) / alignment * alignment }
