package quant

import "gqtui/internal/simd"

// A Group is weights of one row that share a scale. Each is stored as a code,
// which is given here as the level that it stands for: weight = level·Scale + Bias.
type Group struct {
	First       int // column
	Levels      []float32
	Scale, Bias float32
}

// GroupAt returns the group that holds a column of the first row. The scheme must not be a float.
func (m Matrix) GroupAt(col int) Group {
	row := m.Slice(0, 1).carried(new(Matrix))
	f := row.Scheme.format
	record := col / f.record * f.record
	var b blocks
	b.shape(f, 1, row.GlobalAt(0))
	b.read(row.run(record, min(f.record, row.Cols-record)))

	within := (col - record) / f.group
	g := Group{First: record + within*f.group, Scale: b.Scales[within*simd.Lanes], Bias: b.Biases[within*simd.Lanes]}
	for i := range b.Scales {
		b.Scales[i], b.Biases[i] = 1, 0
	}
	lanes := make([]float32, b.weights())
	b.dequantize(lanes)
	for i := range min(f.group, m.Cols-g.First) {
		g.Levels = append(g.Levels, lanes[(within*f.group+i)*simd.Lanes])
	}
	return g
}
