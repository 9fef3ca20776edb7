package tune

import (
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/simd"
	"gqtui/ioformats/checkpoint"
)

func (c *calibrator) profile(t *checkpoint.Tensor) *Profile {
	if c.Tensors[t.Name] == nil {
		c.Tensors[t.Name] = &Profile{Counts: make([]int, experts(t)), Importance: make([]float32, experts(t)*t.Cols()), KL: map[string]float64{}}
	}
	return c.Tensors[t.Name]
}

// believed returns a Hessian as far as the corpus bears it out. A narrow one
// counts as one token, and tells only of the columns that stand far out.
func (c *Calibration) believed(h *hessian) *hessian {
	if c.Narrow {
		floor := 4 * simd.Sum(h.energy) / float32(len(h.energy))
		h.tokens, h.energy = 1, slices.Clone(h.energy)
		simd.Offset(h.energy, h.energy, floor)
		for i := range h.rows {
			h.row(i)[i] += floor
		}
	}
	return h
}

func (c *calibrator) describeLayers() {
	for layer := range c.config.Layers {
		for _, t := range c.matrices(layer) {
			p := c.profile(t)
			p.Energy = make([]float32, len(p.Importance))
			for expert := range p.Counts {
				if s := c.surveys[layer][siteOf(t.Role, expert)]; s != nil {
					p.Counts[expert] = s.tokens
					copy(p.Energy[expert*t.Cols():], scaled(s.plain, 1/float32(s.tokens)))
					copy(p.Importance[expert*t.Cols():], Soften(c.believed(&hessian{energy: s.weighted}).energy))
				}
			}
		}
	}
}

func (c *calibrator) describeEnds() {
	head := c.surveys[arch.NoLayer][site{role: arch.Head}]
	exposureAs := func(t *checkpoint.Tensor, role arch.Role) exposure {
		m := c.surveys[arch.NoLayer][site{role: role}]
		return exposure{tensor: t, hessian: c.believed(m.hessian()), rows: scaled(m.outputs[role], 1/float32(head.tokens))}
	}
	for _, t := range c.matrices(arch.NoLayer) {
		e, p := exposureAs(t, t.Role), c.profile(t)
		p.Counts[0], p.Importance = head.tokens, Soften(e.energy)
		var stretching float64
		switch {
		case t.Role == arch.Head:
			e.rounding = c.roundingCosts(e, &head.sums)
		case t.Role == arch.Embedding && c.config.TiedHead:
			asHead := exposureAs(t, arch.Head)
			p.Importance = Soften(added(scaled(e.energy, simd.Sum(e.rows)), scaled(asHead.energy, simd.Sum(asHead.rows))))
			asHead, stretching = c.stretch(asHead, e, &head.sums)
			e.rounding = c.roundingCosts(asHead, &head.sums)
			e.merge(asHead)
		}
		if c.multiplies(t) {
			p.Energy = scaled(head.plain, 1/float32(head.tokens))
		}
		p.Scales, p.Centers = e.scales, e.centers
		for name, kl := range c.price(e) {
			p.KL[name] = kl + stretching
		}
		for i := range e.hessian.rows {
			c.Ends[t.Role] = append(c.Ends[t.Role], e.row(i)...)
		}
	}
}
