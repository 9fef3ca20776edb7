package nn

import (
	"math"
	"slices"
)

// A Span is the positions from From up to To.
type Span struct{ From, To int }

// A Layout says how a sequence differs from one run of text. Each list is by position, and may be nil or end early.
type Layout struct {
	// Spans are what each position attends to, where that is not all before it.
	Spans []Span
	// Places and Types are each position's rows in the tables of positions and of token types.
	Places, Types []int32
	// Blends stand for Places where positions lie between the table's.
	Blends []Blend
	// Features are the pixels of a patch, or what a vision tower gave in place of a token. A token has none.
	Features [][]float32

	// Coordinates stand for positions in a rope with axes. After them, a token's are all its position plus Shift.
	Coordinates [][3]int32
	Shift       int

	// Pooled are the runs of positions that are averaged, each into one output.
	Pooled []Span
}

// A Blend is a share of a row of the table of positions, for each position.
type Blend struct {
	Places []int32
	Shares []float32
}

// A Sequence is tokens with their layout. Those of an image's patches mean nothing.
type Sequence struct {
	Tokens []int32
	Layout
}

// spans returns what the pass's rows attend to, or nil for all that came before, within the window.
func (p *Pass) spans(window int, bothWays bool) []Span {
	if p.Position >= len(p.Spans) {
		return nil
	}
	spans := make([]Span, p.Count)
	for i := range spans {
		at := p.Position + i
		s := Span{0, at + 1}
		if at < len(p.Spans) {
			s = p.Spans[at]
		}
		if window > 0 {
			if s.From = max(s.From, at+1-window); bothWays {
				s.To = min(s.To, at+window)
			}
		}
		spans[i] = s
	}
	return spans
}

// featureRows returns the features of the pass's rows, with zeros for a token, and a 1 for each token.
func (p *Pass) featureRows(width int) (values, isToken []float32) {
	values, isToken = make([]float32, p.Count*width), slices.Repeat([]float32{1}, p.Count)
	for i, row := range p.Features[p.Position:min(p.Position+p.Count, len(p.Features))] {
		if copy(values[i*width:], row) > 0 {
			isToken[i] = 0
		}
	}
	return values, isToken
}

// rotateHeads turns each pair of dimensions by its own coordinate, if the rope has axes and the rows have coordinates.
func (p *Pass) rotateHeads(x Array, rope *Rope, heads int) Array {
	if rope == nil || rope.Axes == nil || p.Position >= len(p.Coordinates) {
		return p.rotate(x, rope)
	}
	pairs, dim := len(rope.Frequencies), rope.HeadDim
	cosines, sines := slices.Repeat([]float32{1}, p.Count*heads*dim), make([]float32, p.Count*heads*dim)
	for row := range p.Count {
		after := int32(p.Position + row + p.Shift)
		at, cos, sin := [3]int32{after, after, after}, cosines[row*heads*dim:][:heads*dim], sines[row*heads*dim:][:heads*dim]
		if p.Position+row < len(p.Coordinates) {
			at = p.Coordinates[p.Position+row]
		}
		for i, frequency := range rope.Frequencies {
			s, c := math.Sincos(float64(float32(at[rope.Axes[i]]) * frequency))
			cos[i], sin[pairs+i] = float32(c)*rope.Scale, float32(s)*rope.Scale
			cos[pairs+i], sin[i] = cos[i], -sin[pairs+i]
		}
		for head := dim; head < len(cos); head += dim {
			copy(cos[head:], cos[:dim])
			copy(sin[head:], sin[:dim])
		}
	}
	var swapped Runs
	for head := 0; head < heads*dim; head += dim {
		swapped = append(swapped, Run{head + pairs, pairs}, Run{head, pairs}, Run{head + 2*pairs, dim - 2*pairs})
	}
	return p.Add(p.Mul(x, p.Input(cosines, heads*dim)), p.Mul(p.Pick(x, swapped), p.Input(sines, heads*dim)))
}
