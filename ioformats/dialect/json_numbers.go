package dialect

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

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
			return strconv.AppendInt(text, int64(loadBits(element)<<(64-width))>>(64-width), 10)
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

// spell appends each element of data after a comma. It returns nil for a value that JSON cannot spell.
func spell(text, data []byte, dtype safetensors.DType) []byte {
	if dtype == safetensors.I8 {
		return spellCodes(text, data)
	}
	for element := range slices.Chunk(data, dtype.Bits()/8) {
		if text = numberFormats[dtype].append(append(text, ','), element); text == nil {
			break
		}
	}
	return text
}

// codeWords hold a comma and each I8's digits, with their length in the top byte.
var codeWords = func() (words [256]uint64) {
	for code := range words {
		text := strconv.AppendInt([]byte{','}, int64(int8(code)), 10)
		words[code] = loadBits(text) | uint64(len(text))<<56
	}
	return words
}()

// spellCodes does nearly all of a file's work, so it takes one store a code and no branch.
func spellCodes(text, codes []byte) []byte {
	end := len(text)
	text = slices.Grow(text, len(",-128")*len(codes)+8)
	text = text[:cap(text)]
	for _, code := range codes {
		le.PutUint64(text[end:], codeWords[code])
		end += int(codeWords[code] >> 56)
	}
	return text[:end]
}

// parseList appends the numbers of a JSON list.
func parseList(data []byte, list string, dtype safetensors.DType) (_ []byte, err error) {
	text := strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(list, "["), "]"))
	if dtype == safetensors.I8 {
		data, text = parseCodes(data, text)
	}
	if text == "" {
		return data, nil
	}
	parse := numberFormats[dtype].parse
	for number := range strings.SplitSeq(text, ",") {
		if data, err = parse(data, strings.TrimSpace(number)); err != nil {
			return nil, fmt.Errorf("%.40q is not a value of type %s", number, dtype)
		}
	}
	return data, nil
}

// parseCodes reads I8s for as long as they are spelled as we spell them, and returns the rest of the text.
func parseCodes(codes []byte, text string) ([]byte, string) {
	const lanes = 0x0101010101010101
	for len(text) > 8 {
		word := le.Uint64([]byte(text[:8]))
		commas := word ^ lanes*','
		length := bits.TrailingZeros64((commas-lanes)&^commas&(lanes<<7)) / 8
		spelling := word & (1<<(8*length) - 1)
		code := codesBySpelling[spelling%spellingModulus]
		if codeWords[code] != spelling<<8|','|uint64(length+1)<<56 {
			break
		}
		codes, text = append(codes, code), text[length+1:]
	}
	return codes, text
}

// spellingModulus is the smallest that tells all the spellings of an I8 apart.
const spellingModulus = 1758

var codesBySpelling = func() (codes [spellingModulus]byte) {
	for code, word := range codeWords {
		codes[word<<8>>16%spellingModulus] = byte(code)
	}
	return codes
}()
