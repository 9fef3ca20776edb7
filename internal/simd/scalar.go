package simd

import "math"

// CeilDiv returns how many units of size b cover a.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

// RoundUp returns the least multiple of b that is at least a.
func RoundUp(a, b int) int { return CeilDiv(a, b) * b }

// IsFinite reports whether x is neither NaN nor infinite.
func IsFinite[T float32 | float64](x T) bool { return math.Abs(float64(x)) <= math.MaxFloat64 }
