package target

import (
	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

// Kinds sort a checkpoint's tensors by how a target treats them. Even 100,000
// tensors are of a few kinds, so what holds for one need be worked out only once.
type Kinds struct {
	Of     []int32              // by tensor
	Firsts []*checkpoint.Tensor // by kind
}

// traits are all that a target's rules may go by.
type traits struct {
	dims                                                       [8]int
	rank, rows, experts, columnRuns, globals, activationScales int
	bytes                                                      int64
	work                                                       Phases
	stored, float                                              *quant.Scheme
	kept, linked, sees                                         bool
	scheme, leftOut, unquantizable                             string
}

// Kinds returns the kinds of a checkpoint's tensors. Those of one kind have the same
// shape and stored scheme, and get the same answers from the target but for their names.
func (g *Target) Kinds(c *checkpoint.Checkpoint) Kinds {
	kinds, _ := checkpoint.Derive(c, g, func() (Kinds, error) { return g.sort(c.Tensors), nil })
	return kinds
}

func (g *Target) sort(tensors []*checkpoint.Tensor) Kinds {
	kinds, known := Kinds{Of: make([]int32, len(tensors))}, map[traits]int32{}
	for i, t := range tensors {
		traits := g.traits(t)
		kind, seen := known[traits]
		if !seen || traits.rank > len(traits.dims) {
			kind, kinds.Firsts = int32(len(kinds.Firsts)), append(kinds.Firsts, t)
			known[traits] = kind
		}
		kinds.Of[i] = kind
	}
	return kinds
}

func (g *Target) traits(t *checkpoint.Tensor) traits {
	all := traits{
		rank: len(t.Shape), experts: t.Experts(), globals: len(t.Globals), activationScales: len(t.ActivationScales),
		sees: t.Sees(), bytes: t.Bytes, linked: g.Linked(t) != nil, scheme: t.Scheme, leftOut: g.LeftOut(t), work: weightsPerToken(t),
	}
	if t.Entry != nil {
		all.columnRuns = len(t.Entry.HF.Columns)
	}
	copy(all.dims[:], t.Shape)
	if t.Weights != nil {
		all.stored, all.rows, _ = t.Weights.Form()
		all.kept, all.unquantizable, all.float = g.keeps(t), g.whyFloat(t), g.float(t)
	}
	return all
}
