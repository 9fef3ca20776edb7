package tune

import (
	"cmp"
	"slices"

	"gqtui/internal/dense"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

// Rows can make up for each other as columns do, where their gradients go together: the curvature on
// the output side of BoA (Kim et al., 2024) and YAQA (Tseng et al., 2025). That halves the cost of queries
// and keys, and few tokens show it of nothing else. So each block is tried on text that was held back.

// rowBlock is how many rows are coupled: one or two attention heads.
const rowBlock = 128

// rowFactors are by the first row of a block. One that gains too little has none.
type rowFactors map[int]*factor

func (c *calibrator) coupleRows(t *checkpoint.Tensor) error {
	s := c.Sensitivities[t.Entry.Path]
	if s == nil {
		return nil
	}
	gradients := s.gradients
	if s.gradients = nil; len(gradients) < 2 || c.narrow || c.options.Rescale && c.isProducer(t) {
		return nil
	}
	factors, gains := make([]*factor, t.Rows()/rowBlock), make([]float32, t.Rows()/rowBlock)
	err := c.each(len(factors), func(_ *worker, i int) (err error) {
		factors[i], gains[i], err = factorRows(gradients, i*rowBlock)
		return err
	})
	kept, cost := rowFactors{}, simd.Sum(s.Rows)
	for i, f := range factors {
		if f != nil {
			kept[i*rowBlock], cost = f, cost-(1-gains[i])*simd.Sum(s.Rows[i*rowBlock:][:rowBlock])
		}
	}
	if err != nil || len(kept) == 0 {
		return err
	}
	s.RowGain = ratio(cost, simd.Sum(s.Rows))
	return c.saveFactor(rowsName(t), kept)
}

// isProducer reports whether balancing may scale a tensor's rows.
func (j *job) isProducer(t *checkpoint.Tensor) bool {
	return slices.ContainsFunc(j.tower.Layers[t.Layer].Sites(), func(s nn.Site) bool { return j.tensor(s.Producer) == t })
}

// factorRows returns a block's factor and the share of the cost that it leaves, or nil.
func factorRows(gradients [][]dense.Packed, first int) (*factor, float32, error) {
	halves := [2]dense.Matrix{dense.New(rowBlock, rowBlock), dense.New(rowBlock, rowBlock)}
	for i, sequence := range gradients {
		_ = dense.Alone.AddGram(halves[2*i/len(gradients)], sequence, first) // alone, it does not fail
	}
	if !agree(halves[0], halves[1]) {
		return nil, 1, nil
	}
	f, err := factorGram(halves[0])
	if err != nil {
		return nil, 1, err
	}
	gain := f.gainOn(halves[1])
	if !(gain < leastRowGain) {
		return nil, 1, nil
	}
	halves[0].Add(halves[1], 1)
	f, err = factorGram(halves[0])
	return f, gain, err
}

// agree reports whether two samples show enough of the same correlations for a factor to be worth trying.
func agree(a, b dense.Matrix) bool {
	products, scratch := a.Diagonal(), make([]float32, a.Cols)
	simd.Mul(products, products, b.Diagonal())
	for i, product := range products {
		products[i] = ratio(1, sqrt(product))
	}
	var shared float32
	for i := range a.Rows {
		simd.Mul(scratch, a.Row(i), b.Row(i))
		shared += simd.Dot(scratch, products) * products[i]
	}
	return shared > float32(a.Rows)*(2-leastRowGain)
}

func factorGram(gram dense.Matrix) (*factor, error) {
	energy, order := gram.Diagonal(), make([]int, gram.Rows)
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(energy[b], energy[a]) })
	diagonal, f := scaled(energy, baseDamping), newFactor(gram.Rows, gram.Rows)
	simd.Offset(diagonal, diagonal, rowFloorDamping*typical(energy))
	z := newFactorizer(dense.Alone)
	z.gram = gram
	return f, z.factorBlock(f, 0, order, diagonal)
}

// gainOn returns what is left of the cost of even misses, under other second moments.
func (f *factor) gainOn(gram dense.Matrix) float32 {
	errors, weighed, shares := dense.New(gram.Rows, gram.Rows), dense.New(gram.Rows, gram.Rows), make([]float32, gram.Rows)
	for i, col := range f.Order {
		later := f.Order[i+1:]
		simd.WidenBF16(shares[:len(later)], f.sharesOf(i))
		for k, other := range later {
			errors.Row(i)[other] = -shares[k]
		}
		errors.Row(i)[col] = 1
	}
	weighed.AddProduct(errors, gram)
	return simd.Dot(weighed.Values, errors.Values) / simd.Sum(gram.Diagonal())
}

// encodeBlocks encodes coupled blocks in step, a few rows of each at a time, as a strip needs many rows.
func (e *encoding) encodeBlocks(w *worker, firsts []int) (figures quant.Figures, err error) {
	const mostOfOne = 16 // rows that are taken together do not make up for each other
	cols, step := e.dst.Cols, min(simd.StripWidth()/len(firsts), mostOfOne)
	couplings, misses := make([]*quant.Coupling, len(firsts)), dense.New(len(firsts)*rowBlock, cols)
	for i, first := range firsts {
		couplings[i], _ = e.rows[first].coupling(nil, dense.Alone) // alone, it does not fail
	}
	var strip quant.Matrix
	var originals []float32
	for done := 0; done < rowBlock; done += step {
		count := min(step, rowBlock-done)
		rowOf := func(i int) int { return firsts[i/count] + couplings[i/count].Order[done+i%count] }
		w.rows.Reset(len(firsts)*count, cols)
		originals, w.targets = originals[:0], w.targets[:0]
		for i := range w.rows.Rows {
			originals = append(originals, w.decode(e.source, rowOf(i), rowOf(i)+1)...)
		}
		w.rows.CopyFrom(dense.Flat(originals, cols))
		for i, c := range couplings {
			shares := dense.Matrix{View: c.Shares.From(done, 0), Rows: count, Cols: done}
			w.rows.Part(i*count, 0, count, cols).AddProduct(shares, misses.Part(i*rowBlock, 0, done, cols))
		}
		for i := range w.rows.Rows {
			w.targets = append(w.targets, w.rows.Row(i)...)
		}
		strip.Reset(e.dst.Scheme, w.rows.Rows, cols)
		if err := e.encodeStrip(w, &strip); err != nil {
			return figures, err
		}
		for i := range strip.Rows {
			e.dst.CopyRows(rowOf(i), strip.Slice(i, i+1))
			simd.AddScaled(misses.Row(i/count*rowBlock+done+i%count), w.rows.Row(i), w.targets[i*cols:], -1)
		}
		figures.Add(quant.Compare(originals, w.targets))
	}
	return figures, nil
}
