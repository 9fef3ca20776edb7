package main

// An op is an operation on lanes, as each instruction set spells it.
type op struct {
	portable string // a function in lane.go
	x86      string // "AVX-512|AVX2" where they differ; a space sets an immediate apart
	neon     string
	encoding uint32 // NEON's, with every register field zero
}

var (
	opAdd = op{"add", "VADDPS", "fadd", 0x4E20D400}
	opSub = op{"sub", "VSUBPS", "fsub", 0x4EA0D400}
	opMul = op{"mul", "VMULPS", "fmul", 0x6E20DC00}
	opDiv = op{"div", "VDIVPS", "fdiv", 0x6E20FC00}
	opMin = op{"least", "VMINPS", "fminnm", 0x4EA0C400} // the second operand if the first is NaN
	opMax = op{"greatest", "VMAXPS", "fmaxnm", 0x4E20C400}
	opFMA = op{"mulAdd", "VFMADD231PS", "fmla", 0x4E20CC00}
	opFMS = op{"mulSub", "VFNMADD231PS", "fmls", 0x4EA0CC00}

	opRound   = op{"round", "VRNDSCALEPS $8,|VROUNDPS $8,", "frintn", 0x4E218800}
	opTrunc   = op{"trunc", "VRNDSCALEPS $11,|VROUNDPS $11,", "frintz", 0x4EA19800}
	opToInt   = op{"toInt", "VCVTPS2DQ", "fcvtns", 0x4E21A800}
	opFromInt = op{"fromInt", "VCVTDQ2PS", "scvtf", 0x4E21D800}

	opAnd    = op{"and", "VPANDD|VPAND", "and", 0x4E201C00}
	opOr     = op{"or", "VPORD|VPOR", "orr", 0x4EA01C00}
	opXor    = op{"xor", "VPXORD|VPXOR", "eor", 0x6E201C00}
	opAddInt = op{"addInt", "VPADDD", "add", 0x4EA08400}
	opSubInt = op{"subInt", "VPSUBD", "sub", 0x6EA08400}
	opMinInt = op{"leastInt", "VPMINSD", "smin", 0x4EA06C00}
	opMaxInt = op{"greatestInt", "VPMAXSD", "smax", 0x4EA06400}

	opLeft    = op{"left", "VPSLLD", "shl", 0x4F205400}
	opRight   = op{"right", "VPSRLD", "ushr", 0x6F000400}
	opLeftBy  = op{"left", "VPSLLVD", "ushl", 0x6EA04400}
	opRightBy = op{"right", "VPSRLVD", "ushl", 0x6EA04400}

	// These four have one operand of half the width, 16 bits for each lane.
	opFromHalf = op{"fromHalf", "VCVTPH2PS", "fcvtl", 0x0E217800}
	opToHalf   = op{"toHalf", "VCVTPS2PH $0,", "fcvtn", 0x0E216800}
	opWiden    = op{"low16", "VPMOVZXWD", "uxtl", 0x2F10A400}
	opNarrow   = op{"low16", "VPMOVDW", "xtn", 0x0E612800}

	// opLookup replaces each byte of its second operand by that entry of a table.
	opLookup = op{"lookup", "VPSHUFB", "tbl", 0x4E000000}
	// opDot adds four byte products to each lane. The first factors are below 128,
	// or unsigned on AVX-512 and signed on the rest.
	opDot = op{"dot", "VPDPBUSD", "sdot", 0x4E809400}

	// opDotBF16 adds two products of bfloats to each lane. Only AVX-512 has it.
	opDotBF16 = op{portable: "dotBF16", x86: "VDPBF16PS"}

	// Interleaving, within each run of four lanes.
	opZipLow       = op{"", "VUNPCKLPS", "zip1", 0x4E803800}
	opZipHigh      = op{"", "VUNPCKHPS", "zip2", 0x4E807800}
	opZipPairsLow  = op{"", "VUNPCKLPD", "zip1", 0x4EC03800}
	opZipPairsHigh = op{"", "VUNPCKHPD", "zip2", 0x4EC07800}

	// AVX2 builds opDot from these.
	opPairProducts = op{x86: "VPMADDUBSW"}
	opPairSums     = op{x86: "VPMADDWD"}
	opAddShorts    = op{x86: "VPADDW"}
	opSignBytes    = op{x86: "VPSIGNB"}
)

func (o op) accumulates() bool { return o == opFMA || o == opFMS || o == opDot || o == opDotBF16 }

const signBit = 0x80000000

func (b *builder) do(o op, args ...value) value {
	dst := newVector()
	b.out.apply(o, dst.reg, args...)
	return dst
}

// accumulate folds operands into a variable: dst = dst·x, or dst += x*y for a product.
func (b *builder) accumulate(o op, dst value, args ...value) {
	if !o.accumulates() {
		args = append(args, dst)
	}
	b.out.apply(o, dst.reg, args...)
}

func (b *builder) add(x, y value) value { return b.do(opAdd, x, y) }
func (b *builder) sub(x, y value) value { return b.do(opSub, x, y) }
func (b *builder) mul(x, y value) value { return b.do(opMul, x, y) }
func (b *builder) div(x, y value) value { return b.do(opDiv, x, y) }
func (b *builder) and(x, y value) value { return b.do(opAnd, x, y) }
func (b *builder) or(x, y value) value  { return b.do(opOr, x, y) }
func (b *builder) abs(x value) value    { return b.and(x, bits(signBit-1)) }
func (b *builder) sign(x value) value   { return b.and(x, bits(signBit)) }

// clamp sends NaN to low.
func (b *builder) clamp(x, low, high value) value { return b.do(opMin, b.do(opMax, x, low), high) }

// mulAdd returns x*y + z, rounded once.
func (b *builder) mulAdd(x, y, z value) value {
	sum := b.variable(z)
	b.accumulate(opFMA, sum, x, y)
	return sum
}

// subMul returns z - x*y, rounded once.
func (b *builder) subMul(z, x, y value) value {
	difference := b.variable(z)
	b.accumulate(opFMS, difference, x, y)
	return difference
}

// shift moves bits to the left, or to the right if n is negative.
func (b *builder) shift(x value, n int) value {
	if n == 0 {
		return x
	}
	o := opLeft
	if n < 0 {
		o, n = opRight, -n
	}
	dst := newVector()
	b.out.shift(o, dst.reg, b.hold(x).reg, n)
	return dst
}

// ifLess returns then where x < y, and otherwise elsewhere, NaN included.
func (b *builder) ifLess(x, y, then, otherwise value) value {
	dst := newVector()
	b.out.selectLess(dst.reg, b.hold(x).reg, b.hold(y).reg, b.hold(then).reg, b.hold(otherwise).reg)
	return dst
}

// across folds the lanes of x into the first.
func (b *builder) across(o op, x value) value {
	for distance := b.lanes / 2; distance > 0; distance /= 2 {
		swapped := newVector()
		b.out.swap(swapped.reg, x.reg, distance)
		x = b.do(o, x, swapped)
	}
	return x
}

// quotient returns x/y, or zero where y is too small to divide by.
func (b *builder) quotient(x, y value) value {
	y = b.hold(y)
	return b.ifLess(b.abs(y), number(0x1p-126), number(0), b.div(x, y))
}
