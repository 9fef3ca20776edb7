package simd

// A GridKind is a way of rounding to levels.
type GridKind uint32

// The kinds of grid.
const (
	Integers GridKind = iota // Low to High, coded as level + Zero
	Table                    // 16 levels from a table
	E2M1                     // 4-bit floats
	E4M3                     // 8-bit floats
)

// A Grid is the levels that codes stand for. The generator knows its layout.
type Grid struct {
	Low, High float32
	Zero      float32
	// For rounding to a table: x lies between the levels i and i+1, or is nearest
	// to one of them, for i = round(x·cellScale + cellOffset).
	cellScale, cellOffset float32
	table                 [20]byte // each level + 128, with room to read from the second on
	Kind                  GridKind
}

// IntegerGrid returns the integers from low to high, whose code for 0 is zero.
func IntegerGrid(low, high, zero int) Grid {
	return Grid{Kind: Integers, Low: float32(low), High: float32(high), Zero: float32(zero)}
}

// TableGrid returns a grid of up to 16 levels, for decoding.
func TableGrid(levels ...int8) Grid {
	grid := Grid{Kind: Table, Low: float32(levels[0]), High: float32(levels[len(levels)-1]), Zero: 128}
	for code, level := range levels {
		grid.table[code] = byte(int(level) + 128)
	}
	return grid
}

// WithCells lets a table of 16 rising levels be rounded to. The boundary between
// levels i and i+1 must lie in the i-th of the cells that start at first.
func (g Grid) WithCells(first, width float32) Grid {
	g.cellScale, g.cellOffset = 1/width, -first/width-0.5
	return g
}

// Levels returns a table's levels, in order of code.
func (g *Grid) Levels() (levels [16]float32) {
	for code := range levels {
		levels[code] = float32(g.table[code]) - g.Zero
	}
	return levels
}

// Groups is a shape: Vectors vectors of groups, each of Size values, a multiple of
// 4. An array for each group has Vectors·Lanes entries.
type Groups struct{ Size, Vectors int }

// Quantize writes the code nearest to (x - bias)/scale for each value, a byte each,
// four consecutive ones of a group in a word.
func (g *Grid) Quantize(codes []uint32, x, scales, biases []float32, shape Groups) {
	kernel := [...]func([]uint32, []float32, []float32, []float32, *Grid, int, int){
		quantizeToIntegers, quantizeToTable, quantizeToE2M1, quantizeToE4M3,
	}[g.Kind]
	kernel(codes, x, scales, biases, g, shape.Size, shape.Vectors)
}

// Dequantize writes level·scale + bias for each code, in vectors pitch floats
// apart. E2M1 codes are decoded by a table.
func (g *Grid) Dequantize(dst []float32, pitch int, codes []uint32, scales, biases []float32, shape Groups) {
	kernel := [...]func([]float32, int, []uint32, []float32, []float32, *Grid, int, int){
		Integers: dequantizeFromIntegers, Table: dequantizeFromTable, E4M3: dequantizeFromE4M3,
	}[g.Kind]
	kernel(dst, pitch, codes, scales, biases, g, shape.Size, shape.Vectors)
}

// A Search finds, for each group, the candidate with the least weighted squared error.
type Search struct {
	Grid *Grid
	Groups
	Values, Importance []float32

	// Candidates holds several arrays for each group, one after another. Biases
	// are empty unless the groups have them, which needs a grid of integers.
	Candidates Scaling
	// Refit scores each candidate, and returns it, with the least-squares scale and
	// bias for the codes that it gives. The grid must be of integers or a table.
	Refit bool
	// Best receives the result: the first candidate, unless another is better.
	Best Scaling

	scratch [MaxLanes]float32
}

// Scaling is a scale and a bias for each group.
type Scaling struct{ Scales, Biases []float32 }

// Run searches.
func (s *Search) Run() {
	count := len(s.Candidates.Scales) / (s.Vectors * Lanes)
	if len(s.Candidates.Biases) > 0 {
		kernel := chooseAffine
		if s.Refit {
			kernel = fitAffine
		}
		kernel(s.Best.Scales, s.Candidates.Scales, s.Best.Biases, s.Candidates.Biases,
			s.Values, s.Importance, s.Grid, &s.scratch, count, s.Size, s.Vectors)
		return
	}
	type symmetric func(_, _, _, _ []float32, _ *Grid, _ *[MaxLanes]float32, _, _, _ int)
	kernels := [...]symmetric{chooseOnIntegers, chooseOnTable, chooseOnE2M1, chooseOnE4M3}
	if s.Refit {
		kernels = [len(kernels)]symmetric{fitOnIntegers, fitOnTable}
	}
	kernels[s.Grid.Kind](s.Best.Scales, s.Candidates.Scales, s.Values, s.Importance, s.Grid, &s.scratch, count, s.Size, s.Vectors)
}
