package nn

import "math"

// An Embedding turns tokens, or the patches of an image, into the first layer's input.
type Embedding struct {
	Tokens, Patches *Param // one of the two
	Scale           float32
	// Any of these may be nil.
	Positions, Types *Param
	Norm             *Norm
	PerLayer         *PerLayerEmbedding
	// FirstPlace is the row of Positions that a text begins at.
	FirstPlace int
}

func (e *Embedding) forward(p *Pass, tokens []int32) Array {
	x := e.content(p, tokens)
	if e.Types != nil {
		x = p.Add(x, p.Embed(p.weights(e.Types), p.Types))
	}
	switch {
	case e.Positions == nil:
	case p.Blends != nil:
		for _, blend := range p.Blends {
			x = p.Add(x, p.Mul(p.Embed(p.weights(e.Positions), blend.Places), p.Input(blend.Shares, 1)))
		}
	case p.Places != nil:
		p.ids = p.ids[:0]
		for _, place := range p.Places {
			p.ids = append(p.ids, int32(e.FirstPlace)+place)
		}
		x = p.Add(x, p.Embed(p.weights(e.Positions), p.ids))
	default:
		x = p.Add(x, p.lookUp(e.Positions, p.Position, 1))
	}
	if x = e.Norm.forward(p, x); e.PerLayer != nil {
		p.carry(e.PerLayer.forward(p, tokens, x), e.carried())
	}
	return x
}

func (e *Embedding) content(p *Pass, tokens []int32) Array {
	if e.Patches != nil {
		pixels, _ := p.featureRows(e.Patches.Cols())
		return p.linear(e.Patches, p.Input(pixels, e.Patches.Cols()))
	}
	x := p.scaled(p.Embed(p.weights(e.Tokens), tokens), e.Scale)
	if p.Position >= len(p.Features) {
		return x
	}
	features, isToken := p.featureRows(p.Tower.Hidden)
	return p.Add(p.Mul(x, p.Input(isToken, 1)), p.Input(features, p.Tower.Hidden))
}

func (e *Embedding) carried() int {
	if e.PerLayer == nil {
		return 0
	}
	return e.PerLayer.Table.Cols()
}

// A Head turns the last layer's output into logits.
type Head struct {
	Norm    *Norm
	Weight  *Param
	Scale   float32
	Softcap float32 // 0 for none
}

func (h *Head) forward(p *Pass, x Array) Array {
	x = p.scaled(p.linear(h.Weight, h.Norm.forward(p, x)), h.Scale)
	if h.Softcap != 0 {
		x = p.Softcap(x, h.Softcap)
	}
	return x
}

// A PerLayerEmbedding gives each layer an input of its own, as in Gemma 4. They are carried until a PerLayerInput takes them.
type PerLayerEmbedding struct {
	Table, Projection *Param
	Norm              *Norm // of each layer's share
}

func (e *PerLayerEmbedding) forward(p *Pass, tokens []int32, x Array) Array {
	projected := e.Norm.forward(p, p.scaled(p.linear(e.Projection, x), InverseRoot(p.Tower.Hidden)))
	looked := p.scaled(p.Embed(p.weights(e.Table), tokens), 1/InverseRoot(e.Norm.Width))
	return p.scaled(p.Add(projected, looked), InverseRoot(2))
}

// A PerLayerInput gates a layer's share of a PerLayerEmbedding into the residual stream.
type PerLayerInput struct {
	Gate, Down *Param
	Activation Activation
}

// Forward implements Block.
func (b *PerLayerInput) Forward(p *Pass, x Array) Array {
	return p.linear(b.Down, p.Gate(p.linear(b.Gate, x), p.takeCarried(b.Gate.Rows()), b.Activation))
}

// Sites implements Block.
func (b *PerLayerInput) Sites() []Site { return []Site{inputSite(b.Gate), siteOf(b.Down)} }

// Footprint implements Block.
func (b *PerLayerInput) Footprint() Footprint {
	return Footprint{Activations: 3 * b.Gate.Rows(), Carried: -b.Gate.Rows()}
}

// InverseRoot returns 1/√x.
func InverseRoot[T int | float64](x T) float32 { return float32(1 / math.Sqrt(float64(x))) }
