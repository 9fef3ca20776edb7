package main

import (
	"fmt"
	"strings"
)

var x86Scalars = strings.Fields("AX BX CX DX SI DI R8 R9 R10 R11 R12 R13 R14 R15")

var (
	avx512 = &instructionSet{"AVX512", 16, 32, len(x86Scalars), lowerX86}
	avx2   = &instructionSet{"AVX2", 8, 16, len(x86Scalars), lowerX86}
)

// x86 lowers to AVX-512 or AVX2.
type x86 struct {
	*builder
	wide bool
}

func lowerX86(b *builder) lowering { return x86{b, b.lanes == 16} }

func (x x86) pick(choices string) string {
	wide, narrow, differ := strings.Cut(choices, "|")
	if differ && !x.wide {
		return narrow
	}
	return wide
}

func numbered(prefix string, r *register) named {
	return named{r, func(n int) string { return fmt.Sprint(prefix, n) }}
}

func (x x86) full(r *register) named { return numbered(x.pick("Z|Y"), r) }
func (x x86) half(r *register) named { return numbered(x.pick("Y|X"), r) }
func (x86) scalar(r *register) named {
	return named{r, func(n int) string { return x86Scalars[n] }}
}

func (x x86) operand(v value) any {
	switch v.kind {
	case inRegister:
		return x.full(v.reg)
	case inParam:
		return fmt.Sprintf("%s+%d(FP)", v.name, v.offset)
	case inConstant:
		return fmt.Sprintf("constants<>+%d(SB)", x.constantOffset(v.bits))
	default:
		return named{v.reg, func(n int) string { return fmt.Sprintf("%d(%s)", v.offset, x86Scalars[n]) }}
	}
}

func (x x86) finish() {
	x.emit("VZEROUPPER")
	x.emit("RET")
}

func (x x86) loadParam(dst *register, p param, offset int) {
	x.emit("MOVQ %s+%d(FP), %v", p.name, offset, x.scalar(dst))
}
func (x x86) setScalar(dst *register, n int)    { x.emit("MOVQ $%d, %v", n, x.scalar(dst)) }
func (x x86) addImmediate(dst *register, n int) { x.emit("ADDQ $%d, %v", n, x.scalar(dst)) }
func (x x86) copyScalar(dst, src *register) {
	x.emit("MOVQ %v, %v", x.scalar(src), x.scalar(dst))
	x.markMove(dst, src)
}

func (x x86) addScaled(dst, src *register, shift int) {
	if shift > 3 {
		src = x.clone(src)
		x.emit("SHLQ $%d, %v", shift, x.scalar(src))
		shift = 0
	}
	x.emit("LEAQ (%v)(%v*%d), %[1]v", x.scalar(dst), x.scalar(src), 1<<shift)
}

func (x x86) loadIndex(dst, base *register, offset int) {
	x.emit("MOVL %v, %v", x.operand(at(base, offset)), x.scalar(dst))
}
func (x x86) loopStart(id int, _ *register, _ int) { x.emit("loop%d:", id) }
func (x x86) loopEnd(id int, counter *register, step int) {
	x.emit("SUBQ $%d, %v", step, x.scalar(counter))
	x.emit("JGT loop%d", id)
}

func (x x86) prefetch(base *register, offset int) {
	x.emit("PREFETCHT0 %v", x.operand(at(base, offset)))
}

var x86Loads = map[valueKind]string{
	inRegister: "VMOVAPS", inMemory: "VMOVUPS", inBytes: "VPMOVZXBD", inTable: "VBROADCASTI32X4|VBROADCASTI128",
	inWord: "VBROADCASTSS", inParam: "VBROADCASTSS", inConstant: "VBROADCASTSS",
}

func (x x86) load(dst *register, src value) {
	if src == bits(0) {
		x.emit("%s %v, %[2]v, %[2]v", x.pick(opXor.x86), x.full(dst))
		return
	}
	x.emit("%s %v, %v", x.pick(x86Loads[src.kind]), x.operand(src), x.full(dst))
	if src.kind == inRegister {
		x.markMove(dst, src.reg)
	}
}

func (x x86) loadIndexed(dst, base, offset *register) {
	x.emit("VMOVUPS (%v)(%v*1), %v", x.scalar(base), x.scalar(offset), x.full(dst))
}

func (x x86) store(dst value, src *register) {
	switch dst.kind {
	case inHalves:
		x.emit("VMOVUPS %v, %v", x.half(src), x.operand(dst))
	case inWord:
		x.emit("VMOVSS %v, %v", numbered("X", src), x.operand(dst))
	default:
		x.emit("VMOVUPS %v, %v", x.full(src), x.operand(dst))
	}
}

