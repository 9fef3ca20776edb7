package cpu

import (
	"gqtui/internal/llm"
	"gqtui/internal/simd"
)

// View returns an array's own memory, so that calibration can watch a pass without ending its step.
func (s *stream) View(x llm.Array) (values simd.View, rows, cols int) {
	a := s.arrays[x]
	return a.View, a.rows, a.cols
}

// Zeros returns a new array, which may be filled through View until an operation has read it.
func (s *stream) Zeros(rows, cols int) llm.Array {
	a := s.newArray(rows, cols)
	clear(a.Values)
	return s.hold(a)
}
