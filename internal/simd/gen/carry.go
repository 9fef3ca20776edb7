package main

// The rows of a carry kernel's state, each a strip wide; see simd.Carry.
const (
	stateScales = iota
	stateBiases
	stateLosses
	stateInverses
)

// carryKernel rounds a group's columns in turn, each after taking its share of the earlier ones' misses.
func carryKernel(kind gridKind) kernel {
	params := []param{
		floats("misses", "size*StripWidth()"), floats("state", "4*StripWidth()"), floats("x", "size*StripWidth()"),
		floats("shares", "(size-1)*pitch + size"), integer("pitch"), floats("weights", "size"),
		gridParam, integer("size"), derived("rest", "size-1"),
	}
	return kernel{name: "carryOn" + kind.name, params: params, body: func(b *builder) {
		width, grid := b.stripVectors(), kind.load(b)
		state, x, misses, shares, weights := b.arg("state"), b.arg("x"), b.arg("misses"), b.arg("shares"), b.arg("weights")
		entry := func(row, v int) value { return at(state, (row*width+v)*b.vector) }
		for v := range width {
			b.store(entry(stateInverses, v), b.quotient(number(1), entry(stateScales, v)))
			b.store(entry(stateLosses, v), number(0))
		}
		column := func(gather func(targets []value)) {
			targets := make([]value, width)
			for v := range targets {
				targets[v] = b.variable(at(x, v*b.vector))
			}
			gather(targets)
			for v, target := range targets {
				centered := b.sub(target, entry(stateBiases, v))
				miss := b.subMul(centered, grid.level(b.mul(centered, entry(stateInverses, v))), entry(stateScales, v))
				b.store(at(misses, v*b.vector), miss)
				b.store(entry(stateLosses, v), b.mulAdd(b.mul(miss, wordAt(weights, 0)), miss, entry(stateLosses, v)))
			}
			b.advance(width*b.vector, x, misses)
			b.advance(4, weights)
			b.skip(shares, b.arg("pitch"), 4)
		}
		column(func([]value) {})
		done := &register{class: countClass}
		b.out.setScalar(done, 0)
		b.repeat("rest", 1, func() {
			b.out.addImmediate(done, 1)
			column(func(targets []value) {
				earlier, share := b.arg("misses"), b.clone(shares)
				b.loop(b.clone(done), 1, func() {
					factor := b.hold(wordAt(share, 0))
					for v, target := range targets {
						b.accumulate(opFMA, target, factor, at(earlier, v*b.vector))
					}
					b.advance(width*b.vector, earlier)
					b.advance(4, share)
				})
			})
		})
	}}
}

func carryKernels() (kernels []kernel) {
	for _, kind := range gridKinds {
		kernels = append(kernels, carryKernel(kind))
	}
	return kernels
}
