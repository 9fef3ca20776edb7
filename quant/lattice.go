package quant

import (
	"embed"
	"encoding/binary"
	"math/bits"
	"strings"
	"sync"
)

// ggml's IQ1 to IQ3 types store an index into a table of points for every four or
// eight weights. Each coordinate is one of few levels, so a block expands exactly
// into 4-bit codes, with an odd count of units for every 16 weights.
var (
	IQ3_S   = latticeScheme("iq3_s", 110, "iq3_s", table(1, mirrored(1, 3, 5, 7, 9, 11, 13, 15)...), expandIQ3S)
	IQ3_XXS = latticeScheme("iq3_xxs", 98, "iq3_xxs", table(0.25, mirrored(4, 12, 20, 28, 36, 44, 52, 62)...), expandIQ3XXS)
	IQ2_S   = latticeScheme("iq2_s", 82, "iq2_s", iq2Levels, expandIQ2S)
	IQ2_XS  = latticeScheme("iq2_xs", 74, "iq2_xs", iq2Levels, expandIQ2XS)
	IQ2_XXS = latticeScheme("iq2_xxs", 66, "iq2_xxs", iq2Levels, expandIQ2XXS)
	IQ1_M   = latticeScheme("iq1_m", 56, "iq1", iq1Levels, expandIQ1M)
	IQ1_S   = latticeScheme("iq1_s", 50, "iq1", iq1Levels, expandIQ1S)
)

// A code's top bit is its sign, or in IQ1 the sign of the eighth that shifts -1, 0 and 1.
var (
	iq2Levels = table(0.125, mirrored(8, 25, 43, 0, 0, 0, 0, 0)...)
	iq1Levels = table(0.125, -7, 1, 9, 0, 0, 0, 0, 0, -9, -1, 7)
)

func mirrored(magnitudes ...int8) []int8 {
	for _, magnitude := range magnitudes {
		magnitudes = append(magnitudes, -magnitude)
	}
	return magnitudes
}

// The tables are ggml's (MIT licence). Each word is a point, and each digit a coordinate's code.
//
//go:embed lattices/*.txt
var latticeFiles embed.FS

// readLattice returns each point as codes in successive nibbles.
func readLattice(name string) []uint32 {
	text, err := latticeFiles.ReadFile("lattices/" + name + ".txt")
	if err != nil {
		panic(err)
	}
	var points []uint32
	for word := range strings.FieldsSeq(string(text)) {
		var point uint32
		for i, digit := range word {
			point |= uint32(digit-'0') << (4 * i)
		}
		points = append(points, point)
	}
	return points
}

// An octet is what a block says of eight weights.
type octet struct{ point, signs, scale uint32 }

// The carrier's block: a unit, 16 steps, and the codes.
const expandedSteps, expandedCodes, expandedBytes = 2, 18, 146

func latticeScheme(name string, bytes int, lattice string, levels *grid, expand func(block []byte, points []uint32, i int) octet) *Scheme {
	points := sync.OnceValue(func() []uint32 { return readLattice(lattice) })
	plain := ggmlScheme(name, 256, expandedBytes, blockFormat{
		group: 16, grid: levels, steps: &unsigned(8).rounding,
		layout: layout{codeField: inData(packed(expandedCodes, 4)), scaleField: inData(packed(expandedSteps, 8)), scaleUnitField: halfAt(0)},
	})
	return carriedScheme(name, bytes, carrier{scheme: plain, into: blockwise(func(dst, block []byte) {
		if copy(dst, block[:2]); name == "iq1_m" {
			binary.LittleEndian.PutUint16(dst, unitOfIQ1M(block))
		}
		points := points()
		for i := range 32 {
			o := expand(block, points, i)
			dst[expandedSteps+i/2] = byte(2*o.scale + 1)
			binary.LittleEndian.PutUint32(dst[expandedCodes+4*i:], o.point|spreadToNibbles(o.signs)<<3)
		}
	})})
}

// spreadToNibbles moves bit i of a byte to bit 4i.
func spreadToNibbles(b uint32) uint32 {
	b = (b | b<<12) & 0x000f000f
	b = (b | b<<6) & 0x03030303
	return (b | b<<3) & 0x11111111
}

// bitsAt reads a field of up to 16 bits that lies within two bytes.
func bitsAt(block []byte, offset, position, width int) uint32 {
	at := offset + position/8
	window := uint32(block[at]) | uint32(block[min(at+1, len(block)-1)])<<8
	return window >> (position % 8) & (1<<width - 1)
}

// evenSigns completes seven signs by an eighth that makes their count even.
func evenSigns(seven uint32) uint32 { return seven | uint32(bits.OnesCount32(seven)&1)<<7 }

// signsAndScale reads the word that ends 32 weights of the XXS types.
func signsAndScale(word []byte, point uint32, i int) octet {
	return octet{point, evenSigns(bitsAt(word, 0, i%4*7, 7)), bitsAt(word, 0, 28, 4)}
}

func expandIQ2XXS(block []byte, points []uint32, i int) octet {
	group := block[2+i/4*8:]
	return signsAndScale(group[4:], points[group[i%4]], i)
}

func expandIQ2XS(block []byte, points []uint32, i int) octet {
	return octet{points[bitsAt(block, 2, 16*i, 9)], evenSigns(bitsAt(block, 2, 16*i+9, 7)), bitsAt(block, 66, i/2*4, 4)}
}

func expandIQ2S(block []byte, points []uint32, i int) octet {
	return octet{points[uint32(block[2+i])|bitsAt(block, 66, 2*i, 2)<<8], uint32(block[34+i]), bitsAt(block, 74, i/2*4, 4)}
}

func expandIQ3XXS(block []byte, points []uint32, i int) octet {
	return signsAndScale(block[66+i/4*4:], points[block[2+2*i]]|points[block[3+2*i]]<<16, i)
}

func expandIQ3S(block []byte, points []uint32, i int) octet {
	quad := func(j int) uint32 { return points[uint32(block[2+j])|bitsAt(block, 66, j, 1)<<8] }
	return octet{quad(2*i) | quad(2*i+1)<<16, uint32(block[74+i]), bitsAt(block, 106, i/4*4, 4)}
}

func expandIQ1S(block []byte, points []uint32, i int) octet {
	high := 34 + i/4*2
	return octet{points[uint32(block[2+i])|bitsAt(block, high, i%4*3, 3)<<8], 0xff * bitsAt(block, high, 15, 1), bitsAt(block, high, 12, 3)}
}

func expandIQ1M(block []byte, points []uint32, i int) octet {
	return octet{points[uint32(block[i])|bitsAt(block, 32, 4*i, 3)<<8], 0xff * bitsAt(block, 32, 4*i+3, 1), bitsAt(block, 48+i/8*2, i/2%4*3, 3)}
}

// unitOfIQ1M collects the half float that is spread over the top nibbles of the scales.
func unitOfIQ1M(block []byte) (unit uint16) {
	for i := range 4 {
		unit |= uint16(block[49+2*i]>>4) << (4 * i)
	}
	return unit
}
