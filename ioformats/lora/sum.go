package lora

import (
	"math"
	"sync"
	"unsafe"
	"weak"

	"gqtui/internal/simd"
	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

// A sum is a base's tensor with what an adapter adds to it. It computes the rows that are asked for.
type sum struct {
	base     quant.Source
	products []*product
	parts    []checkpoint.Part // the adapter's

	columnFactors func() []float32 // DoRA's on an embedding; may be nil
	trained       quant.Source     // rows that replace the base's
	trainedRow    map[int]int
}

func (s *sum) add(p *product) { s.products = append(s.products, p) }

// install makes the sum the tensor's weights.
func (s *sum) install(t *checkpoint.Tensor) {
	if _, direct := t.Weights.(quant.Matrix); direct {
		t.InRowOrder = true
	}
	t.Weights, t.Scheme, t.Globals, t.ActivationScales = checkpoint.Decoded(t.Rows(), t.Cols(), s.decode), quant.F32.Name, nil, nil
	t.Attach(s.parts...)
}

func (s *sum) decode(dst []float32, from, to int) {
	s.addUp(dst, from, to)
	cols := len(dst) / (to - from)
	for row := from; row < to; row++ {
		values := dst[(row-from)*cols:][:cols]
		if s.columnFactors != nil {
			simd.MulScaled(values, values, s.columnFactors(), 1)
		}
		if at, ok := s.trainedRow[row]; ok {
			s.trained.Slice(at, at+1).Decode(values)
		}
	}
}

func (s *sum) addUp(dst []float32, from, to int) {
	quant.DecodeRows(dst, s.base, from, to)
	cols := len(dst) / (to - from)
	for _, p := range s.products {
		if first, end := max(from, p.first), min(to, p.first+p.rows); first < end {
			p.addTo(dst[(first-from)*cols:(end-from)*cols], first-p.first, end-p.first)
		}
	}
}

// setColumnLengths scales each column to a length. That takes a pass over the tensor, made on first use.
func (s *sum) setColumnLengths(lengths []float32) {
	s.columnFactors = sync.OnceValue(func() []float32 {
		const step = 64
		_, rows, cols := s.base.Form()
		squares, values := make([]float64, cols), make([]float32, step*cols)
		for from := 0; from < rows; from += step {
			tile := values[:min(step, rows-from)*cols]
			s.addUp(tile, from, min(from+step, rows))
			for ; len(tile) > 0; tile = tile[cols:] {
				for col, value := range tile[:cols] {
					squares[col] += float64(value) * float64(value)
				}
			}
		}
		for col, square := range squares {
			lengths[col] /= float32(math.Sqrt(square))
		}
		return lengths
	})
}

// A product is scale·left·right, added to some rows of a tensor.
type product struct {
	first, rows, rank int
	scale             float32
	left, right       quant.Source
	offset, stride    int       // of its columns among left's
	rowLengths        []float32 // DoRA's; may be nil

	// Right is needed only while its tensor is being read, and those of all tensors may outweigh our memory.
	mutex  sync.Mutex
	packed weak.Pointer[[]float32]
}

// strips returns scale·right as the kernel takes it: a strip of columns at a time, the last filled with zeros.
func (p *product) strips() *[]float32 {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if packed := p.packed.Value(); packed != nil {
		return packed
	}
	_, _, cols := p.right.Form()
	width := simd.StripWidth()
	packed, row := make([]float32, p.rank*simd.RoundUp(cols, width)), make([]float32, cols)
	for k := range p.rank {
		p.right.Slice(k, k+1).Decode(row)
		simd.Scale(row, row, p.scale)
		for col := 0; col < cols; col += width {
			copy(packed[col*p.rank+k*width:][:width], row[col:])
		}
	}
	p.packed = weak.Make(&packed)
	return &packed
}

// leftRows returns rows of left, each of rank values. PEFT's usual F32 needs no copy.
func (p *product) leftRows(from, to int) []float32 {
	stored := p.left.Slice(from, to)
	if stored.Scheme == quant.F32 && p.stride == 1 && uintptr(unsafe.Pointer(&stored.Data[0]))%4 == 0 {
		return simd.Cast[float32](stored.Data)
	}
	values := make([]float32, stored.Rows*stored.Cols)
	stored.Decode(values)
	for i := 0; p.stride > 1 && i < stored.Rows*p.rank; i++ {
		values[i] = values[i*p.stride+p.offset]
	}
	return values
}

// addTo adds the product's rows [from, to) to dst.
func (p *product) addTo(dst []float32, from, to int) {
	rows, width := to-from, simd.StripWidth()
	cols, left, strips := len(dst)/rows, simd.View{Values: p.leftRows(from, to), Pitch: p.rank}, *p.strips()
	for col := 0; col < cols; col += width {
		strip := simd.View{Values: strips[col*p.rank:], Pitch: width}
		if col+width <= cols {
			simd.MulStrip(simd.View{Values: dst[col:], Pitch: cols}, left, strip, rows, p.rank)
			continue
		}
		last := make([]float32, rows*width)
		simd.MulStrip(simd.View{Values: last, Pitch: width}, left, strip, rows, p.rank)
		for row := range rows {
			values := dst[row*cols+col : (row+1)*cols]
			simd.Add(values, values, last[row*width:][:len(values)])
		}
	}
	for row := 0; row < rows && p.rowLengths != nil; row++ {
		values := dst[row*cols:][:cols]
		simd.Scale(values, values, p.rowLengths[from+row]/float32(math.Sqrt(float64(simd.Dot(values, values)))))
	}
}
