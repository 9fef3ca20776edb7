package tune

import (
	"math"
	"slices"

	"gqtui/internal/llm"
	"gqtui/internal/simd"
	"gqtui/quant"
)

// A hessian is the second moments of a matrix's inputs: a row's error e costs e·H·e.
type hessian struct {
	matrix    // nothing where only the diagonal is known
	energy    []float32
	tokens    int
	couplings map[quant.Nesting]*quant.Coupling
}

// Soften turns each column's mean squared input, as an imatrix has it, into its importance.
// A column that the text left quiet may not be so in other text.
func Soften(energy []float32) []float32 {
	importance := make([]float32, len(energy))
	usual := typical(energy)
	for i, e := range energy {
		importance[i] = min(e/usual, 1e8) + leastImportance
	}
	return importance
}

// typical returns the median, or failing that something else that is positive.
func typical(values []float32) float32 {
	sorted := slices.Sorted(slices.Values(values))
	for _, value := range []float32{sorted[len(sorted)/2], sorted[len(sorted)-1]} {
		if value > 1e-30 {
			return value
		}
	}
	return 1
}

// rescaled returns the Hessian of inputs that are divided by the scales.
func (h *hessian) rescaled(scales []float32) *hessian {
	result := &hessian{energy: slices.Clone(h.energy), tokens: h.tokens}
	simd.Divide(result.energy, result.energy, scales)
	simd.Divide(result.energy, result.energy, scales)
	result.set(h.matrix)
	for i, scale := range scales {
		simd.Divide(result.row(i), result.row(i), scales)
		simd.DivideBy(result.row(i), result.row(i), scale)
	}
	return result
}

// damping is greater the fewer tokens the correlations rest on.
func (h *hessian) damping() float32 {
	return baseDamping + sparseDamping*float32(h.rows)/float32(h.tokens)
}

// coupling factors the Hessian for the schemes of a nesting. A singular one is damped until it is not.
func (j *job) coupling(h *hessian, nesting quant.Nesting) *quant.Coupling {
	if h.couplings[nesting] != nil {
		return h.couplings[nesting]
	}
	order := nesting.Order(h.energy)
	for damping := h.damping(); ; damping *= 10 {
		if !simd.IsFinite(damping) {
			check(llm.ErrNonFinite)
		}
		if m := h.reversed(order, damping); j.invertRoot(m) {
			if h.couplings == nil {
				h.couplings = map[quant.Nesting]*quant.Coupling{}
			}
			h.couplings[nesting] = newCoupling(order, m)
			return h.couplings[nesting]
		}
	}
}

// reversed returns the damped upper triangle with the column that is rounded last first, padded by the identity.
func (h *hessian) reversed(order []int, damping float32) matrix {
	order = slices.Clone(order)
	slices.Reverse(order)
	m, floor := newMatrix(simd.RoundUp(h.rows, edge), simd.RoundUp(h.rows, edge)), floorDamping*typical(h.energy)
	for i := range m.rows {
		if i >= h.rows {
			m.row(i)[i] = 1
			continue
		}
		to, from := m.row(i)[i:], h.row(order[i])
		for k, col := range order[i:] {
			to[k] = from[col]
		}
		to[0] += damping*to[0] + floor
	}
	return m
}

// invertRoot takes the upper triangle of H = L·Lᵀ, and leaves L⁻¹ in the lower. It
// reports whether H was positive definite. Each band of rows is finished in turn.
func (j *job) invertRoot(m matrix) bool {
	var earlier matrix
	inverse := newMatrix(edge, edge)
	for band := 0; band < m.rows; band += edge {
		earlier.transpose(m.part(0, band, band, edge))
		reduce := func(dst *matrix, col int) {
			from := 0
			if col < band {
				from = col // L⁻¹ is zero above
			}
			dst.reset(edge, edge)
			dst.addProduct(earlier.part(0, from, edge, band-from), m.part(from, col, band-from, edge))
			dst.add(m.part(band, col, edge, edge), -1)
		}
		if reduce(&inverse, band); !invertNegatedRoot(inverse) {
			return false
		}
		j.each(m.cols/edge, func(w *worker, i int) {
			block := m.part(band, i*edge, edge, edge)
			if i*edge != band {
				reduce(&w.strip, i*edge)
			}
			for row := range edge {
				clear(block.row(row))
			}
			if i*edge == band {
				block.add(inverse, -1)
			} else {
				block.addProduct(inverse, w.strip)
			}
		})
	}
	return true
}

// invertNegatedRoot turns the upper triangle of -L·Lᵀ, of one edge, into -L⁻¹.
func invertNegatedRoot(m matrix) bool {
	var rows [edge][2 * edge]float64 // eliminating H beside the identity gives Lᵀ beside L⁻¹
	for i := range edge {
		row := &rows[i]
		for col, value := range m.row(i) {
			row[col] = -float64(value)
		}
		row[edge+i] = 1
		for k := range i {
			for col := i; col <= edge+k; col++ {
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
		for col := range edge {
			m.row(i)[col] = -float32(row[edge+col])
		}
	}
	return true
}

// newCoupling reads L⁻¹ backwards. Its rows are the cheapest ways to absorb each column's miss.
func newCoupling(order []int, inverse matrix) *quant.Coupling {
	n := len(order)
	c := &quant.Coupling{Order: order, Weights: make([]float32, n)}
	for i := range n {
		row := inverse.row(i)
		c.Weights[n-1-i] = 1 / (row[i] * row[i])
		simd.Scale(row, row, -1/row[i])
		clear(row[i:])
		slices.Reverse(row[:n])
	}
	for i := range n / 2 {
		a, b := inverse.row(i), inverse.row(n-1-i)
		for col := range n {
			a[col], b[col] = b[col], a[col]
		}
	}
	var shares matrix
	shares.transpose(inverse.part(0, 0, n, n))
	c.Shares = shares.View
	return c
}

// solve returns m·H⁻¹, for the damped H of a coupling.
func (j *job) solve(m matrix, c *quant.Coupling) matrix {
	n := len(c.Order)
	root := newMatrix(n, n) // H⁻¹ = root·rootᵀ
	factors := make([]float32, n)
	for i, weight := range c.Weights {
		factors[i] = -1 / sqrt(weight)
	}
	for i, col := range c.Order {
		simd.Mul(root.row(col), c.Shares.From(i, 0).Values, factors)
		root.row(col)[i] = -factors[i]
	}
	var transposed matrix
	transposed.transpose(root)
	return j.product(j.product(m, root), transposed)
}
