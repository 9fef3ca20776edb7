package dense

import (
	"errors"
	"math"
	"sync"
)

// ErrIndefinite says that a matrix has no Cholesky factor.
var ErrIndefinite = errors.New("the matrix is not positive definite")

var blocks = sync.Pool{New: func() any { return new(Matrix) }}

// InvertRoot implements Device. Each band of rows is finished in turn.
func (team Team) InvertRoot(m Matrix) error {
	var earlier Matrix
	inverse := New(Edge, Edge)
	for band := 0; band < m.Rows; band += Edge {
		earlier.Transpose(m.Part(0, band, band, Edge))
		reduce := func(dst *Matrix, col int) {
			from := 0
			if col < band {
				from = col // L⁻¹ is zero above
			}
			dst.Reset(Edge, Edge)
			dst.AddProduct(earlier.Part(0, from, Edge, band-from), m.Part(from, col, band-from, Edge))
			dst.Add(m.Part(band, col, Edge, Edge), -1)
		}
		if reduce(&inverse, band); !invertNegatedRoot(inverse) {
			return ErrIndefinite
		}
		err := team(m.Cols/Edge, func(i int) {
			block, reduced := m.Part(band, i*Edge, Edge, Edge), blocks.Get().(*Matrix)
			defer blocks.Put(reduced)
			if i*Edge != band {
				reduce(reduced, i*Edge)
			}
			for row := range Edge {
				clear(block.Row(row))
			}
			if i*Edge == band {
				block.Add(inverse, -1)
			} else {
				block.AddProduct(inverse, *reduced)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// invertNegatedRoot turns the upper triangle of -L·Lᵀ, of one edge, into -L⁻¹.
func invertNegatedRoot(m Matrix) bool {
	var rows [Edge][2 * Edge]float64 // eliminating H beside the identity gives Lᵀ beside L⁻¹
	for i := range Edge {
		row := &rows[i]
		for col, value := range m.Row(i) {
			row[col] = -float64(value)
		}
		row[Edge+i] = 1
		for k := range i {
			for col := i; col <= Edge+k; col++ {
				row[col] -= rows[k][i] * rows[k][col]
			}
		}
		if !(row[i] > 0) {
			return false
		}
		factor := 1 / math.Sqrt(row[i])
		for col := range row {
			row[col] *= factor
		}
		for col := range Edge {
			m.Row(i)[col] = -float32(row[Edge+col])
		}
	}
	return true
}
