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
	// Order lists the columns as they are rounded, as RoundingOrder nests them. The other fields follow it.
	Order []int
	// Span is the length of the blocks within which columns are coupled: all of them, or a multiple of WidestRun.
	Span int
	// Shares[j][i % Span] is how much of column i's miss is added to column j of its block. It is zero unless i < j.
	Shares  simd.View
	Weights []float32

	mutex   sync.Mutex
	unaided map[int][]float32
}

// shares returns Shares from those of column i's miss to column j on.
func (c *Coupling) shares(j, i int) simd.View { return c.Shares.From(j, i%c.Span) }

// unaidedWeights returns what a squared error costs in each column if none in its own group makes up for it.
func (c *Coupling) unaidedWeights(group int) []float32 {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.unaided == nil {
		c.unaided = map[int][]float32{}
	}
	for col := len(c.unaided[group]); col < len(c.Weights); col++ {
		misses, cost := []float32{1}, c.Weights[col]
		for later := col + 1; later%group != 0; later++ {
			miss := simd.Dot(misses, c.shares(later, col).Values)
			misses, cost = append(misses, miss), cost+c.Weights[later]*miss*miss
		}
		c.unaided[group] = append(c.unaided[group], cost)
	}
	return c.unaided[group]
}

// The columns that a scheme must round together, its blocks and their groups, are runs of a power of two between these.
const (
	WidestRun    = 256
	narrowestRun = 16
)

// CanCompensate reports whether a Compensator takes the scheme's rows of this length.
func (s *Scheme) CanCompensate(cols int) bool {
	if s.IsFloat() || s.rowwise != nil && s.rowwise.grid != e4m3Grid || !s.CanEncode() {
		return false
	}
	f := s.blocks()
	return cols%f.record == 0 && WidestRun%f.record == 0 && f.group%narrowestRun == 0
}

// RoundingOrder puts first the runs, and within them the columns, that have the most energy: the later that a
// column is rounded, the fewer are left to make up for it. It keeps every run together, and so serves every scheme.
func RoundingOrder(energy []float32) []int {
	starts, span := []int{0}, len(energy)
	for size := WidestRun; size > 0; size /= 2 {
		if span%size != 0 || 1 < size && size < narrowestRun {
			continue
		}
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
