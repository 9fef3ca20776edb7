package quant

import (
	"math"

	"gqtui/internal/simd"
)

// A Compensator encodes rows a column at a time, and moves the later columns to make up
// for each one's rounding, as GPTQ does. Scales are searched only when their group's turn
// comes, and each candidate is judged with that feedback. It serves one goroutine.
type Compensator struct {
	*Coupling
	tries int

	// A strip of rows for each column, in the coupling's order.
	targets, misses []float32
	costs           []float32

	record, group tile
	groupFormat   blockFormat
	carry         simd.Carry
	best, trying  simd.Scaling
	least         []float32 // the cost of best
	rowScales     []float32 // empty, unless each serves a whole row

	rows           []float32
	column, staged Matrix
}

// NewCompensator returns one that tries about so many scalings of each group beyond the usual.
func NewCompensator(tries int) *Compensator {
	return &Compensator{tries: tries, record: tile{device: Native}, group: tile{device: Native}}
}

// Encode stores up to simd.StripWidth finite rows in dst, whose scheme CanCompensate and
// which has its form already. It returns each row's cost, valid until the next call.
func (c *Compensator) Encode(dst *Matrix, values []float32, coupling *Coupling, shared Shared) []float32 {
	if dst.Scheme.hasGlobal {
		dst.Global = shared.global
	}
	f, width := dst.Scheme.blocks(), simd.StripWidth()
	c.Coupling = coupling
	c.loadStrip(values, dst.Rows, dst.Cols)
	if c.rowScales = c.rowScales[:0]; dst.Scheme.rowwise != nil {
		c.scaleRows(*dst, values, shared)
	}
	c.groupFormat = *f
	c.groupFormat.record = f.group
	c.record.shape(f, width/simd.Lanes, dst.GlobalAt(0))
	c.group.shape(&c.groupFormat, width/simd.Lanes, dst.GlobalAt(0))
	for first := 0; first < dst.Cols; first += f.record {
		c.pass(first, f.record, first-first%c.Span, first)
		c.roundRecord(first)
		c.store(*dst, c.Order[first]/f.record*f.record)
	}
	return c.costs[:dst.Rows]
}

// scaleRows gives each row's largest weight the last level, before any column is rounded.
func (c *Compensator) scaleRows(dst Matrix, values []float32, shared Shared) {
	c.rowScales = simd.Resize(c.rowScales, simd.StripWidth())
	simd.Fill(c.rowScales, max(shared.scale, 0x1p-60))
	for row := 0; row < dst.Rows && !dst.Scheme.perTensor(); row++ {
		low, high := simd.Range(values[row*dst.Cols:][:dst.Cols])
		c.rowScales[row] = max(-low, high, 1e-8) / dst.Scheme.rowwise.grid.rounding.High
	}
	copyBits(dst.Scales, c.rowScales[:dst.Rows])
}

func (c *Compensator) loadStrip(values []float32, rows, cols int) {
	width := simd.StripWidth()
	resizeAll(width*cols, &c.targets, &c.misses, &c.rows)
	resizeAll(width, &c.costs, &c.least, &c.best.Scales, &c.best.Biases, &c.trying.Scales, &c.trying.Biases)
	clear(c.costs)
	clear(c.rows[copy(c.rows, values[:rows*cols]):])
	for row := 0; row < width; row += simd.Lanes {
		simd.Gather(simd.Cast[uint32](c.misses[row:]), width, c.rows[row*cols:], 4*cols, cols/4, 1)
	}
	for i, col := range c.Order {
		copy(stripAt(c.targets, i), stripAt(c.misses, col))
	}
}

func stripAt(strips []float32, i int) []float32 {
	return strips[i*simd.StripWidth():][:simd.StripWidth()]
}

