package nn

import "gqtui/internal/simd"

// A Projector ends a tower that gives vectors or scores, and not logits. It normalizes each
// row, pools or folds the rows, and takes what that gives through its steps.
type Projector struct {
	Norm *Norm
	// Fold, unless 0, is how many neighbouring rows are set side by side. Otherwise the layout says which are averaged.
	Fold  int
	Steps []Step
}

// A Step is a matrix, with any norm before it and any activation after.
type Step struct {
	Norm       *Norm
	Weight     *Param
	Activation *Activation
}

// Outputs returns the width of what the tower gives.
func (t *Tower) Outputs() int {
	switch p := t.Projector; {
	case p == nil:
		return t.Head.Weight.Rows()
	case len(p.Steps) > 0:
		return p.Steps[len(p.Steps)-1].Weight.Rows()
	}
	return t.Hidden
}

// LastMatrices lists those that come after the layers.
func (t *Tower) LastMatrices() (weights []*Param) {
	if t.Projector == nil {
		return []*Param{t.Head.Weight}
	}
	for _, step := range t.Projector.Steps {
		weights = append(weights, step.Weight)
	}
	return weights
}

// Normalized returns the rows that a projector pools, given the last layer's output.
func (p *Pass) Normalized(x Array) Array { return p.Tower.Projector.Norm.forward(p, x) }

// Pool pools or folds normalized rows, which it does on the host.
func (p *Pass) Pool(rows []float32) Array {
	width := p.Tower.Hidden
	if fold := p.Tower.Projector.Fold; fold > 0 {
		return p.Input(rows, width*fold)
	}
	means := make([]float32, len(p.Pooled)*width)
	for i, span := range p.Pooled {
		mean := means[i*width:][:width]
		for row := span.From; row < span.To; row++ {
			simd.AddScaled(mean, mean, rows[row*width:], 1/float32(span.To-span.From))
		}
	}
	return p.Input(means, width)
}

// Unpool takes the gradient of what Pool gave back to so many rows.
func (p *Pass) Unpool(gradient []float32, rows int) Array {
	width := p.Tower.Hidden
	if p.Tower.Projector.Fold > 0 {
		return p.Input(gradient, width)
	}
	spread := make([]float32, rows*width)
	for i, span := range p.Pooled {
		for row := span.From; row < span.To; row++ {
			simd.Scale(spread[row*width:][:width], gradient[i*width:], 1/float32(span.To-span.From))
		}
	}
	return p.Input(spread, width)
}

// Project takes what Pool gave through the projector's steps.
func (p *Pass) Project(x Array) Array {
	for _, step := range p.Tower.Projector.Steps {
		if x = p.linear(step.Weight, step.Norm.forward(p, x)); step.Activation != nil {
			x = p.Activate(x, *step.Activation)
		}
	}
	return x
}