func (x x86) apply(o op, dst *register, args ...value) {
	switch {
	case o == opFromHalf || o == opWiden:
		source := x.operand(args[0])
		if args[0].kind == inRegister {
			source = x.half(args[0].reg)
		}
		x.emit("%s %v, %v", o.x86, source, x.full(dst))
	case o == opNarrow && !x.wide:
		source := x.full(x.hold(args[0]).reg)
		x.emit("VPACKUSDW %v, %[1]v, %v", source, x.full(dst))
		x.emit("VPERMQ $8, %v, %[1]v", x.full(dst))
	case o == opNarrow || o == opToHalf:
		x.emit("%s %v, %v", o.x86, x.full(x.hold(args[0]).reg), x.half(dst))
	case o == opDot && !x.wide:
		sums := x.do(opPairSums, x.do(opPairProducts, args...), bits(0x00010001))
		x.apply(opAddInt, dst, value{reg: dst}, sums)
	case o == opDotBF16:
		x.encodeDotBF16(dst, x.hold(args[0]).reg, x.hold(args[1]).reg)
	case len(args) == 1:
		x.emit("%s %v, %v", x.pick(o.x86), x.full(x.hold(args[0]).reg), x.full(dst))
	default:
		x.binary(o, dst, x.hold(args[0]), args[1])
	}
}

// encodeDotBF16 spells out an instruction that Go's assembler lacks: EVEX.512.F3.0F38.W0 52 /r.
func (x x86) encodeDotBF16(dst, first, second *register) {
	x.append(func() string {
		reg, v, rm := dst.number, first.number, second.number
		p0 := 0xf2 ^ reg>>3&1<<7 ^ rm>>4<<6 ^ rm>>3&1<<5 ^ reg>>4<<4
		p1, p2 := 0x7e^v&15<<3, 0x48^v>>4<<3
		return fmt.Sprintf("LONG $0x%02x%02x%02x62; WORD $0x%02x52 // %s %v", p2, p1, p0, 0xc0|reg&7<<3|rm&7, opDotBF16.x86,
			[]named{x.full(second), x.full(first), x.full(dst)})
	}, dst, first, second)
}

// binary folds the load of the second operand into the instruction where it can.
func (x x86) binary(o op, dst *register, first, second value) {
	mnemonic := x.pick(o.x86)
	switch {
	case x.wide && o != opLookup && (second.kind == inWord || second.kind == inConstant):
		mnemonic += ".BCST"
	case second.kind == inMemory, !x.wide && second.kind == inConstant:
	default:
		second = x.hold(second)
	}
	x.emit("%s %v, %v, %v", mnemonic, x.operand(second), x.full(first.reg), x.full(dst))
}

func (x x86) shift(o op, dst, src *register, n int) {
	x.emit("%s $%d, %v, %v", o.x86, n, x.full(src), x.full(dst))
}

func (x x86) selectLess(dst, a, b, then, otherwise *register) {
	if x.wide {
		x.emit("VCMPPS $17, %v, %v, K1", x.full(b), x.full(a))
		x.emit("VBLENDMPS %v, %v, K1, %v", x.full(then), x.full(otherwise), x.full(dst))
		return
	}
	mask := x.full(newVector().reg)
	x.emit("VCMPPS $17, %v, %v, %v", x.full(b), x.full(a), mask)
	x.emit("VBLENDVPS %v, %v, %v, %v", mask, x.full(then), x.full(otherwise), x.full(dst))
}

func (x x86) swap(dst, src *register, distance int) {
	shuffles := map[int]string{
		1: "VPERMILPS $0xb1, %v, %v",
		2: "VPERMILPS $0x4e, %v, %v",
		4: "VSHUFF32X4 $0xb1, %v, %[1]v, %v|VPERM2F128 $1, %v, %[1]v, %v",
		8: "VSHUFF32X4 $0x4e, %v, %[1]v, %v",
	}
	x.emit(x.pick(shuffles[distance]), x.full(src), x.full(dst))
}

func (x x86) loadQuad(dst, base *register, quad int) {
	if quad == 0 {
		x.emit("VMOVUPS (%v), %v", x.scalar(base), numbered("X", dst))
		return
	}
	x.emit("%s $%d, (%v), %v, %[4]v", x.pick("VINSERTF32X4|VINSERTF128"), quad, x.scalar(base), x.full(dst))
}

func (x x86) storeQuad(base, src *register, quad int) {
	if quad == 0 {
		x.emit("VMOVUPS %v, (%v)", numbered("X", src), x.scalar(base))
		return
	}
	x.emit("%s $%d, %v, (%v)", x.pick("VEXTRACTF32X4|VEXTRACTF128"), quad, x.full(src), x.scalar(base))
}
