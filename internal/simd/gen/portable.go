package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

var portable = &instructionSet{"Portable", 1, 32, 16, func(b *builder) lowering { return plainGo{b} }}

// plainGo lowers to calls of the functions in lane.go.
type plainGo struct{ *builder }

var (
	goPrefixes = map[registerClass]string{vectorClass: "v", pointerClass: "p", countClass: "i"}
	goTypes    = map[registerClass]string{vectorClass: "lane", pointerClass: "cursor", countClass: "int"}
	goAccess   = map[valueKind]string{inMemory: "word", inWord: "word", inHalves: "half", inBytes: "byte"}
)

func portableSource(kernels []kernel) string {
	var text strings.Builder
	for _, k := range kernels {
		b := build(k, portable, nil)
		params, _ := k.rawParams()
		fmt.Fprintf(&text, "func %s(%s) {\n%s%s\n}\n\n", k.symbol(portable.name), params, declarations(b), strings.Join(b.lines(), "\n"))
	}
	return text.String()
}

func declarations(b *builder) string {
	var text strings.Builder
	for _, class := range slices.Sorted(maps.Keys(goTypes)) {
		var names []string
		for _, in := range b.instructions {
			for _, r := range in.registers {
				if name := local(r).String(); r.class == class && !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
		if names != nil {
			fmt.Fprintf(&text, "var %s %s\n", strings.Join(names, ", "), goTypes[class])
		}
	}
	return text.String()
}

func local(r *register) named { return numbered(goPrefixes[r.class], r) }

func (plainGo) operand(v value) any {
	switch v.kind {
	case inRegister:
		return local(v.reg)
	case inParam:
		return "fromFloat(" + v.name + ")"
	case inConstant:
		return fmt.Sprintf("%#x", v.bits)
	case inTable:
		return named{v.reg, func(n int) string { return fmt.Sprintf("p%d.table(%d)", n, v.offset) }}
	default:
		return named{v.reg, func(n int) string { return fmt.Sprintf("p%d.%s(%d)", n, goAccess[v.kind], v.offset) }}
	}
}

func (plainGo) finish()                 {}
func (plainGo) prefetch(*register, int) {}

func (g plainGo) loadParam(dst *register, p param, _ int) {
	if p.isPointer() {
		g.emit("%v = cursor{base: %s}", local(dst), p.name)
	} else {
		g.emit("%v = %s", local(dst), p.name)
	}
}
func (g plainGo) setScalar(dst *register, n int) { g.emit("%v = %d", local(dst), n) }
func (g plainGo) addImmediate(dst *register, n int) {
	if dst.class == countClass {
		g.emit("%v += %d", local(dst), n)
		return
	}
	g.emit("%v.offset += %d", local(dst), n)
}

func (g plainGo) copyScalar(dst, src *register) {
	g.emit("%v = %v", local(dst), local(src))
	g.markMove(dst, src)
}

func (g plainGo) addScaled(dst, src *register, shift int) {
	g.emit("%v.offset += %v << %d", local(dst), local(src), shift)
}

func (g plainGo) loadIndex(dst, base *register, offset int) {
	g.emit("%v = int(%v)", local(dst), g.operand(at(base, offset)))
}

func (g plainGo) loopStart(_ int, counter *register, step int) {
	g.emit("for ; %v > 0; %[1]v -= %d {", local(counter), step)
}
func (g plainGo) loopEnd(int, *register, int) { g.emit("}") }

func (g plainGo) load(dst *register, src value) {
	g.emit("%v = %v", local(dst), g.operand(src))
	if src.kind == inRegister {
		g.markMove(dst, src.reg)
	}
}

func (g plainGo) loadIndexed(dst, base, offset *register) {
	g.emit("%v = %v.word(%v)", local(dst), local(base), local(offset))
}

func (g plainGo) store(dst value, src *register) {
	setter := "setWord"
	if dst.kind == inHalves {
		setter = "setHalf"
	}
	g.emit("%v.%s(%d, %v)", local(dst.reg), setter, dst.offset, local(src))
}

func (g plainGo) apply(o op, dst *register, args ...value) {
	if o.accumulates() {
		args = append(args, value{reg: dst})
	}
	operands := []any{local(dst), o.portable}
	for _, arg := range args {
		operands = append(operands, g.operand(arg))
	}
	g.emit("%v = %s(%v"+strings.Repeat(", %v", len(args)-1)+")", operands...)
}

func (g plainGo) shift(o op, dst, src *register, n int) {
	g.apply(o, dst, value{reg: src}, bits(uint32(n)))
}

func (g plainGo) selectLess(dst, a, b, then, otherwise *register) {
	g.apply(op{portable: "ifLess"}, dst, value{reg: a}, value{reg: b}, value{reg: then}, value{reg: otherwise})
}

// A single lane has nothing to swap with and no runs of four.
func (plainGo) swap(*register, *register, int)      { panic("swap on one lane") }
func (plainGo) loadQuad(*register, *register, int)  { panic("quad on one lane") }
func (plainGo) storeQuad(*register, *register, int) { panic("quad on one lane") }