// pass adds to count targets their shares of the misses [from, to).
func (c *Compensator) pass(first, count, from, to int) {
	const slab = 128 // of misses, which then stay in cache
	targets, misses := simd.View{Values: c.targets, Pitch: simd.StripWidth()}, simd.View{Values: c.misses, Pitch: simd.StripWidth()}
	for ; from < to; from += slab {
		simd.MulStrip(targets.From(first, 0), c.shares(first, from), misses.From(from, 0), count, min(slab, to-from))
	}
}

// fitTile gives a tile the targets from first on, and the scaling that suits them without feedback.
func (c *Compensator) fitTile(t *tile, first int) {
	resizeAll(t.weights(), &t.values, &t.work, &t.importance)
	weights := c.Weights
	if t.lattice != nil {
		weights = c.unaidedWeights(t.group)
	}
	for i, weight := range weights[first:][:t.record] {
		col := c.Order[first+i] % t.record
		spreadStrip(t.values, t.record, col, stripAt(c.targets, first+i))
		simd.Fill(t.importance[col*simd.Lanes:][:simd.Lanes], weight)
	}
	for panel, size := 1, t.record*simd.Lanes; panel < t.panels; panel++ {
		copy(t.importance[panel*size:], t.importance[:size])
	}
	if t.describe(); t.lattice != nil {
		t.prepareLattice()
		t.fitOnLattice()
		return
	}
	_ = t.fit() // Native does not fail
}

// spreadStrip copies a strip to the i-th vector of each panel, of which each has count.
func spreadStrip(panels []float32, count, i int, strip []float32) {
	for row := 0; row < len(strip); row += simd.Lanes {
		copy(panels[row*count+i*simd.Lanes:], strip[row:row+simd.Lanes])
	}
}

func (c *Compensator) roundRecord(first int) {
	t := &c.record
	resizeAll(t.weights(), &t.values)
	if t.steps != nil {
		c.fitTile(t, first)
		t.eachSide(side.chooseUnits)
		for row := 0; row < simd.StripWidth(); row += simd.Lanes {
			copy(c.group.units.Scales[row:][:simd.Lanes], t.units.Scales[row*t.groups():])
			copy(c.group.units.Biases[row:][:simd.Lanes], t.units.Biases[row*t.groups():])
		}
	}
	for at := first; at < first+t.record; at += t.group {
		c.pass(at, t.group, first, at)
		if t.lattice != nil {
			c.roundOnLattice(at)
		} else {
			c.roundGroup(at)
		}
	}
	if t.encodeScaling(); t.lattice == nil {
		t.quantize()
	}
}

func (c *Compensator) roundGroup(first int) {
	t := &c.record
	c.searchGroup(first)
	simd.Add(c.costs, c.costs, c.carry.Run(c.best))
	c.pass(first, t.group, first, first+t.group) // rounding these targets plainly gives the same codes
	for i := first; i < first+t.group; i++ {
		spreadStrip(t.values, t.record, c.Order[i]%t.record, stripAt(c.targets, i))
	}
	group := c.Order[first] % t.record / t.group
	spreadStrip(t.Scales, t.groups(), group, c.best.Scales)
	spreadStrip(t.Biases, t.groups(), group, c.best.Biases)
}

// roundOnLattice takes a group's points all at once, so only later groups make up for them.
func (c *Compensator) roundOnLattice(first int) {
	t, g := &c.record, &c.group
	c.fitTile(g, first)
	g.chooseOddSteps([]float32{-0.5, 0.5})
	group, words := c.Order[first]%t.record/t.group, t.group/8*simd.Lanes
	spreadStrip(t.Scales, t.groups(), group, g.Scales)
	for panel := range t.panels {
		copy(t.onLattice.best.codes[(panel*t.groups()+group)*words:][:words], g.onLattice.best.codes[panel*words:])
	}
	t.takeCodes(simd.Cast[uint32](t.onLattice.best.codes))
	t.dequantize(t.work)
	for i := first; i < first+t.group; i++ {
		c.pass(i, 1, first, i)
		miss, col := stripAt(c.misses, i), c.Order[i]%t.record
		for row := 0; row < len(miss); row += simd.Lanes {
			copy(miss[row:row+simd.Lanes], t.work[row*t.record+col*simd.Lanes:])
		}
		simd.AddScaled(miss, stripAt(c.targets, i), miss, -1)
		simd.MulScaled(c.least, miss, miss, c.Weights[i])
		simd.Add(c.costs, c.costs, c.least)
	}
}

