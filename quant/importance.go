package quant

import (
	"math"
	"slices"

	"gqtui/internal/simd"
)

// GuessImportance estimates, from the weights alone, how much an error in each column
// will hurt a model. It returns nil if it can't tell.
//
// A few of a layer's inputs carry most of its signal, and training leaves their columns
// much smaller or much larger than the rest. So a column counts for more the further its
// energy is from the median, either way. Only evenly spaced rows are read.
func GuessImportance(source Source) []float32 {
	const (
		leastRows, runs, rowsInRun = 32, 32, 8
		mostRatio                  = 10
	)
	_, rows, cols := source.Form()
	if rows < leastRows || cols == 0 {
		return nil
	}
	energies, run := make([]float32, cols), make([]float32, rowsInRun*cols)
	sampled := min(runs, rows/rowsInRun)
	for i := range sampled {
		first := i * rows / sampled
		DecodeRows(run, source, first, first+rowsInRun)
		for values := range slices.Chunk(run, cols) {
			// Each row has the same say, however large it is.
			if energy := simd.Dot(values, values); energy > 0x1p-100 && simd.IsFinite(energy) {
				simd.MulScaled(values, values, values, 1/energy)
				simd.Add(energies, energies, values)
			}
		}
	}
	typical := sampleMedian(energies, run)
	if typical == 0 {
		return nil
	}
	// What sampling alone would explain, two standard errors, counts for nothing.
	noise := 1 + 2*float32(math.Sqrt(2/float64(sampled*rowsInRun)))
	for col, energy := range energies {
		ratio := min(max(energy/typical/noise, typical/energy/noise, 1), mostRatio)
		energies[col] = ratio * ratio
	}
	return energies
}

// sampleMedian takes the median of a few hundred evenly spaced values.
func sampleMedian(x, scratch []float32) float32 {
	sample := scratch[:min(len(x), 255)]
	for i := range sample {
		sample[i] = x[i*len(x)/len(sample)]
	}
	slices.Sort(sample)
	return sample[len(sample)/2]
}

// UsesImportance reports whether Options.Importance changes what a method gives.
func (s *Scheme) UsesImportance(method Method) bool {
	return method == Search && !s.IsFloat() && !s.perTensor()
}

func (o Options) importanceOf(col int) float32 {
	if o.Importance == nil {
		return 1
	}
	return o.Importance[col]
}

// columnWeights lays a tensor's importance out as tiles have their values.
type columnWeights struct {
	repeated []float32 // the columns over and over, so that a tile may start at any
	cols     int
	lanes    []float32
	column   int // where lanes starts
}

// reset takes the importance of each column, or nil for all alike.
func (c *columnWeights) reset(importance []float32) {
	if importance == nil {
		importance = []float32{1, 1, 1, 1}
	}
	c.repeated, c.cols, c.lanes = append(c.repeated[:0], importance...), len(importance), c.lanes[:0]
}

// of returns the importance of the blocks that start at a weight.
func (c *columnWeights) of(b *blocks, first int) []float32 {
	if column := first % c.cols; column != c.column || len(c.lanes) < b.weights() {
		for len(c.repeated) < column+b.weights() {
			c.repeated = append(c.repeated, c.repeated[:c.cols]...)
		}
		c.lanes, c.column = simd.Resize(c.lanes, b.weights()), column
		b.toLanes(c.lanes, c.repeated[column:])
	}
	return c.lanes[:b.weights()]
}
