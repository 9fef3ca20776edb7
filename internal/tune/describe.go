package tune

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
	"gqtui/ioformats/checkpoint"
)

func (c *calibrator) profile(t *checkpoint.Tensor) *Profile {
	if c.Tensors[t.Name] == nil {
		c.Tensors[t.Name] = &Profile{Counts: make([]int, experts(t)), Importance: make([]float32, experts(t)*t.Cols()), KL: map[string]float64{}}
	}
	return c.Tensors[t.Name]
}

// An input is a site's moments, as far as the corpus bears them out.
type input struct {
	*moments
	energy []float32 // of each column, sinks aside
	// compensated is what a squared miss costs in each column once the rest make up for it. It is nil if they do not.
	compensated []float32
}

// believed lets a narrow corpus tell only of the columns that stand far out.
func (c *calibrator) believed(m *moments) input {
	energy := m.energy()
	if c.narrow {
		simd.Offset(energy, energy, 4*simd.Sum(energy)/float32(len(energy)))
	}
	return input{moments: m, energy: energy}
}

// describeSite gives the matrices that read one input their importances, factors and prices, expert by expert.
func (c *calibrator) describeSite(s nn.Site, seen survey) error {
	readers := c.readers(s)
	inputs, err := c.inputsOf(s, seen)
	if err != nil {
		return err
	}
	var total, used float32
	for _, in := range inputs {
		if in.moments != nil {
			total, used = total+float32(in.tokens)*simd.Sum(in.energy), used+1
		}
	}
	var exposures []exposure
	for _, t := range readers {
		p := c.profile(t)
		p.Energy = make([]float32, len(p.Importance))
		for expert, in := range inputs {
			if in.moments != nil {
				// An expert that saw nothing is priced as the mean of the others.
				share := ratio(float32(in.tokens)*simd.Sum(in.energy), total) * float32(len(inputs)) / used
				exposures = append(exposures, c.exposure(t, expert, in, share))
				p.record(expert, in.moments, exposures[len(exposures)-1].energy)
			}
		}
	}
	if scales := c.balance(s, exposures); scales != nil {
		for i, e := range exposures {
			exposures[i].scales, c.profile(e.tensor).Scales = scales, scales
		}
	}
	return c.price(exposures...)
}

func (p *Profile) record(expert int, m *moments, energy []float32) {
	p.Counts[expert] = m.tokens
	copy(p.Energy[expert*len(energy):], scaled(m.plain, 1/float32(m.tokens)))
	copy(p.Importance[expert*len(energy):], Soften(energy))
}

// exposure returns what errors cost in a matrix, or in an expert that has a share of its stack's cost.
func (c *calibrator) exposure(t *checkpoint.Tensor, expert int, in input, share float32) exposure {
	s, total := c.Sensitivities.of(t.Entry.Path), simd.Sum(in.energy)
	e := exposure{tensor: t, expert: expert, inputs: in.moments, rowWeights: slices.Clone(s.Rows)}
	if simd.Sum(e.rowWeights) == 0 {
		e.rowWeights = slices.Repeat([]float32{1}, t.Rows()/experts(t))
	}
	cost := share * s.Elsewhere / float32(c.probeCorpus().Tokens())
	simd.DivideBy(e.rowWeights, e.rowWeights, simd.Sum(e.rowWeights))
	simd.Scale(e.rowWeights, e.rowWeights, ratio(cost, total))
	_, e.energy = in.sinksOf(total * c.sinkShare(t))
	addSquares(e.energy, in.sums, make([]float32, len(in.sums)), ratio(total*max(ratio(s.Steady, s.Elsewhere), 0), simd.Dot(in.sums, in.sums)))
	if simd.Add(e.energy, e.energy, in.energy); in.compensated != nil {
		e.compensated = scaled(in.compensated, cmp.Or(s.RowGain, 1))
	}
	return e
}

// sinkShare returns what errors in some tensors cost at the sinks, over what they cost elsewhere.
func (c *calibrator) sinkShare(readers ...*checkpoint.Tensor) float32 {
	const most = 1e4 // beyond it, float32 would lose the rest
	var sum sensitivity
	for _, t := range readers {
		s := c.Sensitivities.of(t.Entry.Path)
		sum.AtSinks, sum.Elsewhere = sum.AtSinks+s.AtSinks, sum.Elsewhere+s.Elsewhere
	}
	return min(ratio(sum.AtSinks, sum.Elsewhere), most)
}

// describeEnd describes a matrix, a table, or a head that is both. m is nil for a table.
func (c *calibrator) describeEnd(t *checkpoint.Tensor, m *moments) error {
	p, s, tokens := c.profile(t), c.Sensitivities.of(t.Entry.Path), c.probeCorpus().Tokens()
	table := exposure{tensor: t, energy: make([]float32, t.Cols()), rowWeights: make([]float32, t.Rows())}
	if s.Lookups != nil {
		table.energy, table.rowWeights = scaled(s.Columns, 1/simd.Sum(s.Lookups)), scaled(s.Lookups, 1/float32(tokens))
	}
	if m == nil {
		p.Counts[0], p.Importance = tokens, Soften(c.believed(&moments{mass: 1, squares: table.energy}).energy)
		return c.price(table)
	}
	in := c.believed(m)
	e := c.exposure(t, 0, in, 1)
	e.isHead = c.tower.Head != nil && c.isLast(t)
	// As a table it adds to the cost of each column, and so to the diagonal.
	asTable := scaled(table.energy, ratio(simd.Sum(table.rowWeights), simd.Sum(e.rowWeights)))
	p.Energy = make([]float32, t.Cols())
	p.record(0, m, added(slices.Clone(e.energy), asTable))
	if s.Lookups != nil {
		c.stretch(&e, table)
	}
	if p.Scales, p.Centers = e.scales, e.centers; e.scales != nil {
		simd.Mul(asTable, asTable, e.scales)
		simd.Mul(asTable, asTable, e.scales)
	}
	if simd.Add(e.energy, e.energy, asTable); c.couples(in, leastTokensEach) {
		f, err := c.factorColumns(in, c.sinkShare(t), asTable, columnsName(t, 0))
		if err != nil {
			return err
		}
		e.compensated = f.costs()
	}
	return c.price(e)
}

// describeIdle prices the matrices that are exported and not run. A draft layer's are like
// the last of their shape that is run, or else like the very last. Any other's errors cost nothing.
func (c *calibrator) describeIdle() {
	var last *Profile
	byShape := map[string]*Profile{}
	for _, t := range c.options.Checkpoint.Tensors {
		switch shape := fmt.Sprint(t.Shape); {
		case t.Entry == nil || !t.Entry.CanBeQuantized():
		case t.IsRun() && t.Layer != arch.NoLayer:
			last, byShape[shape] = c.Tensors[t.Name], c.Tensors[t.Name]
		case t.Entry.Need == arch.Idle && t.Role != arch.Head:
			prices := maps.Clone(cmp.Or(byShape[shape], last).KL)
			for name := range prices {
				if t.Layer < c.config.Layers {
					prices[name] = 0
				}
			}
			c.Tensors[t.Name] = &Profile{KL: prices}
		}
	}
}
