package nn

import "slices"

// A Tower is a list of layers between an embedding, and a head or else a projector.
//
// What passes from one block to the next is its state: for each token the residual stream,
// and then any columns that are carried to later blocks.
type Tower struct {
	Hidden    int
	Embedding *Embedding
	Layers    []Layer
	Head      *Head
	Projector *Projector
}

// A Layer is the blocks that a checkpoint numbers together.
type Layer []*Residual

// A Residual adds a block's output to the residual stream.
type Residual struct {
	Normed
	Multiplier float32 // of the block's output
	Scale      *Param  // one factor for the sum; may be nil
	Post       *Norm   // of the sum, as in BERT; may be nil

	// In and Out are the widths of the state before and after it.
	In, Out int
	slot    int
	// lastStateful says that no later block remembers a token.
	lastStateful bool
}

// NewTower numbers the blocks, and works out what is carried between them.
func NewTower(hidden int, embedding *Embedding, layers []Layer, head *Head, projector *Projector) *Tower {
	t := &Tower{hidden, embedding, layers, head, projector}
	all, width := t.Residuals(), hidden+embedding.carried()
	last := all[0]
	for slot, r := range all {
		f := r.Footprint()
		r.slot, r.In, r.Out = slot, width, width+f.Carried
		if attention, ok := r.Block.(*Attention); ok {
			attention.slot = slot
		}
		if width = r.Out; f.Cached+f.State > 0 {
			last = r
		}
	}
	all[len(all)-1].Out, last.lastStateful = hidden, true
	return t
}

// Residuals lists the blocks of every layer.
func (t *Tower) Residuals() []*Residual { return slices.Concat(t.Layers...) }

// Carries reports whether any block depends on more of the earlier ones than the residual stream.
func (t *Tower) Carries() bool {
	return slices.ContainsFunc(t.Layers, func(l Layer) bool { return l.Out() > t.Hidden })
}

// Sites lists the block's sites. Its input is the output of its first norm.
func (r *Residual) Sites() []Site { return r.innerSites() }

// In returns the width of the state that the layer takes.
func (l Layer) In() int { return l[0].In }

// Out returns the width of the state that the layer gives.
func (l Layer) Out() int { return l[len(l)-1].Out }

// Sites lists those of each block in turn.
func (l Layer) Sites() (sites []Site) {
	for _, r := range l {
		sites = append(sites, r.Sites()...)
	}
	return sites
}

// Footprint adds up those of the layer's blocks.
func (l Layer) Footprint() (f Footprint) {
	for _, r := range l {
		f = f.plus(r.Footprint())
		f.Activations += 2*r.In + r.Out
	}
	return f
}
