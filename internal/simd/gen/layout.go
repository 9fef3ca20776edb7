package main

// quadBytes is the size of the four words that are transposed together.
const quadBytes = 16

// transpose exchanges rows and columns within each run of four lanes.
func (b *builder) transpose(v []value) []value {
	low01, high01 := b.do(opZipLow, v[0], v[1]), b.do(opZipHigh, v[0], v[1])
	low23, high23 := b.do(opZipLow, v[2], v[3]), b.do(opZipHigh, v[2], v[3])
	return []value{
		b.do(opZipPairsLow, low01, low23), b.do(opZipPairsHigh, low01, low23),
		b.do(opZipPairsLow, high01, high23), b.do(opZipPairsHigh, high01, high23),
	}
}

// gatherQuad returns four words of each record, one vector for each word.
func (b *builder) gatherQuad(first, stride *register) []value {
	if b.lanes == 1 {
		return []value{at(first, 0), at(first, 4), at(first, 8), at(first, 12)}
	}
	record := b.clone(first)
	quads := []value{newVector(), newVector(), newVector(), newVector()}
	for lane := range b.lanes {
		b.out.loadQuad(quads[lane%4].reg, record, lane/4)
		b.skip(record, stride, 1)
	}
	return b.transpose(quads)
}

func (b *builder) scatterQuad(first, stride *register, words []value) {
	if b.lanes == 1 {
		for i, word := range words {
			b.store(at(first, 4*i), word)
		}
		return
	}
	record, quads := b.clone(first), b.transpose(words)
	for lane := range b.lanes {
		b.out.storeQuad(record, quads[lane%4].reg, lane/4)
		b.skip(record, stride, 1)
	}
}

func gather(b *builder) {
	dst, panel, stride, pitch := b.arg("dst"), b.arg("records"), b.arg("stride"), b.arg("pitch")
	b.repeat("panels", 1, func() {
		first := b.clone(panel)
		b.repeat("quads", 1, func() {
			for _, word := range b.gatherQuad(first, stride) {
				b.store(at(dst, 0), word)
				b.skip(dst, pitch, 4)
			}
			b.advance(quadBytes, first)
		})
		b.skip(panel, stride, b.lanes)
	})
}

// scatter writes the last quads first, so that what they spill into the next record is overwritten.
func scatter(b *builder) {
	panel, src, stride, quads := b.arg("records"), b.arg("src"), b.arg("stride"), b.arg("quads")
	b.repeat("panels", 1, func() {
		b.skip(src, quads, 4*b.vector)
		first, words := b.clone(panel), b.clone(src)
		b.skip(first, quads, quadBytes)
		b.repeat("quads", 1, func() {
			b.advance(-quadBytes, first)
			b.advance(-4*b.vector, words)
			quad := make([]value, 4)
			for i := range quad {
				quad[i] = b.hold(at(words, i*b.vector))
			}
			b.scatterQuad(first, stride, quad)
		})
		b.skip(panel, stride, b.lanes)
	})
}

// moveBits follows the fields of simd.move.
func moveBits(b *builder) {
	const from, to, left, right, mask, flip, moveBytes = 0, 4, 8, 12, 16, 20, 24
	move, dstWords, srcWords := b.arg("moves"), b.arg("dstPitch"), b.arg("srcPitch")
	row := func(array string, field int) *register {
		p, index := b.arg(array), &register{class: countClass}
		b.out.loadIndex(index, move, field)
		b.skip(p, index, b.vector)
		return p
	}
	b.repeat("count", 1, func() {
		src, dst := row("src", from), row("dst", to)
		field := func(offset int) value { return b.hold(wordAt(move, offset)) }
		up, down, kept, flipped := field(left), field(right), field(mask), field(flip)
		b.repeat("panels", 1, func() {
			moved := b.and(b.do(opRightBy, b.do(opLeftBy, at(src, 0), up), down), kept)
			b.store(at(dst, 0), b.do(opXor, b.do(opXor, moved, flipped), at(dst, 0)))
			b.skip(src, srcWords, 4)
			b.skip(dst, dstWords, 4)
		})
		b.advance(moveBytes, move)
	})
}

func layoutKernels() []kernel {
	records := param{name: "records", goType: anyType, length: "(panels*Lanes-1)*stride + 16*quads"}
	return []kernel{
		{
			"Gather", "interleaves records that lie stride bytes apart into panels, taking 16·quads\nbytes of each. The vectors that it writes lie pitch words apart.",
			[]param{
				slice("dst", "uint32", "(4*quads*panels-1)*pitch + Lanes"), integer("pitch"),
				records, integer("stride"), integer("quads"), integer("panels"),
			},
			gather,
		},
		{
			"Scatter", "undoes a Gather whose pitch is Lanes. Records may be up to 15 bytes shorter\nthan their quads; only the last one's excess is left behind.",
			[]param{records, integer("stride"), slice("src", "uint32", "4*quads*panels*Lanes"), integer("quads"), integer("panels")},
			scatter,
		},
		{
			name: "moveBits",
			params: []param{
				slice("dst", "uint32", "panels*dstPitch"), integer("dstPitch"), slice("src", "uint32", "panels*srcPitch"), integer("srcPitch"),
				slice("moves", "move", "count"), integer("panels"), derived("count", "len(moves)"),
			},
			body: moveBits,
		},
	}
}
