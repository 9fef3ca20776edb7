package main

import "slices"

// The kernels here take `groups` vectors of groups: for each, `size` vectors of
// values, and one vector of whatever belongs to a whole group.

func perGroup(name string) param { return floats(name, "groups*Lanes") }
func perValue(name string) param { return floats(name, "groups*size*Lanes") }

var (
	groupCounts = []param{integer("size"), integer("groups")}
	gridParam   = pointer("grid", "Grid")
	// Codes take a byte each, four consecutive ones of a group in a word.
	codesParam = slice("codes", "uint32", "groups*size/4*Lanes")
)

func groupKernel(name, doc string, body func(*builder), params ...param) kernel {
	return kernel{name, doc, slices.Concat(params, groupCounts), body}
}

// eachGroup runs body with each named array's vector for the group.
func (b *builder) eachGroup(arrays []string, body func(v []value)) {
	values := make([]value, len(arrays))
	for i, name := range arrays {
		values[i] = at(b.arg(name), 0)
	}
	b.repeat("groups", 1, func() {
		body(values)
		for _, v := range values {
			b.advance(b.vector, v.reg)
		}
	})
}

// eachValue walks pointers through one group, unroll vectors at a time.
func (b *builder) eachValue(unroll int, pointers []*register, step func(i int, v []value)) {
	b.repeat("size", unroll, func() {
		for i := range unroll {
			values := make([]value, len(pointers))
			for j, p := range pointers {
				values[j] = at(p, i*b.vector)
			}
			step(i, values)
		}
		b.advance(unroll*b.vector, pointers...)
	})
}

func describe(b *builder) {
	x := b.arg("x")
	b.eachGroup([]string{"lows", "highs", "energies"}, func(out []value) {
		low, high, energies := b.variable(at(x, 0)), b.variable(at(x, 0)), b.variables(2, number(0))
		b.eachValue(4, []*register{x}, func(i int, v []value) {
			value := b.hold(v[0])
			b.accumulate(opMin, low, value)
			b.accumulate(opMax, high, value)
			b.accumulate(opFMA, energies[i%2], value, value)
		})
		b.store(out[0], low)
		b.store(out[1], high)
		b.store(out[2], b.add(energies[0], energies[1]))
	})
}

func peaks(b *builder) {
	x := b.arg("x")
	b.eachGroup([]string{"dst"}, func(out []value) {
		peak, largest := b.variable(number(0)), b.variable(number(0))
		b.eachValue(1, []*register{x}, func(_ int, v []value) {
			value := b.hold(v[0])
			magnitude := b.abs(value)
			b.set(peak, b.ifLess(largest, magnitude, value, peak))
			b.accumulate(opMax, largest, magnitude)
		})
		b.store(out[0], peak)
	})
}

func spread(b *builder) {
	dst := b.arg("dst")
	b.eachGroup([]string{"src"}, func(in []value) {
		shared := b.hold(in[0])
		b.eachValue(1, []*register{dst}, func(_ int, v []value) { b.store(v[0], shared) })
	})
}

// groupMapping sets dst to a function of x and of its group's entry in each array.
func groupMapping(name, doc string, arrays []string, f func(b *builder, x value, group []value) value) kernel {
	params := []param{perValue("dst"), perValue("x")}
	for _, array := range arrays {
		params = append(params, perGroup(array))
	}
	return groupKernel(name, doc, func(b *builder) {
		pointers := []*register{b.arg("dst"), b.arg("x")}
		b.eachGroup(arrays, func(in []value) {
			group := make([]value, len(in))
			for i := range in {
				group[i] = b.hold(in[i])
			}
			b.eachValue(4, pointers, func(_ int, v []value) { b.store(v[0], f(b, b.hold(v[1]), group)) })
		})
	}, params...)
}

func quantize(kind gridKind) kernel {
	return groupKernel("quantizeTo"+kind.name, "", func(b *builder) {
		grid, codes, x := kind.load(b), b.arg("codes"), b.arg("x")
		// Codes are added into their word, so that the borrows of negative ones cancel against this.
		zeros := bits(0)
		if kind.name == "Integers" {
			zeros = b.do(opToInt, b.gridField(gridZero))
			zeros = b.or(zeros, b.shift(zeros, 8))
			zeros = b.or(zeros, b.shift(zeros, 16))
		}
		b.eachGroup([]string{"scales", "biases"}, func(group []value) {
			inverse, bias := b.quotient(number(1), group[0]), b.hold(group[1])
			word := zeros
			b.eachValue(4, []*register{x}, func(i int, v []value) {
				code := b.shift(grid.code(b.mul(b.sub(v[0], bias), inverse)), 8*i)
				if word = b.do(opAddInt, code, word); i == 3 {
					b.store(at(codes, 0), word)
					b.advance(b.vector, codes)
				}
			})
		})
	}, codesParam, perValue("x"), perGroup("scales"), perGroup("biases"), gridParam)
}

// dequantize rounds the product and the sum apart, as the reference decoders do.
func dequantize(kind string) kernel {
	return groupKernel("dequantizeFrom"+kind, "", func(b *builder) {
		dst, codes, pitch := b.arg("dst"), b.arg("codes"), b.arg("pitch")
		level := func(code value) value { return decodeE4M3(b, code) }
		if kind != "E4M3" {
			zero := b.gridField(gridZero)
			level = func(code value) value { return b.sub(b.do(opFromInt, code), zero) }
		}
		word := func() value { return b.hold(at(codes, 0)) }
		if kind == "Table" {
			table := b.table(b.arg("grid"), gridTable)
			word = func() value { return b.do(opLookup, table, at(codes, 0)) }
		}
		b.eachGroup([]string{"scales", "biases"}, func(group []value) {
			scale, bias := b.hold(group[0]), b.hold(group[1])
			b.repeat("size", 4, func() {
				four := word()
				for i := range 4 {
					b.store(at(dst, 0), b.add(b.mul(level(b.and(b.shift(four, -8*i), bits(0xff))), scale), bias))
					b.skip(dst, pitch, 4)
				}
				b.advance(b.vector, codes)
			})
		})
	}, floats("dst", "(groups*size-1)*pitch + Lanes"), integer("pitch"), codesParam, perGroup("scales"), perGroup("biases"), gridParam)
}

func groupKernels() []kernel {
	kernels := []kernel{
		groupKernel("Describe", "finds each group's least and greatest value and its sum of squares.\nThe size is a multiple of 4.",
			describe, perGroup("lows"), perGroup("highs"), perGroup("energies"), perValue("x")),
		groupKernel("Peaks", "finds each group's first value of the greatest magnitude.", peaks, perGroup("dst"), perValue("x")),
		groupKernel("Spread", "repeats each vector of src size times.", spread, perValue("dst"), perGroup("src")),
		groupMapping("MulGroups", "sets dst = (x - bias)·factor. The size is a multiple of 4.", []string{"factors", "biases"},
			func(b *builder, x value, group []value) value { return b.mul(b.sub(x, group[1]), group[0]) }),
		groupMapping("DivideGroups", "sets dst = (x - bias)/divisor, or zero where that is zero or subnormal.\nThe size is a multiple of 4.",
			[]string{"divisors", "biases"},
			func(b *builder, x value, group []value) value { return b.quotient(b.sub(x, group[1]), group[0]) }),
		dequantize("Integers"), dequantize("Table"), dequantize("E4M3"),
	}
	for _, kind := range gridKinds {
		kernels = append(kernels, quantize(kind))
	}
	return kernels
}
