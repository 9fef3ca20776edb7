package main

// The offsets of simd.Grid's fields.
const (
	gridLow        = 0
	gridHigh       = 4
	gridZero       = 8
	gridCellScale  = 12
	gridCellOffset = 16
	gridTable      = 20
)

// A grid emits the rounding of values, in units of the scale, for one simd.GridKind.
type grid struct {
	level func(t value) value // the nearest level
	code  func(t value) value // its code, one in each lane; on integers, still less the code of zero
}

// A gridKind loads what its grid needs, before a kernel's loops.
type gridKind struct {
	name string
	load func(b *builder) grid
}

var gridKinds = []gridKind{
	{"Integers", integerGrid}, {"Table", tableGrid}, {"E2M1", e2m1.grid}, {"E4M3", e4m3.grid},
}

func (b *builder) gridField(offset int) value { return b.hold(wordAt(b.arg("grid"), offset)) }

func integerGrid(b *builder) grid {
	low, high := b.gridField(gridLow), b.gridField(gridHigh)
	return grid{
		level: func(t value) value { return b.do(opRound, b.clamp(t, low, high)) },
		code:  func(t value) value { return b.do(opToInt, b.clamp(t, low, high)) },
	}
}

// tableGrid cuts the line into equal cells that each hold one boundary between levels.
func tableGrid(b *builder) grid {
	cellScale, cellOffset := b.gridField(gridCellScale), b.gridField(gridCellOffset)
	lowers, uppers := b.table(b.arg("grid"), gridTable), b.table(b.arg("grid"), gridTable+1)
	bracket := func(t value) (cell, lower, upper, boundary value) {
		cell = b.do(opToInt, b.clamp(b.mulAdd(t, cellScale, cellOffset), number(0), number(14)))
		entry := func(table value) value { return b.do(opFromInt, b.and(b.do(opLookup, table, cell), bits(0xff))) }
		lower, upper = entry(lowers), entry(uppers)
		return cell, lower, upper, b.mulAdd(b.add(lower, upper), number(0.5), number(-128))
	}
	return grid{
		level: func(t value) value {
			_, lower, upper, boundary := bracket(t)
			return b.sub(b.ifLess(t, boundary, lower, upper), number(128))
		},
		code: func(t value) value {
			cell, _, _, boundary := bracket(t)
			return b.ifLess(t, boundary, cell, b.do(opAddInt, cell, bits(1)))
		},
	}
}

func (f minifloat) grid(b *builder) grid {
	return grid{
		level: func(t value) value { return f.round(b, t) },
		code:  func(t value) value { return f.encode(b, t) },
	}
}
