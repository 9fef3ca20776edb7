package quant

import "gqtui/internal/simd"

// A tile is blocks on their way from weights to codes. Its arrays are in lane order.
type tile struct {
	blocks
	device  Device
	options Options

	values, importance []float32
	work               []float32 // the values in units of their scale, and later the decoded values
	excess             []float32

	// For each group.
	lows, highs, energies []float32
	peaks, zeros, temp    []float32

	trial     Trial
	onLattice latticeTile
}

// load takes the weights of all the tile's records, and describes each group.
func (t *tile) load(values []float32) {
	resizeAll(t.weights(), &t.values, &t.work)
	t.toLanes(t.values, values)
	t.describe()
}

func (t *tile) describe() {
	resizeAll(len(t.Scales), &t.lows, &t.highs, &t.energies, &t.peaks, &t.zeros, &t.temp)
	clear(t.zeros)
	simd.Describe(t.lows, t.highs, t.energies, t.values, t.group, t.groupShape().Vectors)
	simd.Scale(t.temp, t.lows, -1)
	simd.IfLess(t.peaks, t.highs, t.temp, t.lows, t.highs)
}

// choose fills every field by the method of the options.
func (t *tile) choose() error {
	switch {
	case t.lattice != nil:
		t.chooseOnLattice()
		return nil
	case t.options.Method == Search:
		if err := t.searchScaling(); err != nil {
			return err
		}
	case t.nearest != nil:
		t.nearest(t)
		t.quantizeWork()
		t.encodeScaling()
		return nil
	default:
		t.startAt(t.Scaling, t.search.starts[0])
		t.eachSide(func(s side) {
			s.chooseUnits()
			s.makeStorable(s.values, s.values, 0)
		})
	}
	t.encodeScaling()
	t.quantize()
	return nil
}

func (t *tile) quantize() {
	t.grid.rounding.Quantize(t.fields[codeField], t.values, t.Scales, t.Biases, t.groupShape())
}

// quantizeWork rounds work, which is in units of the scale already.
func (t *tile) quantizeWork() {
	simd.Offset(t.temp, t.zeros, 1)
	t.grid.rounding.Quantize(t.fields[codeField], t.work, t.temp, t.zeros, t.groupShape())
}
