package simd

import (
	"math"
	"unsafe"

	"github.com/x448/float16"
)

// A lane is the portable kernels' whole vector: 32 bits that each operation reads
// as a float or an integer. These functions define what the assembly must compute.
type lane uint32

func fromFloat(x float32) lane { return lane(math.Float32bits(x)) }
func (a lane) float() float32  { return math.Float32frombits(uint32(a)) }
func (a lane) double() float64 { return float64(a.float()) }

func add(a, b lane) lane { return fromFloat(a.float() + b.float()) }
func sub(a, b lane) lane { return fromFloat(a.float() - b.float()) }
func mul(a, b lane) lane { return fromFloat(a.float() * b.float()) }
func div(a, b lane) lane { return fromFloat(a.float() / b.float()) }

// The product of two floats is exact in a double, which makes these fused.
func mulAdd(a, b, c lane) lane { return fromFloat(float32(c.double() + a.double()*b.double())) }
func mulSub(a, b, c lane) lane { return mulAdd(a^1<<31, b, c) }

func round(a lane) lane   { return fromFloat(float32(math.RoundToEven(a.double()))) }
func trunc(a lane) lane   { return fromFloat(float32(math.Trunc(a.double()))) }
func toInt(a lane) lane   { return lane(int32(math.RoundToEven(a.double()))) }
func fromInt(a lane) lane { return fromFloat(float32(int32(a))) }

func ifLess(a, b, then, otherwise lane) lane {
	if a.float() < b.float() {
		return then
	}
	return otherwise
}

func least(a, b lane) lane    { return ifLess(a, b, a, b) }
func greatest(a, b lane) lane { return ifLess(b, a, a, b) }

func and(a, b lane) lane         { return a & b }
func or(a, b lane) lane          { return a | b }
func xor(a, b lane) lane         { return a ^ b }
func addInt(a, b lane) lane      { return a + b }
func subInt(a, b lane) lane      { return a - b }
func leastInt(a, b lane) lane    { return lane(min(int32(a), int32(b))) }
func greatestInt(a, b lane) lane { return lane(max(int32(a), int32(b))) }
func left(a, n lane) lane        { return a << n }
func right(a, n lane) lane       { return a >> n }
func low16(a lane) lane          { return a & 0xffff }

func fromHalf(a lane) lane { return fromFloat(float16.Frombits(uint16(a)).Float32()) }
func toHalf(a lane) lane   { return lane(float16.Fromfloat32(a.float()).Bits()) }

func lookup(table *[16]byte, indices lane) (entries lane) {
	for shift := 0; shift < 32; shift += 8 {
		entries |= lane(table[indices>>shift&15]) << shift
	}
	return entries
}

func dot(a, b, sum lane) lane {
	for shift := 0; shift < 32; shift += 8 {
		sum += lane(int32(int8(a>>shift)) * int32(int8(b>>shift)))
	}
	return sum
}

func dotBF16(a, b, sum lane) lane { return mulAdd(a<<16, b<<16, mulAdd(a&^0xffff, b&^0xffff, sum)) }

// A cursor is a pointer that may run past the end of its array, which a Go pointer must not.
type cursor struct {
	base   unsafe.Pointer
	offset int
}

func (c cursor) at(offset int) unsafe.Pointer { return unsafe.Add(c.base, c.offset+offset) }

func (c cursor) word(offset int) lane       { return *(*lane)(c.at(offset)) }
func (c cursor) half(offset int) lane       { return lane(*(*uint16)(c.at(offset))) }
func (c cursor) byte(offset int) lane       { return lane(*(*uint8)(c.at(offset))) }
func (c cursor) table(offset int) *[16]byte { return (*[16]byte)(c.at(offset)) }
func (c cursor) setWord(offset int, v lane) { *(*lane)(c.at(offset)) = v }
func (c cursor) setHalf(offset int, v lane) { *(*uint16)(c.at(offset)) = uint16(v) }
