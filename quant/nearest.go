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

// byFloorExponent is ggml's MXFP4.
func byFloorExponent(t *tile) {
	for i, peak := range t.peaks {
		t.Scales[i] = powerOfTwo(math.Floor(float64(log2(peak))) - 2)
	}
	t.timesInverse()
	simd.BreakTiesInward(t.work, t.work)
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

// byNearestExponent is MLX's mxfp4 and mxfp8. It can clip.
func byNearestExponent(t *tile) {
	t.scaleToMagnitude()
	t.toPrecision(t.Scales)
	for i, scale := range t.Scales {
		t.temp[i] = 0
		if scale != 0 {
			t.temp[i] = log2(scale)
		}
	}
	t.toPrecision(t.temp)
	simd.Round(t.temp, t.temp)
	for i, exponent := range t.temp {
		t.Scales[i] = powerOfTwo(float64(exponent))
	}
	t.overFloatScale()
}

// byFloatScale is MLX's nvfp4.
func byFloatScale(t *tile) {
	t.scaleToMagnitude()
	t.toPrecision(t.Scales)
	t.number.round(t.Scales)
	t.overFloatScale()
}

func (t *tile) overFloatScale() {
	t.overScale()
	t.toPrecision(t.work)
	if t.grid == e2m1Grid {
		simd.BreakTiesInward(t.work, t.work)
	}
}

func (t *tile) toPrecision(x []float32) {
	if p := t.options.Precision; p != nil && p.IsFloat() {
		p.number.round(x)
	}
}

func log2(x float32) float32 { return float32(math.Log2(math.Abs(float64(x)))) }

// powerOfTwo stays within what E8M0 holds.
func powerOfTwo(exponent float64) float32 {
	if exponent >= -126 {
		return math.Float32frombits(uint32(min(exponent, 127)+127) << 23)
	}
	return 0x1p-127
}
