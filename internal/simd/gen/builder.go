package main

import (
	"fmt"
	"math"
	"slices"
)

// An instructionSet is a machine that kernels are lowered to.
type instructionSet struct {
	name    string
	lanes   int
	vectors int // how many vector registers it has
	scalars int // how many general registers a kernel may use
	lower   func(*builder) lowering
}

// A lowering emits one instruction set's code for each primitive.
type lowering interface {
	finish()

	loadParam(dst *register, p param, offset int)
	setScalar(dst *register, n int)
	copyScalar(dst, src *register)
	addImmediate(dst *register, n int)
	addScaled(dst, src *register, shift int)
	loadIndex(dst, base *register, offset int)
	loopStart(id int, counter *register, step int)
	loopEnd(id int, counter *register, step int)
	prefetch(base *register, offset int)

	// load takes any operand, a register included.
	load(dst *register, src value)
	// loadIndexed loads the vector that lies a number of bytes past base.
	loadIndexed(dst, base, offset *register)
	store(dst value, src *register)
	// apply sets dst, which an accumulating operation also reads.
	apply(o op, dst *register, args ...value)
	shift(o op, dst, src *register, n int)
	selectLess(dst, a, b, then, otherwise *register)
	// swap exchanges lanes that lie the given distance apart.
	swap(dst, src *register, distance int)
	// loadQuad and storeQuad move one run of four lanes.
	loadQuad(dst, base *register, quad int)
	storeQuad(base, src *register, quad int)
}

// A value is a vector operand: a register, or a load that happens where it is used.
type value struct {
	kind   valueKind
	reg    *register // the vector itself, or the address that offset is from
	offset int
	name   string // a parameter's
	bits   uint32 // a constant's
}

type valueKind int

const (
	inRegister valueKind = iota
	inMemory             // a whole vector
	inHalves             // 16 bits for each lane
	inBytes              // 8 bits for each lane
	inWord               // one word: loading repeats it, storing takes the first lane
	inTable              // 16 bytes, for lookup
	inParam
	inConstant
)

// constantBytes is the size of an entry in the pool: AVX2 can't broadcast an operand.
const constantBytes = 32

// A builder collects one kernel's instructions for one instruction set.
type builder struct {
	*instructionSet
	program
	out       lowering
	kernel    kernel
	constants *[]uint32
	// vector is the size of a vector in bytes.
	vector int
}

func build(k kernel, set *instructionSet, constants *[]uint32) *builder {
	b := &builder{instructionSet: set, kernel: k, constants: constants, vector: 4 * set.lanes}
	b.out = set.lower(b)
	k.body(b)
	b.out.finish()
	if err := b.allocate(set); err != nil {
		panic(fmt.Sprintf("%s on %s: %v", k.name, set.name, err))
	}
	return b
}

func (b *builder) constantOffset(bits uint32) int {
	if !slices.Contains(*b.constants, bits) {
		*b.constants = append(*b.constants, bits)
	}
	return slices.Index(*b.constants, bits) * constantBytes
}

func bits(pattern uint32) value { return value{kind: inConstant, bits: pattern} }
func number(x float32) value    { return bits(math.Float32bits(x)) }

func at(base *register, offset int) value { return value{kind: inMemory, reg: base, offset: offset} }
func wordAt(base *register, offset int) value {
	return value{kind: inWord, reg: base, offset: offset}
}

func halvesAt(base *register, offset int) value {
	return value{kind: inHalves, reg: base, offset: offset}
}

// arg loads a pointer or an integer parameter into a fresh register.
func (b *builder) arg(name string) *register {
	p, offset := b.kernel.find(name)
	r := &register{class: countClass}
	if p.isPointer() {
		r.class = pointerClass
	}
	b.out.loadParam(r, p, offset)
	return r
}

// floatArg repeats a float parameter in every lane.
func (b *builder) floatArg(name string) value {
	_, offset := b.kernel.find(name)
	return b.hold(value{kind: inParam, name: name, offset: offset})
}

func (b *builder) clone(src *register) *register {
	dst := &register{class: src.class}
	b.out.copyScalar(dst, src)
	return dst
}

// advance moves pointers by a number of bytes.
func (b *builder) advance(bytes int, pointers ...*register) {
	for _, p := range pointers {
		b.out.addImmediate(p, bytes)
	}
}

// skip moves a pointer by count units of a size that is a power of two.
func (b *builder) skip(p, count *register, unit int) {
	b.out.addScaled(p, count, int(math.Log2(float64(unit))))
}

// repeat runs body once for each step of an integer parameter, which must be positive.
func (b *builder) repeat(count string, step int, body func()) { b.loop(b.arg(count), step, body) }

// times runs body a fixed number of times, without unrolling it.
func (b *builder) times(count int, body func()) {
	counter := &register{class: countClass}
	b.out.setScalar(counter, count)
	b.loop(counter, 1, body)
}

func (b *builder) loop(counter *register, step int, body func()) {
	start := len(b.instructions)
	b.out.loopStart(start, counter, step)
	body()
	b.out.loopEnd(start, counter, step)
	b.loops = append(b.loops, span{start, len(b.instructions) - 1})
}

func newVector() value { return value{reg: &register{class: vectorClass}} }

// variable copies v to a new register, which set and accumulate may change.
func (b *builder) variable(v value) value {
	dst := newVector()
	b.out.load(dst.reg, v)
	return dst
}

func (b *builder) variables(count int, initial value) []value {
	all := make([]value, count)
	for i := range all {
		all[i] = b.variable(initial)
	}
	return all
}

// hold loads v, unless it is in a register already.
func (b *builder) hold(v value) value {
	if v.kind == inRegister {
		return v
	}
	return b.variable(v)
}

// hoist holds a loop's invariant where registers are plenty.
func (b *builder) hoist(v value) value {
	if b.vectors > 16 {
		return b.hold(v)
	}
	return v
}

func (b *builder) set(dst, src value)   { b.out.load(dst.reg, src) }
func (b *builder) store(dst, src value) { b.out.store(dst, b.hold(src).reg) }

// table refers to 16 bytes for opLookup. They fit in any vector but a single lane.
func (b *builder) table(base *register, offset int) value {
	table := value{kind: inTable, reg: base, offset: offset}
	if b.lanes == 1 {
		return table
	}
	return b.hold(table)
}
