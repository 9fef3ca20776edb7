package quant

import (
	"math"

	"gqtui/internal/simd"
)

// A rule is an upstream quantizer that rounds plainly. It sets the scales and biases,
// and leaves in work the values in units of the scale, with ties decided. Each follows
// its upstream operation by operation, since one rounding more or less changes bytes.
type rule func(*tile)

// timesInverse is how ggml scales: by the reciprocal of the scale before it is narrowed.
func (t *tile) timesInverse() {
	simd.Invert(t.temp, t.Scales, 1)
	simd.MulGroups(t.work, t.values, t.temp, t.Biases, t.group, t.groupShape().Vectors)
}

func (t *tile) overScale() {
	simd.DivideGroups(t.work, t.values, t.Scales, t.Biases, t.group, t.groupShape().Vectors)
}

// byPeak is Q4_0's and Q5_0's: the first largest value takes the lowest level.
func byPeak(t *tile) {
	simd.Peaks(t.peaks, t.values, t.group, t.groupShape().Vectors)
	simd.DivideBy(t.Scales, t.peaks, t.grid.rounding.Low)
	t.timesInverse()
	simd.RoundHalfUp(t.work, t.work, t.grid.rounding.Zero)
}

// byRange is Q4_1's and Q5_1's.
func byRange(t *tile) {
	t.scaleToRange()
	copy(t.Biases, t.lows)
	t.timesInverse()
	simd.RoundHalfUp(t.work, t.work, 0)
}

// byMagnitude is Q8_0's and the TQ types'.
func byMagnitude(t *tile) {
	t.scaleToMagnitude()
	t.timesInverse()
	simd.BreakTiesOutward(t.work, t.work)
}

func (t *tile) scaleToRange() {
	simd.AddScaled(t.Scales, t.highs, t.lows, -1)
	simd.DivideBy(t.Scales, t.Scales, t.grid.rounding.High)
}

func (t *tile) scaleToMagnitude() {
	simd.Abs(t.Scales, t.peaks)
	simd.DivideBy(t.Scales, t.Scales, t.grid.rounding.High)
}

// byFloorExponent is ggml's MXFP4, which has no negative zero.
func byFloorExponent(t *tile) {
	for i, peak := range t.peaks {
		t.Scales[i] = floorPowerOfTwo(peak) / 4
	}
	t.timesInverse()
	simd.BreakTiesInward(t.work, t.work)
	simd.Flush(t.work, t.work, 0.25)
}

// floorPowerOfTwo goes by a float32 logarithm, which just under a power of two rounds up to it.
func floorPowerOfTwo(x float32) float32 {
	const exponentMask, nearlyNext = 0x7f800000, 0x7fff00
	bits := math.Float32bits(x)
	if bits&nearlyNext != nearlyNext {
		return math.Float32frombits(bits & exponentMask)
	}
	return float32(math.Exp2(math.Floor(float64(float32(math.Log2(math.Abs(float64(x))))))))
}

// byEdge is MLX's affine rule: the largest value is the bias, and the scale is bent so that zero has a level.
func byEdge(t *tile) {
	t.scaleToRange()
	simd.Clamp(t.Scales, t.Scales, 1e-7, math.MaxFloat32)
	simd.Scale(t.temp, t.Scales, -1)
	simd.IfLess(t.Scales, t.peaks, t.zeros, t.Scales, t.temp)
	// The scale's sign is opposite to the edge's, so the level of zero is never positive.
	zeroLevel := t.temp
	simd.Divide(zeroLevel, t.peaks, t.Scales)
	simd.Round(zeroLevel, zeroLevel)
	simd.Divide(t.spare, t.peaks, zeroLevel)
	simd.IfLess(t.Scales, zeroLevel, t.zeros, t.spare, t.Scales)
	simd.IfLess(t.Biases, zeroLevel, t.zeros, t.peaks, t.zeros)
	t.overScale()
}

// byCeilExponent is MLX's mxfp4 and mxfp8, as of 0.32.5. Version 0.31 rounded the
// exponent to the nearest, which clipped half the groups.
func byCeilExponent(t *tile) {
	t.scaleToMagnitude()
	t.toPrecision(t.Scales)
	simd.CeilPowerOfTwo(t.Scales, t.Scales)
	t.timesInverse()
}

// byFloatScale is MLX's nvfp4.
func byFloatScale(t *tile) {
	t.scaleToMagnitude()
	t.toPrecision(t.Scales)
	t.number.round(t.Scales)
	t.overScale()
	t.toPrecision(t.work)
}

func (t *tile) toPrecision(x []float32) {
	if p := t.options.Precision; p != nil && p.IsFloat() {
		p.number.round(x)
	}
}
