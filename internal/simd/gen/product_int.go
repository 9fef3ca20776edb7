package main

import "fmt"

// A chunk is 32 columns. These are the offsets in its record of 8-bit activations:
// 32 codes, their scale, and the scaled sums of all of them and of each half.
const (
	chunkWords     = 8
	recordScale    = 32
	recordSum      = 36
	recordHalfSums = 40
	recordBytes    = 48
)

// A codeForm is how a panel of weights stores its codes; see simd.CodeForm.
type codeForm struct {
	name   string
	planes []int // the widths of the codes' parts, low bits first
	table  bool
}

var codeForms = []codeForm{
	{"2", []int{2}, false}, {"3", []int{2, 1}, false}, {"4", []int{4}, false}, {"5", []int{4, 1}, false},
	{"6", []int{4, 2}, false}, {"8", []int{8}, false}, {"Table", []int{4}, true},
}

// words is how many vectors a chunk takes, which is also the bits of a stored code.
func (f codeForm) words() (words int) {
	for _, width := range f.planes {
		words += width
	}
	return words
}

// reader returns a function that yields a chunk's t-th word of four byte-wide codes.
func (f codeForm) reader(b *builder, codes *register) func(t int) value {
	finish := func(word value) value { return word }
	if f.table {
		table := b.table(b.arg("grid"), gridTable)
		finish = func(word value) value { return b.do(opLookup, table, word) }
	}
	masks, stored := make([]value, len(f.planes)), make([]value, len(f.planes))
	for i, low := 0, 0; i < len(masks) && f.planes[i] < 8; i, low = i+1, low+f.planes[i] {
		masks[i] = b.hoist(bits((1<<f.planes[i] - 1) << low * 0x01010101))
	}
	return func(t int) (word value) {
		low := 0
		for i, width := range f.planes {
			slots := 8 / width
			if t%slots == 0 {
				stored[i] = b.hold(at(codes, (low+t/slots)*b.vector))
			}
			part := b.shift(stored[i], low-t%slots*width)
			if width < 8 {
				part = b.and(part, masks[i])
			}
			if i > 0 {
				part = b.or(word, part)
			}
			word, low = part, low+width
		}
		return finish(word)
	}
}

// A multiplier sums products of unsigned codes and signed activations.
type multiplier struct {
	*builder
	// signed is set where codes of 8 bits are taken less 128, for want of a mixed product.
	signed bool
	// short is set where AVX2 can keep the sums in 16 bits to the end.
	short bool
}

func newMultiplier(b *builder, codeBits, steps int) multiplier {
	return multiplier{
		builder: b,
		signed:  codeBits == 8 && b.name != avx512.name,
		short:   b.name == avx2.name && steps*2*(1<<codeBits-1)*127 < 1<<15,
	}
}

// prepare returns a function that adds the codes' product with x to a sum.
func (m multiplier) prepare(codes value) func(sum, x value) {
	codes = m.hold(codes)
	if m.signed {
		codes = m.do(opXor, codes, bits(0x80808080))
	}
	switch {
	case m.short:
		return func(sum, x value) { m.accumulate(opAddShorts, sum, m.do(opPairProducts, codes, x)) }
	case m.signed && m.name == avx2.name:
		magnitudes := m.do(opSignBytes, codes, codes)
		return func(sum, x value) { m.accumulate(opDot, sum, magnitudes, m.do(opSignBytes, x, codes)) }
	default:
		return func(sum, x value) { m.accumulate(opDot, sum, codes, x) }
	}
}

func (m multiplier) total(sum value) value {
	if m.short {
		sum = m.do(opPairSums, sum, bits(0x00010001))
	}
	return sum
}

// bias returns what multiplies the sum of a group's activations.
func (m multiplier) bias(stored, scale, factor value) value {
	bias := m.mul(factor, stored)
	if m.signed {
		bias = m.mulAdd(scale, number(128), bias)
	}
	return bias
}

func sumOffset(group, half int) int {
	if group == 32 {
		return recordSum
	}
	return recordHalfSums + 4*half
}

func scaleParams(group int, panels string) []param {
	length := fmt.Sprintf("%schunks*%d*Lanes", panels, 32/group)
	return []param{floats("scales", length), floats("biases", length), float("biasFactor")}
}

func (f codeForm) codesParam() param {
	return slice("codes", "uint32", fmt.Sprintf("chunks*%d*Lanes", f.words()))
}

