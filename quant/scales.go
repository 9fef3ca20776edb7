package quant

import "gqtui/internal/simd"

// A side is the scales of some blocks, or their biases: the two are stored alike.
type side struct {
	*blocks
	values, units []float32
	field         int
}

func (b *blocks) scaleSide() side { return side{b, b.Scales, b.units.Scales, scaleField} }
func (b *blocks) biasSide() side  { return b.biasSideOf(b.Scales) }

// biasSideOf is for biases that go with other scales than the blocks' own.
func (b *blocks) biasSideOf(scales []float32) side {
	if b.wholeZeros != nil {
		return side{b, b.Biases, scales, biasField}
	}
	return side{b, b.Biases, b.units.Biases, biasField}
}

func (b *blocks) eachSide(visit func(side)) {
	if visit(b.scaleSide()); b.affine() {
		visit(b.biasSide())
	}
}

func (s side) unitCodes() []uint32 { return s.fields[s.field+scaleUnitField-scaleField] }

// decodeScaling sets the scales and biases from their fields.
func (b *blocks) decodeScaling() {
	b.eachSide(func(s side) {
		if s.steps == nil {
			s.decodeNumbers(s.values, s.fields[s.field])
			return
		}
		s.decodeUnits()
		simd.DecodeInt(s.values, s.fields[s.field], s.steps.Zero)
		simd.Mul(s.values, s.values, s.units)
	})
}

// encodeScaling rounds the scales and biases into their fields, and leaves them as they are stored.
func (b *blocks) encodeScaling() {
	b.eachSide(func(s side) {
		if s.steps == nil {
			s.encodeNumbers(s.fields[s.field], s.values)
			s.decodeNumbers(s.values, s.fields[s.field])
			return
		}
		// Steps have been rounded already, by makeStorable.
		simd.Divide(s.spare, s.values, s.units)
		simd.EncodeInt(s.fields[s.field], s.spare, s.steps.Zero)
	})
}

func (b *blocks) encodeNumbers(codes []uint32, x []float32) {
	if b.global != 1 {
		simd.DivideBy(b.spare, x, b.global)
		x = b.spare
	}
	b.number.encode(codes, x)
}

func (b *blocks) decodeNumbers(dst []float32, codes []uint32) {
	b.number.decode(dst, codes)
	if b.global != 1 {
		simd.Scale(dst, dst, b.global)
	}
}

func (s side) decodeUnits() {
	units := s.spare[:len(s.unitCodes())]
	s.decodeNumbers(units, s.unitCodes())
	simd.Spread(s.units, units, s.groups(), s.panels)
}

// chooseUnits lets each block's largest value take the most steps that there are.
func (s side) chooseUnits() {
	if s.steps == nil {
		return
	}
	most := s.steps.High
	if -s.steps.Low > most {
		most = s.steps.Low
	}
	units := s.spare[:len(s.unitCodes())]
	simd.Peaks(units, s.values, s.groups(), s.panels)
	simd.DivideBy(units, units, most)
	s.number.encode(s.unitCodes(), units)
	s.decodeUnits()
}

// makeStorable sets dst to values near x that can be stored. It first moves x away
// from zero, by a number of steps where there are steps and else by a fraction of x.
func (s side) makeStorable(dst, x []float32, outward float32) {
	if s.steps != nil {
		simd.RoundToMultiple(dst, x, s.units, outward, s.steps.Low, s.steps.High)
		return
	}
	if s.wholeZeros != nil && s.field == biasField {
		simd.RoundToMultiple(dst, x, s.units, outward, -s.grid.rounding.High, 0)
		return
	}
	codes := simd.Cast[uint32](dst)
	if simd.Scale(dst, x, 1+outward); s.wholeZeros != nil {
		s.wholeZeros.round(dst)
	}
	s.encodeNumbers(codes, dst)
	s.decodeNumbers(dst, codes)
}
