package main

// The offsets of simd.Lattice's fields, and the shape of its rectangles.
const (
	latticeLevels = 0
	latticeFactor = 32
	latticeOffset = 36
	rectangleSide = 4
)

// The scratch memory, in slots that hold any vector: the keys of both halves of a point
// come first, and then the costs of a half's two parts.
const (
	slotBytes = 64
	halfSlots = 81
	partSlots = 9
)

// A key is a cost whose low bits have been replaced by a tag: the codes that incur it.
// The least key is then both the least cost, to one part in 128, and the way to it.
const tagMask = 0xffff

// A latticeSearcher emits the search for the nearest point of a lattice. An error is the
// sum of those of the point's halves, so it tabulates each half's, and then only adds.
type latticeSearcher struct {
	*builder
	dimension, levels int
	x, importance     *register // the current octet's
	inverse           value     // of its scale
}

// A term is the cost of some codes.
type term struct {
	cost value
	tag  uint32
}

func (b *builder) key(cost, tag value) value { return b.or(b.and(cost, bits(^uint32(tagMask))), tag) }

// terms returns the cost of each level for a coordinate of the point that starts at first.
func (s latticeSearcher) terms(signs value, first, coordinate int) []term {
	lattice, i := s.arg("lattice"), first+coordinate
	target := s.mul(s.inverse, at(s.x, i*s.vector))
	flipped := s.mulAdd(target, wordAt(lattice, latticeFactor), wordAt(lattice, latticeOffset))
	sign := s.or(s.sign(s.shift(signs, 28-4*i)), number(1))
	target = s.ifLess(sign, number(0), flipped, target)
	terms := make([]term, s.levels)
	for code := range terms {
		miss := s.sub(target, wordAt(lattice, latticeLevels+4*code))
		terms[code] = term{s.mul(s.mul(miss, at(s.importance, i*s.vector)), miss), uint32(code) << (coordinate%4*4 + coordinate/4*2)}
	}
	return terms
}

// eachTerm visits the costs of a quarter of a point, its first coordinate changing fastest.
func (s latticeSearcher) eachTerm(signs value, first, quarter int, visit func(i int, t term)) {
	if s.dimension == 4 {
		for i, t := range s.terms(signs, first, quarter) {
			visit(i, t)
		}
		return
	}
	lows, highs := s.terms(signs, first, 2*quarter), s.terms(signs, first, 2*quarter+1)
	for i, high := range highs {
		for j, low := range lows {
			visit(i*len(lows)+j, term{s.add(low.cost, high.cost), low.tag | high.tag})
		}
	}
}

// tabulate writes the key of every choice of codes for one half of a point.
func (s latticeSearcher) tabulate(signs value, first, half int) {
	dst, parts := s.arg("scratch"), s.arg("scratch")
	s.advance(half*halfSlots*slotBytes, dst)
	s.advance(2*halfSlots*slotBytes, parts)
	s.eachTerm(signs, first, 2*half+1, func(i int, t term) { s.store(at(parts, (partSlots+i)*slotBytes), s.key(t.cost, bits(t.tag))) })
	var inner []term
	s.eachTerm(signs, first, 2*half, func(i int, t term) {
		if s.vectors <= 16 {
			s.store(at(parts, i*slotBytes), t.cost)
			t.cost = at(parts, i*slotBytes)
		}
		inner = append(inner, t)
	})
	outer := s.clone(parts)
	s.times(len(inner), func() {
		key := s.hold(at(outer, partSlots*slotBytes))
		tag := s.and(key, bits(tagMask))
		for i, t := range inner {
			s.store(at(dst, i*slotBytes), s.key(s.add(key, t.cost), s.or(tag, bits(t.tag))))
		}
		s.advance(len(inner)*slotBytes, dst)
		s.advance(slotBytes, outer)
	})
}

// leastKey finds the best point of each rectangle from the best half on each of its sides.
func (s latticeSearcher) leastKey() value {
	scratch, rectangle, best := s.arg("scratch"), s.arg("rectangles"), s.variable(bits(signBit-1))
	least := func(side int) (key value) {
		for i := range rectangleSide {
			offset, next := &register{class: countClass}, newVector()
			s.out.loadIndex(offset, rectangle, 4*(side*rectangleSide+i))
			if s.out.loadIndexed(next.reg, scratch, offset); i > 0 {
				next = s.do(opMinInt, key, next)
			}
			key = next
		}
		return key
	}
	s.repeat("count", 2*rectangleSide, func() {
		low, high := least(0), least(1)
		s.accumulate(opMinInt, best, s.key(s.add(low, high), s.and(s.or(low, high), bits(tagMask))))
		s.advance(8*rectangleSide, rectangle)
	})
	return best
}

// nearest returns the octet's least cost under some signs, and its codes in nibbles.
func (s latticeSearcher) nearest(signs value) (cost, codes value) {
	point := func(first int) value {
		s.tabulate(signs, first, 0)
		s.tabulate(signs, first, 1)
		return s.leastKey()
	}
	low := point(0)
	if s.dimension == 8 {
		return low, s.or(s.and(low, bits(0x3333)), s.shift(s.and(low, bits(0xcccc)), 14))
	}
	high := point(4)
	return s.add(low, high), s.or(s.and(low, bits(tagMask)), s.shift(high, 16))
}

