package main

import "fmt"

// prefetchDistance is how far ahead, in bytes, a kernel that streams weights asks for them.
const prefetchDistance = 2048

// tileRows is simd.TileRows.
const tileRows = 6

// bfloatTile is the one kernel that only some instruction sets have; see simd.HasBF16.
const bfloatTile = "bfloatTile"

// stripVectors matches simd.StripWidth: the tile's sums must leave registers for one row of b.
func (b *builder) stripVectors() int { return b.vectors / 8 }

// rowPointers returns the starts of count rows that lie pitch units apart.
func (b *builder) rowPointers(array, pitch string, unit, count int) []*register {
	rows := []*register{b.arg(array)}
	for len(rows) < count {
		next := b.clone(rows[len(rows)-1])
		b.skip(next, b.arg(pitch), unit)
		rows = append(rows, next)
	}
	return rows
}

// eachOutput visits a tile of dst, whose rows are dstPitch floats apart.
func (b *builder) eachOutput(rows, vectors int, visit func(i int, place value)) {
	dst := b.arg("dst")
	for row := range rows {
		for v := range vectors {
			visit(row*vectors+v, at(dst, v*b.vector))
		}
		b.skip(dst, b.arg("dstPitch"), 4)
	}
}

// floatTile multiplies words that are floats, or pairs of bfloats.
func floatTile(name string, product op, rows int) kernel {
	params := []param{
		floats("dst", fmt.Sprintf("%d*dstPitch + StripWidth()", rows-1)), integer("dstPitch"),
		floats("a", fmt.Sprintf("%d*aPitch + depth", rows-1)), integer("aPitch"),
		floats("b", "(depth-1)*bPitch + StripWidth()"), integer("bPitch"), integer("depth"),
	}
	return kernel{name: fmt.Sprint(name, rows), params: params, body: func(b *builder) {
		width := b.stripVectors()
		sums := make([]value, rows*width)
		b.eachOutput(rows, width, func(i int, place value) { sums[i] = b.variable(place) })
		left, right, pitch := b.rowPointers("a", "aPitch", 4, rows), b.arg("b"), b.arg("bPitch")
		b.repeat("depth", 1, func() {
			strip := make([]value, width)
			for v := range strip {
				strip[v] = b.hold(at(right, v*b.vector))
			}
			for row, p := range left {
				factor := b.hold(wordAt(p, 0))
				for v := range strip {
					b.accumulate(product, sums[row*width+v], factor, strip[v])
				}
			}
			b.advance(4, left...)
			b.skip(right, pitch, 4)
		})
		b.eachOutput(rows, width, func(i int, place value) { b.store(place, sums[i]) })
	}}
}

// floatRows multiplies rows of a float format, where they lie, by one vector.
func floatRows(format string, bytes int, widen func(*builder, *register, int) value) kernel {
	const unroll = 4
	params := []param{
		floats("dst", "rows"), slice("weights", "byte", fmt.Sprint("rows*cols*", bytes)), floats("x", "cols"),
		derived("rows", "len(dst)"), derived("cols", "len(x)"),
	}
	doc := "sets dst to the product of packed " + format + " rows and x, whose length is a\nmultiple of 4·Lanes."
	return kernel{"MulRows" + format, doc, params, func(b *builder) {
		dst, weights := b.arg("dst"), b.arg("weights")
		b.repeat("rows", 1, func() {
			x, sums := b.arg("x"), b.variables(unroll, number(0))
			b.repeat("cols", unroll*b.lanes, func() {
				b.prefetchAhead(weights, unroll*b.lanes*bytes)
				for i, sum := range sums {
					b.accumulate(opFMA, sum, widen(b, weights, i*b.lanes*bytes), at(x, i*b.vector))
				}
				b.advance(unroll*b.lanes*bytes, weights)
				b.advance(unroll*b.vector, x)
			})
			b.store(wordAt(dst, 0), b.across(opAdd, b.add(b.add(sums[0], sums[1]), b.add(sums[2], sums[3]))))
			b.advance(4, dst)
		})
	}}
}

// prefetchAhead asks for as many bytes as one turn of a streaming loop reads.
func (b *builder) prefetchAhead(stream *register, bytes int) {
	for offset := 0; offset < bytes; offset += 64 {
		b.out.prefetch(stream, prefetchDistance+offset)
	}
}

func floatProductKernels() []kernel {
	kernels := []kernel{
		floatRows("F32", 4, func(_ *builder, p *register, offset int) value { return at(p, offset) }),
		floatRows("F16", 2, func(b *builder, p *register, offset int) value { return widenF16(b, halvesAt(p, offset)) }),
		floatRows("BF16", 2, func(b *builder, p *register, offset int) value { return widenBF16(b, halvesAt(p, offset)) }),
	}
	for rows := 1; rows <= tileRows; rows++ {
		kernels = append(kernels, floatTile("floatTile", opFMA, rows))
	}
	kernels = append(kernels, floatTile(bfloatTile, opDotBF16, tileRows))
	return kernels
}
