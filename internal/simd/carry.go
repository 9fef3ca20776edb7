package simd

// A Carry rounds one group of StripWidth rows a column at a time, and passes each
// column's miss on to the later ones. Its arrays hold a strip for each column.
type Carry struct {
	Grid   *Grid
	Values []float32
	// Shares[j][i] is how much of column i's miss is added to column j, for i < j.
	Shares View
	// Weights is what a squared miss costs in each column. There are at least two.
	Weights []float32
	// Misses receives what each column was to be, less what it was rounded to.
	Misses []float32

	state [4 * 4 * MaxLanes]float32
}

// Run rounds under a scaling, and returns each row's cost, which is valid until the next call.
func (c *Carry) Run(scaling Scaling) []float32 {
	width := StripWidth()
	copy(c.state[:width], scaling.Scales)
	copy(c.state[width:2*width], scaling.Biases)
	kernel := [...]func(_, _, _, _ []float32, _ int, _ []float32, _ *Grid, _ int){
		carryOnIntegers, carryOnTable, carryOnE2M1, carryOnE4M3,
	}[c.Grid.Kind]
	kernel(c.Misses, c.state[:], c.Values, c.Shares.Values, c.Shares.Pitch, c.Weights, c.Grid, len(c.Weights))
	return c.state[2*width : 3*width]
}
