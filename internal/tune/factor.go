package tune

import (
	"errors"
	"slices"

	"gqtui/internal/dense"
	"gqtui/internal/llm"
	"gqtui/internal/simd"
	"gqtui/quant"
)

// A hessian says that a row's error e costs e·H·e, where H is scale·rowsᵀ·rows + sinksᵀ·sinks + a diagonal.
type hessian struct {
	rows     []dense.Packed
	scale    float32
	sinks    dense.Matrix
	diagonal []float32
	energy   []float32 // about what H's own diagonal is
}

// A factor is a quant.Coupling as it is stored: the inverse Cholesky factor of GPTQ
// (Frantar et al., 2022) for each block of columns.
type factor struct {
	Span    int
	Order   []int
	Weights []float32
	Shares  []byte // as bfloats: for each column in the order, those of its miss in the rest of its block
	// Importance is that of the inputs, where they were pooled over experts.
	Importance []float32
}

func newFactor(cols, span int) *factor {
	f := &factor{Span: span, Order: make([]int, cols), Weights: make([]float32, cols)}
	f.Shares = make([]byte, cols/span*span*(span-1)+cols%span*(cols%span-1))
	return f
}

// blockEnd returns where the block of the i-th column ends.
func (f *factor) blockEnd(i int) int { return min(i-i%f.Span+f.Span, len(f.Order)) }

// sharesOf returns those of the i-th column's miss.
func (f *factor) sharesOf(i int) []byte {
	first, end := i-i%f.Span, f.blockEnd(i)
	size, left := end-first, end-i
	return f.Shares[first*(f.Span-1)+size*(size-1)-left*(left-1):][:2*(left-1)]
}

// costs returns what a squared miss costs in each column.
func (f *factor) costs() []float32 {
	costs := make([]float32, len(f.Order))
	for i, col := range f.Order {
		costs[col] = f.Weights[i]
	}
	return costs
}

// A factorizer keeps the memory for one block.
type factorizer struct {
	team         dense.Team
	device       dense.Device
	gram, turned dense.Matrix
}

func newFactorizer(team dense.Team) *factorizer { return &factorizer{team: team, device: team} }

// factor takes the blocks in turn. Coupling only within them makes the time and the memory linear in the width.
func (z *factorizer) factor(h hessian, span int) (*factor, error) {
	f := newFactor(len(h.energy), span)
	var sinks dense.Matrix
	sinks.Transpose(h.sinks)
	for first := 0; first < len(f.Order); first += span {
		size := f.blockEnd(first) - first
		z.gram.Reset(size, size)
		if err := z.device.AddGram(z.gram, h.rows, first); err != nil {
			return nil, err
		}
		err := z.team(simd.CeilDiv(size, dense.Edge), func(i int) {
			band := z.gram.Part(i*dense.Edge, 0, min(dense.Edge, size-i*dense.Edge), size)
			for row := range band.Rows {
				simd.Scale(band.Row(row), band.Row(row), h.scale)
			}
			if h.sinks.Rows > 0 {
				band.AddProduct(sinks.Part(first+i*dense.Edge, 0, band.Rows, sinks.Cols), h.sinks.Part(0, first, h.sinks.Rows, size))
			}
		})
		if err == nil {
			err = z.factorBlock(f, first, quant.RoundingOrder(h.energy[first:][:size]), h.diagonal[first:])
		}
		if err != nil {
			return nil, err
		}
	}
	return f, nil
}

// factorBlock adds to the diagonal, and more if the block is singular still.
func (z *factorizer) factorBlock(f *factor, first int, order []int, diagonal []float32) error {
	backwards, size := slices.Clone(order), len(order)
	slices.Reverse(backwards)
	for times, err := float32(1), dense.ErrIndefinite; err != nil; times *= 10 {
		if !errors.Is(err, dense.ErrIndefinite) {
			return err
		} else if times > 1e9 {
			return llm.ErrNonFinite
		}
		if err = z.turn(backwards, diagonal, times); err == nil {
			err = z.device.InvertRoot(z.turned)
		}
	}
	// Read backwards, the rows of L⁻¹ are the cheapest ways to absorb each column's miss.
	return z.team(size, func(i int) {
		row := z.turned.Row(size - 1 - i)[:size-i]
		own, shares := row[len(row)-1], row[:len(row)-1]
		f.Order[first+i], f.Weights[first+i] = first+order[i], 1/(own*own)
		simd.Scale(shares, shares, -1/own)
		slices.Reverse(shares)
		simd.NarrowBF16(f.sharesOf(first+i), shares)
	})
}

// turn sets the upper triangle, in another order and padded by the identity.
func (z *factorizer) turn(order []int, diagonal []float32, times float32) error {
	padded := simd.RoundUp(len(order), dense.Edge)
	z.turned.Reset(padded, padded)
	return z.team(padded, func(i int) {
		to := z.turned.Row(i)[i:]
		if to[0] = 1; i < len(order) {
			from := z.gram.Row(order[i])
			for k, col := range order[i:] {
				to[k] = from[col]
			}
			to[0] += times * diagonal[order[i]]
		}
	})
}

// coupling unpacks the factor, for inputs that are divided by any scales.
func (f *factor) coupling(scales []float32, team dense.Team) (*quant.Coupling, error) {
	cols := len(f.Order)
	shares := dense.New(cols, min(f.Span, cols))
	c := &quant.Coupling{Order: f.Order, Span: f.Span, Shares: shares.View, Weights: slices.Clone(f.Weights)}
	ordered := make([]float32, len(scales))
	for i := range ordered {
		ordered[i] = scales[f.Order[i]]
		c.Weights[i] /= ordered[i] * ordered[i]
	}
	err := team(cols, func(i int) {
		later := shares.Row(i)[i%f.Span+1:][:f.blockEnd(i)-i-1]
		if simd.WidenBF16(later, f.sharesOf(i)); scales != nil {
			simd.MulScaled(later, later, ordered[i+1:], 1/ordered[i])
		}
	})
	for first := 0; first < cols && err == nil; first += f.Span {
		size := f.blockEnd(first) - first
		err = shares.Part(first, 0, size, size).Flip(team)
	}
	return c, err
}
