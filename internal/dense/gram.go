package dense

import "gqtui/internal/simd"

// PackedRows is how many rows are best packed together: a strip of them fills half of the first cache.
const PackedRows = 256

// Packed is some rows in seven bits, with a scale for each column. Over many rows the
// rounding averages out, and integer products are two to four times as fast as those of floats.
type Packed struct {
	codes, offsets []uint32
	scales         []float32
	quads          int
}

// Pack rounds the rows of a padded matrix.
func Pack(x Matrix) Packed {
	cols, width, quads := simd.RoundUp(x.Cols, Edge), simd.StripWidth(), simd.CeilDiv(x.Rows, 4)
	p := Packed{make([]uint32, cols*quads), make([]uint32, cols), make([]float32, cols), quads}
	for col := 0; col < cols; col += simd.Lanes {
		simd.PackColumns(p.from(col, width), p.scales[col:], p.offsets[col:], x.From(0, col).Values, x.Pitch, quads)
	}
	return p
}

func (p Packed) from(col, width int) []uint32 { return p.codes[col/width*width*p.quads+col%width:] }

// AddGram implements Device.
func (team Team) AddGram(m Matrix, rows []Packed, first int) error {
	const side = 4 * Edge // a square of this stays in the second cache while all the rows pass
	var corners [][2]int
	for left := 0; left < m.Cols; left += side {
		for top := 0; top <= left; top += side {
			corners = append(corners, [2]int{top, left})
		}
	}
	return team(len(corners), func(i int) {
		top, left, width := corners[i][0], corners[i][1], simd.StripWidth()
		right := min(left+side, m.Cols)
		for _, p := range rows {
			for col := left; col < right; col += width {
				b := first + col
				for row := top; row < min(top+side, col+width); row += simd.GramTileRows {
					a := first + row
					simd.GramTile(m.From(row, col).Values, m.Pitch, p.quads,
						p.from(a, width), p.scales[a:], p.offsets[a:], p.from(b, width), p.scales[b:], p.offsets[b:])
				}
			}
		}
		var below Matrix
		for col := left; col < right; col += Edge {
			for row := top; row < min(top+side, col+Edge); row += Edge {
				m.mirror(row, col, &below)
			}
		}
	})
}

// mirror copies what a block has above the diagonal to the block that faces it.
func (m Matrix) mirror(row, col int, scratch *Matrix) {
	scratch.Transpose(m.Part(row, col, Edge, Edge))
	for i := range Edge {
		count := Edge
		if row == col {
			count = i
		}
		copy(m.From(col+i, row).Values[:count], scratch.Row(i))
	}
}
