package plan

import (
	"maps"
	"slices"

	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

// Effects estimates what each tensor adds to the model's KL, in nats, under each
// scheme of one target. It is indexed by tensor, and then by the scheme's name.
type Effects []map[string]float64

// Of returns a tensor's effect under a scheme, if it is known.
func (e Effects) Of(tensor int, scheme *quant.Scheme) (kl float64, known bool) {
	if scheme == nil || tensor >= len(e) {
		return 0, false
	}
	kl, known = e[tensor][scheme.Name]
	return kl, known
}

// KL returns the sum of a plan's effects.
func (e Effects) KL(p Plan) (sum float64) {
	for i := range p.requests {
		kl, _ := e.Of(i, p.Choice(i).Scheme)
		sum += kl
	}
	return sum
}

// zeroed returns effects for the same schemes, each of which costs nothing.
func (e Effects) zeroed() Effects {
	free := make(Effects, len(e))
	for i := range e {
		free[i] = maps.Clone(e[i])
		for name := range free[i] {
			free[i][name] = 0
		}
	}
	return free
}

// A Gain is what a tensor would get from a larger scheme.
type Gain struct {
	Tensor int
	Scheme string
	Bytes  int64   // added
	KL     float64 // saved
}

// BestGain returns the change that would save the most KL for each byte, if any saves some.
func (e Effects) BestGain(p Plan) (best Gain, found bool) {
	for i := range p.requests {
		kl, _ := e.Of(i, p.Choice(i).Scheme)
		for _, o := range p.offers(e, []int{i}) {
			g := Gain{i, o.name, o.bytes - p.Bytes(i), kl - o.kl}
			if g.Bytes > 0 && g.KL > 0 && (!found || g.KL*float64(best.Bytes) > best.KL*float64(g.Bytes)) {
				best, found = g, true
			}
		}
	}
	return best, found
}

// Step is the plan's Step, but passes over each scheme that another beats in both bytes and KL.
func (e Effects) Step(p Plan, selection []int, direction int) Plan {
	if e == nil {
		return p.Step(selection, direction)
	}
	next, unknown := p.edited(), []int(nil)
	for _, i := range selection {
		tensors := p.withLinked(p.checkpoint.Tensors[i])
		offers := p.offers(e, tensors)
		if offers == nil {
			unknown = append(unknown, i)
			continue
		}
		offers, now := efficient(offers), p.TotalsOf(tensors).TensorBytes
		if direction < 0 {
			slices.Reverse(offers)
		}
		kl := e.sum(p, tensors)
		if at := slices.IndexFunc(offers, func(o offer) bool {
			return direction < 0 && o.bytes < now || direction > 0 && o.bytes > now && o.kl < kl
		}); at >= 0 {
			next.assign(tensors, requestFor(offers[at].name))
		}
	}
	return next.Step(unknown, direction)
}

func (e Effects) sum(p Plan, tensors []int) (sum float64) {
	for _, i := range tensors {
		kl, _ := e.Of(i, p.Choice(i).Scheme)
		sum += kl
	}
	return sum
}

// offers lists the schemes that all of the tensors can take and whose effects are known.
func (p Plan) offers(e Effects, tensors []int) (offers []offer) {
	if e[tensors[0]] == nil {
		return nil
	}
names:
	for _, name := range targetSchemeNames(p.target) {
		o := offer{name: name}
		for _, i := range tensors {
			if _, known := e[i][name]; !known && name != KeepName {
				continue names
			}
			choice := p.Would(i, name)
			kl, known := e.Of(i, choice.Scheme)
			if !known || choice.Reason != "" {
				continue names
			}
			o.bytes, o.kl = o.bytes+choice.TensorBytes, o.kl+kl
		}
		offers = append(offers, o)
	}
	return offers
}

// Effects prices each scheme that a tensor can take. A price that is not known leaves the scheme out.
func (p Plan) Effects(price func(t *checkpoint.Tensor, scheme *quant.Scheme) (kl float64, known bool)) Effects {
	effects, names := make(Effects, len(p.requests)), targetSchemeNames(p.target)
	for i, t := range p.checkpoint.Tensors {
		if !p.target.Quantizable(t) {
			continue
		}
		effects[i] = map[string]float64{}
		for _, name := range names {
			scheme, _ := p.target.Keep(t)
			if name != KeepName {
				scheme, _ = p.target.Scheme(t, name)
			}
			if scheme == nil {
				continue
			}
			if kl, known := price(t, scheme); known {
				effects[i][scheme.Name] = kl
			}
		}
		// A vision tower that no image has priced stays as it starts.
		if start := p.target.TowerStart; t.Sees() && start != "" && !pricesCodes(effects[i]) {
			effects[i] = map[string]float64{p.Would(i, start).Scheme.Name: 0}
		}
	}
	return effects
}

func pricesCodes(effects map[string]float64) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(effects)), func(name string) bool { return !isFloat(name) })
}