// panelProduct multiplies one panel by one row of activations, straight from the stored codes.
func panelProduct(form codeForm, group int) kernel {
	params := append([]param{floats("dst", "Lanes"), form.codesParam(), gridParam}, scaleParams(group, "")...)
	params = append(params, slice("x", "byte", "chunks*RecordBytes"), integer("chunks"), integer("pace"))
	return kernel{name: fmt.Sprintf("panelProduct%sBy%d", form.name, group), params: params, body: func(b *builder) {
		m := newMultiplier(b, map[bool]int{false: form.words(), true: 8}[form.table], chunkWords/2)
		codes, scales, biases, x := b.arg("codes"), b.arg("scales"), b.arg("biases"), b.arg("x")
		read, factor, totals := form.reader(b, codes), b.floatArg("biasFactor"), b.variables(2, number(0))
		ahead, pace := b.clone(codes), b.arg("pace")
		b.repeat("chunks", 1, func() {
			b.prefetchAhead(ahead, (form.words()+1)*b.vector)
			b.skip(ahead, pace, 1)
			sums := b.variables(2, bits(0))
			for t := range chunkWords {
				m.prepare(read(t))(sums[2*t/chunkWords], wordAt(x, 4*t))
			}
			if sums = []value{m.total(sums[0]), m.total(sums[1])}; group == 32 {
				sums = []value{b.do(opAddInt, sums...)}
			}
			for half, sum := range sums {
				scale := b.hold(at(scales, half*b.vector))
				b.accumulate(opFMA, totals[0], b.mul(b.do(opFromInt, sum), scale), wordAt(x, recordScale))
				b.accumulate(opFMA, totals[1], m.bias(at(biases, half*b.vector), scale, factor), wordAt(x, sumOffset(group, half)))
			}
			b.advance(form.words()*b.vector, codes)
			b.advance(len(sums)*b.vector, scales, biases)
			b.advance(recordBytes, x)
		})
		b.store(at(b.arg("dst"), 0), b.add(totals[0], totals[1]))
	}}
}

func unpackPanel(form codeForm) kernel {
	params := []param{slice("dst", "uint32", "chunks*8*Lanes"), form.codesParam(), gridParam, integer("chunks")}
	return kernel{name: "unpackPanel" + form.name, params: params, body: func(b *builder) {
		dst, codes := b.arg("dst"), b.arg("codes")
		read := form.reader(b, codes)
		b.repeat("chunks", 1, func() {
			b.prefetchAhead(codes, form.words()*b.vector)
			for t := range chunkWords {
				b.store(at(dst, t*b.vector), read(t))
			}
			b.advance(form.words()*b.vector, codes)
			b.advance(chunkWords*b.vector, dst)
		})
	}}
}

// roundActivations turns panels of chunks into panels of records.
func roundActivations(b *builder) {
	dst, x := b.arg("dst"), b.arg("x")
	b.repeat("panels", 1, func() {
		largest, scan := b.variable(number(0)), b.clone(x)
		b.times(chunkWords, func() {
			magnitude := func(i int) value { return b.abs(at(scan, i*b.vector)) }
			// Compared as integers, a NaN is the largest, so it reaches the scale and the product.
			b.accumulate(opMaxInt, largest, b.do(opMaxInt, b.do(opMaxInt, magnitude(0), magnitude(1)), b.do(opMaxInt, magnitude(2), magnitude(3))))
			b.advance(4*b.vector, scan)
		})
		scale := b.div(largest, number(127))
		inverse, sums := b.quotient(number(1), scale), b.variables(2, bits(0))
		for _, sum := range sums {
			b.times(chunkWords/2, func() {
				word := b.variable(bits(0))
				for i := range 4 {
					code := b.do(opToInt, b.mul(inverse, at(x, i*b.vector)))
					b.accumulate(opAddInt, sum, code)
					b.accumulate(opOr, word, b.shift(b.and(code, bits(0xff)), 8*i))
				}
				b.store(at(dst, 0), word)
				b.advance(b.vector, dst)
				b.advance(4*b.vector, x)
			})
		}
		b.store(at(dst, 0), scale)
		for i, sum := range []value{b.do(opAddInt, sums...), sums[0], sums[1]} {
			b.store(at(dst, (i+1)*b.vector), b.mul(b.do(opFromInt, sum), scale))
		}
		b.advance(4*b.vector, dst)
	})
}

func expandScales(b *builder) {
	dst, steps, units, zero := b.arg("dst"), b.arg("steps"), b.arg("units"), b.floatArg("zero")
	b.repeat("groups", 1, func() {
		unit := widenF16(b, halvesAt(units, 0))
		b.eachValue(4, []*register{dst}, func(i int, v []value) {
			b.store(v[0], b.mul(b.sub(b.do(opFromInt, value{kind: inBytes, reg: steps, offset: i * b.lanes}), zero), unit))
			if i == 3 {
				b.advance(4*b.lanes, steps)
			}
		})
		b.advance(2*b.lanes, units)
	})
}

func intProductKernels() []kernel {
	kernels := []kernel{
		{
			name:   "roundActivations",
			params: []param{slice("dst", "uint32", "panels*12*Lanes"), floats("x", "panels*32*Lanes"), integer("panels")},
			body:   roundActivations,
		},
		groupKernel("ExpandScales", "sets dst = (step - zero)·unit, from a byte for each value and a half float\nfor each group. The size is a multiple of 4.",
			expandScales, perValue("dst"), slice("steps", "byte", "groups*size*Lanes"), slice("units", "byte", "2*groups*Lanes"), float("zero")),
	}
	for _, form := range codeForms {
		kernels = append(kernels, panelProduct(form, 16), panelProduct(form, 32), unpackPanel(form))
	}
	for _, codeBits := range []int{4, 7, 8} {
		kernels = append(kernels, intTile(codeBits, 16), intTile(codeBits, 32))
	}
	return kernels
}
