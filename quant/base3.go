package quant

import "encoding/binary"

// TQ1_0 holds TQ2_0's codes as base-3 digits, five to a byte, and then the same scale.
// Within a run of bytes, digit n of byte m is the run's value m + n·bytes.
var base3Runs = [...]struct{ offset, bytes, firstValue, digits int }{{0, 32, 0, 5}, {32, 16, 160, 5}, {48, 4, 240, 4}}

const (
	tq1CodeBytes = 52
	tq2CodeBytes = 64
)

// Both directions work on eight codes at a time, a byte each. No sum carries: 3⁵ < 256.
const eachByte = 0x0101010101010101

func packBase3(dst, src []byte) {
	// The last run reads past its four bytes, and has a fifth digit of zero.
	var codes [256 + 8]byte
	for i := 0; i < 256; i += 8 {
		putEight(codes[i:], eight(src[i/128*32+i%32:])>>(i/32%4*2)&(3*eachByte))
	}
	var numbers [tq1CodeBytes + 4]byte
	for _, run := range base3Runs {
		for m := 0; m < run.bytes; m += 8 {
			var sum uint64
			for n := range 5 {
				sum = 3*sum + eight(codes[run.firstValue+m+n*run.bytes:])
			}
			putEight(numbers[run.offset+m:], sum)
		}
	}
	for i, number := range numbers[:tq1CodeBytes] {
		dst[i] = byte((uint32(number)*256 + 242) / 243)
	}
	copy(dst[tq1CodeBytes:], src[tq2CodeBytes:])
}

func unpackBase3(dst, src []byte) {
	var codes [256]byte
	for _, run := range base3Runs {
		for m, fraction := range src[run.offset:][:run.bytes] {
			for n := range run.digits {
				codes[run.firstValue+m+n*run.bytes] = byte(uint32(fraction) * 3 >> 8)
				fraction *= 3
			}
		}
	}
	for i := 0; i < tq2CodeBytes; i += 8 {
		first := codes[i/32*128+i%32:]
		putEight(dst[i:], eight(first)|eight(first[32:])<<2|eight(first[64:])<<4|eight(first[96:])<<6)
	}
	copy(dst[tq2CodeBytes:], src[tq1CodeBytes:])
}

func eight(b []byte) uint64       { return binary.LittleEndian.Uint64(b) }
func putEight(b []byte, v uint64) { binary.LittleEndian.PutUint64(b, v) }
