package quant

import (
	"bytes"
	"cmp"

	"gqtui/internal/simd"
)

// CanScaleRows reports whether each row has scales of its own, which are fine enough to take a small factor.
func (s *Scheme) CanScaleRows() bool {
	if s.IsFloat() || !s.CanEncode() || s.perTensor() {
		return false
	}
	// Rounding a bfloat scale and bias anew leaves 43 dB, which codes of more bits would feel.
	f := s.blocks()
	return f.number.bits >= 16 && (cmp.Or(f.wholeZeros, f.number) != bfloats || f.grid.bits <= 4)
}

// ScaleRows returns a copy with the same codes, in which each row is multiplied by
// a factor as nearly as its scales can be stored. The scheme must allow that.
func (m Matrix) ScaleRows(factors []float32) Matrix {
	m.Data, m.Scales, m.Biases = bytes.Clone(m.Data), bytes.Clone(m.Scales), bytes.Clone(m.Biases)
	if m.Scheme.rowwise != nil {
		scales := simd.Cast[float32](m.Scales)
		simd.Mul(scales, scales, factors)
		return m
	}
	withDecoder(func(d *decoder) {
		plain := m.carried(&d.carried)
		f := plain.Scheme.format
		f.eachTile(m.Rows*m.Cols, cacheWeights, func(first, count, panels int) {
			d.shape(f, panels, 1)
			d.read(plain.run(first, count))
			d.lanes = simd.Resize(d.lanes, panels*simd.Lanes)
			for record := range d.lanes {
				d.lanes[record] = factors[min((first+record*f.record)/m.Cols, m.Rows-1)]
			}
			d.eachSide(func(s side) { s.scaleRecords(d.lanes) })
			d.write(plain.run(first, count))
		})
		if c := m.Scheme.carrier; c != nil {
			c.from(m, plain)
		}
	})
	return m
}

// scaleRecords multiplies the numbers in each record's fields, and leaves any steps alone.
func (s side) scaleRecords(factors []float32) {
	codes := s.fields[s.field]
	if s.steps != nil {
		codes = s.unitCodes()
	}
	numbers, spread := s.values[:len(codes)], s.spare[:len(codes)]
	s.number.decode(numbers, codes)
	simd.Spread(spread, factors, len(codes)/len(factors), s.panels)
	simd.Mul(numbers, numbers, spread)
	s.number.encode(codes, numbers)
}
