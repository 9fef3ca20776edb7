package main

import "fmt"

// Kernels use R0 to R15. R16 is scratch for addresses.
var neon = &instructionSet{"NEON", 4, 32, 16, func(b *builder) lowering { return arm64{b} }}

// arm64 lowers to NEON with the dot product extension. Go's assembler lacks most
// of these instructions, so vector arithmetic is written as encoded words.
type arm64 struct{ *builder }

var (
	neonMove       = op{neon: "mov", encoding: 0x4EA01C00}
	neonZero       = op{neon: "movi", encoding: 0x4F000400}
	neonRepeat     = op{neon: "dup", encoding: 0x4E040400}
	neonNegate     = op{neon: "neg", encoding: 0x6EA0B800}
	neonWidenBytes = op{neon: "uxtl", encoding: 0x2F08A400}
	neonGreater    = op{neon: "fcmgt", encoding: 0x6EA0E400}
	neonSelect     = op{neon: "bsl", encoding: 0x6E601C00}
	neonRotate     = op{neon: "ext", encoding: 0x6E000000}
)

// word emits an instruction whose registers are the destination and up to two sources.
func (a arm64) word(o op, registers ...*register) {
	a.append(func() string {
		encoding, comment := o.encoding, o.neon
		for i, r := range registers {
			encoding |= uint32(r.number) << [...]int{0, 5, 16}[i]
			comment += fmt.Sprint(" v", r.number)
		}
		return fmt.Sprintf("WORD $0x%08x // %s", encoding, comment)
	}, registers...)
}

func (arm64) scalar(r *register) named { return numbered("R", r) }

func (a arm64) finish() { a.emit("RET") }

func (a arm64) loadParam(dst *register, p param, offset int) {
	a.emit("MOVD %s+%d(FP), %v", p.name, offset, a.scalar(dst))
}
func (a arm64) setScalar(dst *register, n int)    { a.emit("MOVD $%d, %v", n, a.scalar(dst)) }
func (a arm64) addImmediate(dst *register, n int) { a.emit("ADD $%d, %v", n, a.scalar(dst)) }
func (a arm64) copyScalar(dst, src *register) {
	a.emit("MOVD %v, %v", a.scalar(src), a.scalar(dst))
	a.markMove(dst, src)
}

func (a arm64) addScaled(dst, src *register, shift int) {
	a.emit("ADD %v<<%d, %v, %[3]v", a.scalar(src), shift, a.scalar(dst))
}

func (a arm64) loadIndex(dst, base *register, offset int) {
	a.emit("MOVWU %d(%v), %v", offset, a.scalar(base), a.scalar(dst))
}
func (a arm64) loopStart(id int, _ *register, _ int) { a.emit("loop%d:", id) }
func (a arm64) loopEnd(id int, counter *register, step int) {
	a.emit("SUBS $%d, %v", step, a.scalar(counter))
	a.emit("BGT loop%d", id)
}

func (a arm64) prefetch(base *register, offset int) {
	a.emit("ADD $%d, %v, R16", offset, a.scalar(base))
	a.emit("PRFM (R16), PLDL1KEEP")
}

var neonTransfers = map[valueKind]string{
	inMemory: "FMOVQ", inTable: "FMOVQ", inHalves: "FMOVD", inBytes: "FMOVS", inWord: "FMOVS",
}

func (a arm64) load(dst *register, src value) {
	switch {
	case src == bits(0):
		a.word(neonZero, dst)
	case src.kind == inRegister:
		a.word(neonMove, dst, src.reg, src.reg)
		a.markMove(dst, src.reg)
	case src.kind == inConstant:
		a.emit("MOVD $constants<>+%d(SB), R16", a.constantOffset(src.bits))
		a.emit("FMOVQ (R16), %v", numbered("F", dst))
	case src.kind == inParam:
		a.emit("FMOVS %s+%d(FP), %v", src.name, src.offset, numbered("F", dst))
	default:
		a.emit("%s %d(%v), %v", neonTransfers[src.kind], src.offset, a.scalar(src.reg), numbered("F", dst))
	}
	if src.kind == inWord || src.kind == inParam {
		a.word(neonRepeat, dst, dst)
	}
	if src.kind == inBytes {
		a.word(neonWidenBytes, dst, dst)
		a.word(opWiden, dst, dst)
	}
}

func (a arm64) loadIndexed(dst, base, offset *register) {
	a.emit("ADD %v, %v, R16", a.scalar(offset), a.scalar(base))
	a.emit("FMOVQ (R16), %v", numbered("F", dst))
}

func (a arm64) store(dst value, src *register) {
	a.emit("%s %v, %d(%v)", neonTransfers[dst.kind], numbered("F", src), dst.offset, a.scalar(dst.reg))
}

func (a arm64) apply(o op, dst *register, args ...value) {
	if o == opRightBy {
		args = []value{args[0], a.do(neonNegate, args[1])}
	}
	registers := []*register{dst}
	for _, arg := range args {
		registers = append(registers, a.hold(arg).reg)
	}
	a.word(o, registers...)
}

func (a arm64) shift(o op, dst, src *register, n int) {
	if o == opRight {
		n = 64 - n
	}
	o.encoding |= uint32(n) << 16
	a.word(o, dst, src)
}

func (a arm64) selectLess(dst, x, y, then, otherwise *register) {
	a.word(neonGreater, dst, y, x)
	a.word(neonSelect, dst, then, otherwise)
}

func (a arm64) swap(dst, src *register, distance int) {
	rotate := neonRotate
	rotate.encoding |= uint32(4*distance) << 11
	a.word(rotate, dst, src, src)
}

func (a arm64) loadQuad(dst, base *register, _ int)  { a.load(dst, at(base, 0)) }
func (a arm64) storeQuad(base, src *register, _ int) { a.store(at(base, 0), src) }
