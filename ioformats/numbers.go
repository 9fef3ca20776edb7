package ioformats

import (
	"math"
	"strconv"

	"github.com/x448/float16"

	"gqtui/ioformats/safetensors"
)

// A numberFormat turns elements of one dtype into JSON numbers and back.
type numberFormat struct {
	// append returns nil for a value that JSON cannot spell.
	append func(text, element []byte) []byte
	parse  func(data []byte, text string) ([]byte, error)
}

var numberFormats = map[safetensors.DType]*numberFormat{
	"I8": signed(8), "I16": signed(16), "I32": signed(32), "I64": signed(64),
	"U8": unsigned(8), "U16": unsigned(16), "U32": unsigned(32), "U64": unsigned(64), "BOOL": unsigned(8),
	safetensors.F64: float(64, math.Float64frombits, math.Float64bits),
	safetensors.F32: float(32,
		func(bits uint64) float64 { return float64(math.Float32frombits(uint32(bits))) },
		func(value float64) uint64 { return uint64(math.Float32bits(float32(value))) }),
	safetensors.BF16: float(16,
		func(bits uint64) float64 { return float64(math.Float32frombits(uint32(bits) << 16)) },
		func(value float64) uint64 { return uint64(math.Float32bits(float32(value)) >> 16) }),
	safetensors.F16: float(16,
		func(bits uint64) float64 { return float64(float16.Frombits(uint16(bits)).Float32()) },
		func(value float64) uint64 { return uint64(float16.Fromfloat32(float32(value)).Bits()) }),
}

func loadBits(element []byte) (bits uint64) {
	for i, b := range element {
		bits |= uint64(b) << (8 * i)
	}
	return bits
}

func appendBits(data []byte, bits uint64, width int) []byte {
	return le.AppendUint64(data, bits)[:len(data)+width/8]
}

func signed(width int) *numberFormat {
	return &numberFormat{
		func(text, element []byte) []byte {
			value := int64(loadBits(element)<<(64-width)) >> (64 - width)
			if value < 0 { // strconv is several times as fast without the sign
				text, value = append(text, '-'), -value
			}
			return strconv.AppendUint(text, uint64(value), 10)
		},
		func(data []byte, text string) ([]byte, error) {
			value, err := strconv.ParseInt(text, 10, width)
			return appendBits(data, uint64(value), width), err
		},
	}
}

func unsigned(width int) *numberFormat {
	return &numberFormat{
		func(text, element []byte) []byte { return strconv.AppendUint(text, loadBits(element), 10) },
		func(data []byte, text string) ([]byte, error) {
			value, err := strconv.ParseUint(text, 10, width)
			return appendBits(data, value, width), err
		},
	}
}

// float spells 16-bit values as the float32 that they equal, so that any reader gets them exactly.
func float(width int, widen func(uint64) float64, narrow func(float64) uint64) *numberFormat {
	precision := max(width, 32)
	return &numberFormat{
		func(text, element []byte) []byte {
			value := widen(loadBits(element))
			if math.IsNaN(value) || math.IsInf(value, 0) {
				return nil
			}
			return strconv.AppendFloat(text, value, 'g', -1, precision)
		},
		func(data []byte, text string) ([]byte, error) {
			value, err := strconv.ParseFloat(text, precision)
			return appendBits(data, narrow(value), width), err
		},
	}
}