// addSums adds Σwqx and Σwq² of the octet's codes to the two vectors at sums.
func (s latticeSearcher) addSums(sums []value, codes value) {
	grid := s.arg("grid")
	cross, square := s.variable(sums[0]), s.variable(sums[1])
	for odd := range 2 {
		levels := s.do(opLookup, s.table(grid, gridTable), s.and(s.shift(codes, -4*odd), bits(0x0f0f0f0f)))
		for i := odd; i < 8; i += 2 {
			level := s.sub(s.do(opFromInt, s.and(s.shift(levels, -8*(i/2)), bits(0xff))), wordAt(grid, gridZero))
			weighted := s.mul(level, at(s.importance, i*s.vector))
			s.accumulate(opFMA, cross, weighted, at(s.x, i*s.vector))
			s.accumulate(opFMA, square, weighted, level)
		}
	}
	s.store(sums[0], cross)
	s.store(sums[1], square)
}

func (s latticeSearcher) search() {
	s.x, s.importance = s.arg("x"), s.arg("importance")
	codes, signs := s.arg("codes"), s.arg("signs")
	s.eachGroup([]string{"crosses", "squares", "scales"}, func(group []value) {
		s.inverse = s.quotient(number(1), group[2])
		s.store(group[0], number(0))
		s.store(group[1], number(0))
		s.repeat("size", 8, func() {
			record := s.variable(number(0))
			// If every cost is NaN the codes must still be a point, so the first is taken as it comes.
			unset := s.variable(number(-1))
			s.repeat("choices", 1, func() {
				cost, found := s.nearest(at(signs, 0))
				gain := s.ifLess(unset, number(0), unset, s.sub(cost, record))
				s.store(at(codes, 0), s.ifLess(gain, number(0), s.or(found, at(signs, 0)), at(codes, 0)))
				s.set(record, s.ifLess(gain, number(0), cost, record))
				s.set(unset, number(0))
				s.advance(s.vector, signs)
			})
			s.addSums(group, at(codes, 0))
			s.advance(s.vector, codes)
			s.advance(8*s.vector, s.x, s.importance)
		})
	})
}

func latticeKernel(name string, dimension, levels int) kernel {
	return groupKernel(name, "", func(b *builder) { latticeSearcher{builder: b, dimension: dimension, levels: levels}.search() },
		slice("codes", "uint32", "groups*size/8*Lanes"), perGroup("crosses"), perGroup("squares"), perGroup("scales"),
		perValue("x"), perValue("importance"), slice("signs", "uint32", "choices*groups*size/8*Lanes"), integer("choices"),
		gridParam, pointer("lattice", "Lattice"), slice("rectangles", "uint32", "count"), derived("count", "len(rectangles)"),
		floats("scratch", "latticeSlots*MaxLanes"))
}

// signsOf returns the signs of an octet in the top bits of nibbles.
func (b *builder) signsOf(x *register) value {
	signs := b.variable(bits(0))
	for i := range 8 {
		b.accumulate(opOr, signs, b.shift(b.sign(at(x, i*b.vector)), 4*i-28))
	}
	return signs
}

func octetSigns(b *builder) {
	x := b.arg("x")
	signs := b.arg("signs")
	b.repeat("octets", 1, func() {
		b.store(at(signs, 0), b.signsOf(x))
		b.advance(b.vector, signs)
		b.advance(8*b.vector, x)
	})
}

func evenSigns(b *builder) {
	const positionMask = 31
	dst, x, importance := b.arg("signs"), b.arg("x"), b.arg("importance")
	b.repeat("octets", 1, func() {
		signs := b.signsOf(x)
		odd := signs
		for _, distance := range []int{16, 8, 4} {
			odd = b.do(opXor, odd, b.shift(odd, -distance))
		}
		odd = b.and(odd, bits(8))
		least := b.variable(bits(signBit - 1))
		for i := range 8 {
			cost := b.and(b.mul(at(x, i*b.vector), at(importance, i*b.vector)), bits(signBit-1-positionMask))
			b.accumulate(opMinInt, least, b.or(cost, bits(uint32(4*i))))
		}
		b.store(at(dst, 0), b.do(opXor, signs, b.do(opLeftBy, odd, b.and(least, bits(positionMask)))))
		b.advance(b.vector, dst)
		b.advance(8*b.vector, x, importance)
	})
}

func dotGroups(b *builder) {
	pointers := []*register{b.arg("x"), b.arg("y")}
	b.eachGroup([]string{"dst"}, func(out []value) {
		sums := b.variables(2, number(0))
		b.eachValue(4, pointers, func(i int, v []value) { b.accumulate(opFMA, sums[i%2], v[0], v[1]) })
		b.store(out[0], b.add(sums[0], sums[1]))
	})
}

func latticeKernels() []kernel {
	signs, x, importance := slice("signs", "uint32", "octets*Lanes"), floats("x", "8*octets*Lanes"), floats("importance", "8*octets*Lanes")
	return []kernel{
		latticeKernel("nearestOctets", 8, 3), latticeKernel("nearestQuads", 4, 8),
		{
			"OctetSigns", "writes the signs of each eight vectors of x in the top bits of a word's nibbles.",
			[]param{signs, x, integer("octets")}, octetSigns,
		},
		{
			"EvenSigns", "is OctetSigns, except that an odd count of negatives is made even by flipping\nthe sign that costs least.",
			[]param{signs, x, importance, integer("octets")}, evenSigns,
		},
		groupKernel("DotGroups", "sums x·y over each group. The size is a multiple of 4.", dotGroups, perGroup("dst"), perValue("x"), perValue("y")),
	}
}
