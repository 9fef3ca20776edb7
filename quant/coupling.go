package quant

import (
	"cmp"
	"slices"
	"sync"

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

	once    sync.Once
	unaided []float32
}

// unaidedWeights returns what a squared error costs in each column if none in its own group
// makes up for it. A coupling serves one nesting, and so one size of group.
func (c *Coupling) unaidedWeights(group int) []float32 {
	c.once.Do(func() {
		for col := range c.Weights {
			misses, cost := []float32{1}, c.Weights[col]
			for later := col + 1; later%group != 0; later++ {
				miss := simd.Dot(misses, c.Shares.From(later, col).Values)
				misses, cost = append(misses, miss), cost+c.Weights[later]*miss*miss
			}
			c.unaided = append(c.unaided, cost)
		}
	})
	return c.unaided
}

// A Nesting is the runs of columns that a scheme must round together, widest first.
// Schemes with the same one can share a Coupling.
type Nesting [2]int

// Nesting returns the scheme's nesting. ok is false if a Compensator cannot take rows of this length.
func (s *Scheme) Nesting(cols int) (nesting Nesting, ok bool) {
	if s.IsFloat() || s.rowwise != nil || !s.CanEncode() {
		return Nesting{}, false
	}
	f := s.blocks()
	return Nesting{f.record, f.group}, cols%f.record == 0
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