// searchGroup tries the usual scalings, and then others ever nearer to the best so far.
func (c *Compensator) searchGroup(first int) {
	t, width := &c.group, simd.StripWidth()
	c.carry.Grid, c.carry.Shares, c.carry.Weights = &t.grid.rounding, c.shares(first, first), c.Weights[first:][:t.group]
	c.carry.Values, c.carry.Misses = c.targets[first*width:], c.misses[first*width:]
	if len(c.rowScales) > 0 {
		copy(c.best.Scales, c.rowScales)
		clear(c.best.Biases)
		return
	}
	c.fitTile(t, first)
	_ = t.roundScaling() // Native does not fail
	copy(c.best.Scales, t.Scales)
	copy(c.best.Biases, t.Biases)
	copy(c.least, c.carry.Run(c.best))
	clear(c.trying.Biases)
	for _, start := range t.search.starts {
		t.startAt(t.Scaling, start)
		c.try(t.Scaling, nudge{})
	}
	const widest, narrowest = 1.2, 0.08 // how many levels the grid's ends move
	for i := range c.tries {
		radius := widest * math.Pow(narrowest/widest, float64(i)/float64(c.tries))
		// These multiples of the plastic number's inverse powers cover a square evenly.
		_, x := math.Modf(float64(i+1) * 0.7548776662)
		_, y := math.Modf(float64(i+1) * 0.5698402910)
		c.try(c.best, nudge{float32(radius * (2*x - 1)), float32(radius * (y - 0.5))})
	}
}

// try stretches and shifts a scaling by some levels, and keeps it for the rows that it serves better.
func (c *Compensator) try(from simd.Scaling, move nudge) {
	t, to := &c.group, c.trying
	simd.Scale(t.temp, from.Scales, 1+move.scale/float32(int(1)<<(t.grid.bits-1)))
	var outward float32
	if t.steps != nil && move.scale != 0 {
		outward = float32(math.Copysign(0.4, float64(move.scale)))
	}
	t.scaleSide().makeStorable(to.Scales, t.temp, outward)
	if t.affine() {
		middle := t.grid.rounding.High / 2
		simd.AddScaled(t.temp, from.Biases, from.Scales, middle+move.bias)
		simd.AddScaled(t.temp, t.temp, to.Scales, -middle)
		t.biasSideOf(to.Scales).makeStorable(to.Biases, t.temp, 0)
	}
	costs := c.carry.Run(to)
	simd.IfLess(c.best.Scales, costs, c.least, to.Scales, c.best.Scales)
	simd.IfLess(c.best.Biases, costs, c.least, to.Biases, c.best.Biases)
	simd.IfLess(c.least, costs, c.least, costs, c.least)
}

// store packs the record of each row into dst, from a column on.
func (c *Compensator) store(dst Matrix, col int) {
	t := &c.record
	c.column.Reset(dst.Scheme, dst.Rows, t.record)
	if carrier := dst.Scheme.carrier; carrier != nil {
		c.staged.Reset(carrier.scheme, dst.Rows, t.record)
		if t.write(c.staged.run(0, dst.Rows*t.record)); dst.Scheme.rowwise != nil { // a byte a code
			for row := range dst.Rows {
				copy(dst.Data[row*dst.Cols+col:], c.staged.Slice(row, row+1).Data)
			}
			return
		}
		carrier.from(c.column, c.staged)
	} else {
		t.write(c.column.run(0, dst.Rows*t.record))
	}
	for row := range dst.Rows {
		from := c.column.run(row*t.record, t.record)
		for plane, to := range dst.run(row*dst.Cols+col, t.record) {
			copy(to, from[plane])
		}
	}
}
