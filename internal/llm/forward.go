package llm

import "gqtui/internal/arch"

// A pass runs the parts of a forward pass on one stream. Each takes its block,
// so a layer can be run by itself, or from another version of the model.
type pass struct {
	Stream
	config          *arch.Config
	rope, localRope *Rope
	activation      Activation
	positions       []int32
}

// newPass prepares for sequences of at most the given length.
func newPass(device Device, config *arch.Config, exact bool, length int) *pass {
	return passOn(device.NewStream(exact), config, length)
}

func passOn(stream Stream, config *arch.Config, length int) *pass {
	p := &pass{Stream: stream, config: config}
	newRope := func(r *arch.Rope) *Rope {
		return &Rope{HeadDim: config.HeadDim, Frequencies: r.Frequencies(length), Scale: r.Scale()}
	}
	if config.Rope != nil {
		p.rope = newRope(config.Rope)
	}
	if p.localRope = p.rope; config.LocalRope != nil {
		p.localRope = newRope(config.LocalRope)
	}
	if config.GELU {
		p.activation = GELU
	}
	return p
}

// A span is the tokens that go through a layer together.
type span struct {
	position, count int
	// skip is how many leading rows are needed only as keys and values. The output lacks them.
	skip int
	// whole says that nothing comes before or after, so all layers can share one cache.
	whole bool
}

func (p *pass) embed(ends *block, tokens []int32, position int) Array {
	x := p.Embed(ends.weight[arch.Embedding], tokens)
	if p.config.EmbeddingScale != 1 {
		x = p.Scale(x, p.config.EmbeddingScale)
	}
	if table := ends.weight[arch.Positions]; table != nil {
		p.positions = p.positions[:0]
		for i := range tokens {
			p.positions = append(p.positions, int32(position+i))
		}
		x = p.Add(x, p.Embed(table, p.positions))
	}
	return x
}

func (p *pass) layer(b *block, layer int, x Array, s span) Array {
	return p.feedForwardHalf(b, p.attentionHalf(b, layer, x, s))
}

func (p *pass) attentionHalf(b *block, layer int, x Array, s span) Array {
	attended := p.attend(b, layer, p.norm(b, arch.AttentionNorm, x), s)
	if s.skip > 0 {
		x, attended = p.Rows(x, s.skip, s.count), p.Rows(attended, s.skip, s.count)
	}
	return p.Add(x, p.norm(b, arch.PostAttentionNorm, p.linear(b, arch.Output, attended)))
}

func (p *pass) feedForwardHalf(b *block, x Array) Array {
	fed := p.feedForward(b, p.norm(b, arch.FeedForwardNorm, x))
	return p.Add(x, p.norm(b, arch.PostFeedForwardNorm, fed))
}

func (p *pass) attend(b *block, layer int, x Array, s span) Array {
	c := p.config
	q, k, v := p.project(b, x)
	q, k = p.norm(b, arch.QueryNorm, q), p.norm(b, arch.KeyNorm, k)
	rope, window := p.rope, c.Window(layer)
	if window > 0 {
		rope = p.localRope
	}
	if rope != nil {
		q, k = p.Rope(q, rope, s.position), p.Rope(k, rope, s.position)
	}
	if s.whole {
		layer = 0
	}
	return p.Attention(q, k, v, Attention{
		Heads: c.Heads, KVHeads: c.KVHeads, HeadDim: c.HeadDim,
		Scale: c.AttentionScale, Softcap: c.AttentionSoftcap, Window: window,
	}, layer, s.position)
}

func (p *pass) project(b *block, x Array) (q, k, v Array) {
	if b.weight[arch.QKV] == nil {
		return p.linear(b, arch.Query, x), p.linear(b, arch.Key, x), p.linear(b, arch.Value, x)
	}
	queries, keys := p.config.Heads*p.config.HeadDim, p.config.KVHeads*p.config.HeadDim
	x = p.linear(b, arch.QKV, x)
	return p.Columns(x, 0, queries), p.Columns(x, queries, queries+keys), p.Columns(x, queries+keys, queries+2*keys)
}

func (p *pass) feedForward(b *block, x Array) Array {
	c := p.config
	switch {
	case b.weight[arch.Router] != nil:
		return p.Experts(x, Mixture{
			Router: b.weight[arch.Router], Gate: b.weight[arch.Gate], Up: b.weight[arch.Up], Down: b.weight[arch.Down],
			Count: c.Experts, Used: c.ExpertsUsed, Normalize: c.NormalizeExperts, Activation: p.activation,
		})
	case b.weight[arch.GateUp] != nil:
		x = p.linear(b, arch.GateUp, x)
		x = p.Gate(p.Columns(x, 0, c.FeedForward), p.Columns(x, c.FeedForward, 2*c.FeedForward), p.activation)
	case b.weight[arch.Gate] != nil:
		x = p.Gate(p.linear(b, arch.Gate, x), p.linear(b, arch.Up, x), p.activation)
	default:
		x = p.Activate(p.linear(b, arch.Up, x), p.activation)
	}
	return p.linear(b, arch.Down, x)
}

func (p *pass) head(ends *block, x Array) Array {
	x = p.linear(ends, arch.Head, p.norm(ends, arch.FinalNorm, x))
	if p.config.LogitSoftcap != 0 {
		x = p.Softcap(x, p.config.LogitSoftcap)
	}
	return x
}

func (p *pass) linear(b *block, role arch.Role, x Array) Array {
	x = p.Linear(x, b.weight[role])
	if b.bias[role] != nil {
		x = p.AddBias(x, b.bias[role])
	}
	return x
}

// norm leaves x alone in a family that has no such norm.
func (p *pass) norm(b *block, role arch.Role, x Array) Array {
	if b.weight[role] == nil {
		return x
	}
	c := p.config
	return p.Norm(x, Norm{
		Gain: b.weight[role], Bias: b.bias[role], GainOffset: c.GainOffset, Epsilon: c.Epsilon, Center: c.CenterNorms,
	})
}
