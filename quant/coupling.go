package quant

import (
	"cmp"
	"slices"

	"gqtui/internal/simd"
)

// A Coupling says how errors in a matrix's columns can make up for each other. With
// misses r, a row's error is e = r - Shares·r, and it costs the sum of Weights·r².
type Coupling struct {
	// Order lists the columns as they are rounded. The other fields follow it.
	Order []int
	// Shares[j][i] is how much of column i's miss is added to column j. It is zero unless i < j.
	Shares  simd.View
	Weights []float32
}

// A Nesting is the runs of columns that a scheme must round together, widest first.
// Schemes with the same one can share a Coupling.
type Nesting [4]int

// Nesting returns the scheme's nesting. ok is false if Compensate cannot take rows of this length.
func (s *Scheme) Nesting(cols int) (nesting Nesting, ok bool) {
	if s.IsFloat() || s.rowwise != nil || !s.CanEncode() {
		return Nesting{}, false
	}
	f := s.blocks()
	return Nesting{f.record, f.group, 1, 1}, cols%f.record == 0 && f.search.starts != nil
}

// Order puts first the runs, and within them the columns, that have the most energy:
// the later that a column is rounded, the fewer are left to make up for it.
func (n Nesting) Order(energy []float32) []int {
	starts, span := []int{0}, len(energy)
	for _, size := range append(n[:], 1) {
		var inner []int
		for _, start := range starts {
			first := len(inner)
			for at := start; at < start+span; at += size {
				inner = append(inner, at)
			}
			slices.SortStableFunc(inner[first:], func(a, b int) int {
				return cmp.Compare(simd.Sum(energy[b:b+size]), simd.Sum(energy[a:a+size]))
			})
		}
		starts, span = inner, size
	}
	return starts
}
