package nn

import "slices"

// A Pass runs parts of a tower on a stream. Its fields may change between calls, so
// that a layer can be run by itself, or from another version of the model.
type Pass struct {
	Stream
	Tower *Tower
	// Weights holds, by path, at least those of the part that is run.
	Weights map[string]Weights
	// Length is that of the longest sequence.
	Length int

	Layout

	// The next call takes Count tokens, from a position on.
	Position, Count int
	// Skip is how many of them are needed only to be remembered. They are dropped after the last block that does so.
	Skip int
	// Alone says that nothing comes before or after them, so that all blocks can share one state.
	Alone bool

	slot int
	// What is carried beside the residual stream.
	carried      Array
	carriedWidth int

	ids     []int32
	numbers []float32
}

// Start returns the first layer's input.
func (p *Pass) Start(tokens []int32) Array {
	p.Count = len(tokens)
	return p.join(p.Tower.Embedding.forward(p, tokens), p.Tower.Layers[0].In())
}

// Run takes a state through some neighbouring blocks.
func (p *Pass) Run(blocks Layer, state Array) Array {
	x := p.split(state, blocks.In())
	for _, r := range blocks {
		p.slot = r.slot
		x = p.Add(x, p.scaled(r.Forward(p, x), r.Multiplier))
		if x = r.Post.forward(p, x); r.Scale != nil {
			x = p.Mul(x, p.repeated(r.Scale))
		}
		if r.lastStateful && p.Skip > 0 {
			x = p.dropSkipped(x)
		}
	}
	return p.join(x, blocks.Out())
}

// HeadInput returns what the head's matrix reads of the last layer's output.
func (p *Pass) HeadInput(x Array) Array { return p.Tower.Head.Norm.forward(p, x) }

// Logits turns the last layer's output into logits.
func (p *Pass) Logits(x Array) Array { return p.Tower.Head.forward(p, x) }

func (p *Pass) dropSkipped(x Array) Array {
	if x = p.Rows(x, p.Skip, p.Count); p.carriedWidth > 0 {
		p.carried = p.Rows(p.carried, p.Skip, p.Count)
	}
	p.Position, p.Count, p.Skip = p.Position+p.Skip, p.Count-p.Skip, 0
	return x
}

func (p *Pass) split(state Array, width int) Array {
	if p.carriedWidth = width - p.Tower.Hidden; p.carriedWidth == 0 {
		return state
	}
	p.carried = p.Columns(state, p.Tower.Hidden, width)
	return p.Columns(state, 0, p.Tower.Hidden)
}

func (p *Pass) join(x Array, width int) Array {
	if p.carriedWidth = 0; width == p.Tower.Hidden {
		return x
	}
	return p.Concat(x, p.carried)
}

// carry puts columns after those that are carried.
func (p *Pass) carry(x Array, width int) {
	if p.carriedWidth > 0 {
		x = p.Concat(p.carried, x)
	}
	p.carried, p.carriedWidth = x, p.carriedWidth+width
}

// takeCarried uses up the first of the carried columns.
func (p *Pass) takeCarried(width int) Array {
	taken := p.Columns(p.carried, 0, width)
	if p.carriedWidth > width {
		p.carried = p.Columns(p.carried, width, p.carriedWidth)
	}
	p.carriedWidth -= width
	return taken
}

func (p *Pass) cursor() Cursor {
	if p.Alone {
		return Cursor{Position: p.Position}
	}
	return Cursor{p.slot, p.Position}
}

func (p *Pass) weights(param *Param) Weights {
	if param == nil {
		return nil
	}
	return p.Weights[param.Path]
}

func (p *Pass) linear(w *Param, x Array) Array { return p.biased(w, p.Linear(x, p.weights(w))) }

func (p *Pass) biased(w *Param, x Array) Array {
	if w.Bias == nil {
		return x
	}
	return p.AddBias(x, p.weights(w.Bias))
}

func (p *Pass) linearExperts(w *Param, x, chosen Array) Array {
	return p.LinearExperts(x, chosen, Stack{p.weights(w), p.weights(w.Bias), w.Shape[0]})
}

func (p *Pass) convolve(kernel *Param, x Array) Array {
	return p.biased(kernel, p.Convolve(x, p.weights(kernel), p.cursor()))
}

func (p *Pass) scaled(x Array, factor float32) Array {
	if factor == 1 {
		return x
	}
	return p.Affine(x, factor, 0)
}

// lookUp returns a table's row for each token: the first given, and then every step-th.
func (p *Pass) lookUp(table *Param, first, step int) Array {
	p.ids = slices.Grow(p.ids[:0], p.Count)
	for i := range p.Count {
		p.ids = append(p.ids, int32(first+i*step))
	}
	return p.Embed(p.weights(table), p.ids)
}

// repeated returns a vector once for each token.
func (p *Pass) repeated(vector *Param) Array { return p.lookUp(vector, 0, 0) }

// everyExpert chooses all of a stack for each token.
func (p *Pass) everyExpert(count int) Array {
	p.numbers = p.numbers[:0]
	for i := range p.Count * count {
		p.numbers = append(p.numbers, float32(i%count))
	}
	return p.Input(p.numbers, count)
}

// rotate leaves x alone if there is no rope.
func (p *Pass) rotate(x Array, rope *Rope) Array {
	if rope == nil {
		return x
	}
	if rope.Long != nil && p.Length > rope.Context {
		rope = rope.Long
	}
	return p.Rope(x, rope, p.Position+p.Shift)
}
