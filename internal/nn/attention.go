package nn

// Attention has grouped queries. It is causal, unless the layout says otherwise.
type Attention struct {
	Attending
	// Either QKV is set, or Query. Without a Value, the keys' projection serves for both.
	Query, Key, Value, QKV, Output *Param
	SinkScores                     *Param

	// Any of these may be nil.
	QueryNorm, KeyNorm, ValueNorm *Norm
	QueryRope, KeyRope            *Rope
	NormsLast                     bool // after the rotation
	// BothWays says that the window reaches as far ahead as behind.
	BothWays bool

	// Where the queries' projection also gives a gate for the output, these part the two.
	Queries, Gates Runs

	// Lender, unless nil, is an earlier block whose keys and values this one uses.
	Lender *Attention
	lends  bool
	// A lender's slot, and how far from the end of the carried columns its keys start.
	slot, carriedAt int
}

// Lend has blocks, given in their order, carry their keys and values on to those that borrow them.
func Lend(lenders ...*Attention) {
	for i, lender := range lenders {
		lender.lends = true
		for _, later := range lenders[i:] {
			lender.carriedAt += later.keyWidth() + later.valueWidth()
		}
	}
}

func (a *Attention) keyWidth() int   { return a.KeyCount * a.KeyDim }
func (a *Attention) valueWidth() int { return a.KeyCount * a.ValueDim }

// Forward implements Block.
func (a *Attention) Forward(p *Pass, x Array) Array {
	q, k, v := a.project(p, x)
	gates, at := None, p.cursor()
	if a.Gates != nil {
		q, gates = p.Pick(q, a.Queries), p.Pick(q, a.Gates)
	}
	switch q = a.position(p, q, a.QueryNorm, a.QueryRope, a.Count); {
	case a.Lender == nil:
		k, v = a.position(p, k, a.KeyNorm, a.KeyRope, a.KeyCount), a.ValueNorm.forward(p, v)
	case p.Alone: // the lender's state is gone
		first := p.carriedWidth - a.Lender.carriedAt
		k = p.Columns(p.carried, first, first+a.keyWidth())
		v = p.Columns(p.carried, first+a.keyWidth(), first+a.keyWidth()+a.valueWidth())
	default:
		at.Slot = a.Lender.slot
	}
	if a.lends {
		p.carry(p.Concat(k, v), a.keyWidth()+a.valueWidth())
	}
	attending := a.Attending
	attending.Sinks, attending.Spans = p.weights(a.SinkScores), p.spans(a.Window, a.BothWays)
	if x = p.Attention(q, k, v, attending, at); gates != None {
		x = p.Gate(gates, x, Sigmoid)
	}
	return p.linear(a.Output, x)
}

func (a *Attention) project(p *Pass, x Array) (q, k, v Array) {
	switch {
	case a.QKV != nil:
		queries, keys := a.Count*a.KeyDim, a.keyWidth()
		x = p.linear(a.QKV, x)
		return p.Columns(x, 0, queries), p.Columns(x, queries, queries+keys), p.Columns(x, queries+keys, a.QKV.Rows())
	case a.Lender != nil:
		return p.linear(a.Query, x), None, None
	case a.Value == nil:
		q, k = p.linear(a.Query, x), p.linear(a.Key, x)
		return q, k, k
	}
	return p.linear(a.Query, x), p.linear(a.Key, x), p.linear(a.Value, x)
}

func (a *Attention) position(p *Pass, x Array, norm *Norm, rope *Rope, heads int) Array {
	if a.NormsLast {
		return norm.forward(p, p.rotateHeads(x, rope, heads))
	}
	return p.rotateHeads(norm.forward(p, x), rope, heads)
}

// Sites implements Block.
func (a *Attention) Sites() []Site {
	last := siteOf(a.Output)
	if last.Shared = a.Heads; a.ValueNorm == nil && !a.lends {
		if last.Producer = a.Value; a.QKV != nil {
			last.Producer = a.QKV
		}
	}
	return []Site{inputSite(a.Query, a.Key, a.Value, a.QKV), last}
}

// Footprint implements Block.
func (a *Attention) Footprint() Footprint {
	f := Footprint{Window: a.Window, Activations: 4*a.Count*a.KeyDim + 3*a.Gates.Width()}
	if a.Lender == nil {
		f.Cached = a.keyWidth() + a.valueWidth()
	}
	if a.lends {
		f.Carried = f.Cached
	}
	return f
}
