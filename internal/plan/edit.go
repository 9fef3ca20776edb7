package plan

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// Set asks for a scheme of the plan's target for some tensors, and for those
// linked to them. A tensor that cannot take it gets a substitute.
func (p Plan) Set(selection []int, name string) Plan {
	p = p.edited()
	p.assign(selection, requestFor(name))
	return p
}

// edited returns a copy whose choices may be changed in place.
func (p Plan) edited() Plan {
	p.requests, p.refinement = slices.Clone(p.requests), Digest{}
	return p
}

// assign changes choices in place.
func (p *Plan) assign(selection []int, r request) {
	for _, i := range selection {
		p.requests[i] = r
		for _, linked := range p.target.Linked(p.checkpoint.Tensors[i]) {
			p.requests[linked.Index] = r
		}
	}
}

// WithMethod changes how codes are chosen.
func (p Plan) WithMethod(method quant.Method) Plan {
	p.method, p.calibration, p.refinement = method, Digest{}, Digest{}
	if method == quant.Calibrated {
		p.calibration = p.tuning.Digest()
	}
	return p
}

// WithPreset starts again from one of the Presets of the plan's target.
func (p Plan) WithPreset(preset Preset) Plan { return p.begin(Recipe{Preset: preset.Name}) }

// An Option is a scheme as it would apply to a selection.
type Option struct {
	Name          string
	Bytes         int64 // of the selection, substitutes included
	BitsPerWeight float64
	// Reason says why no tensor of the selection can take the scheme, or is empty.
	Reason string
}

// Options returns every scheme of the target for a selection: keep, and then
// the rest from most bits to fewest.
func (p Plan) Options(selection []int) []Option {
	var options []Option
	shares := p.Shares(selection)
	for _, name := range targetSchemeNames(p.target) {
		var totals Totals
		option, legal := Option{Name: name}, name == KeepName
		for _, share := range shares {
			choice := p.Would(share.First, name)
			totals.Add(choice.Totals, share.Tensors)
			option.Reason, legal = cmp.Or(option.Reason, choice.Reason), legal || choice.Reason == ""
		}
		if legal {
			option.Reason = ""
		}
		option.Bytes, option.BitsPerWeight = totals.TensorBytes, totals.BitsPerWeight()
		options = append(options, option)
	}
	return options
}

// Step moves each selected tensor to its next legal scheme with more bits, or
// with fewer if direction is negative. One that has none stays.
func (p Plan) Step(selection []int, direction int) Plan {
	next, rungs, steps := p.edited(), ladder(p.target), map[*Choice]request{}
	for _, share := range p.Shares(selection) {
		if share.Scheme == nil || !p.target.Quantizable(share.Like) && len(share.Like.Shape) < 2 {
			continue
		}
		if name := p.closest(share.First, rungs, precision(share.Scheme), direction); name != "" {
			steps[share.Choice] = requestFor(name)
		}
	}
	for at, i := range selection {
		if r, moves := steps[p.Choice(i)]; moves {
			next.assign(selection[at:at+1], r)
		}
	}
	return next
}

// WithTarget maps each choice to the legal scheme of another target that is nearest in bits.
func (p Plan) WithTarget(target *target.Target) Plan {
	if target == p.target {
		return p
	}
	next := p.edited()
	next.target, next.table = target, newTable(p.checkpoint, target, p.noVision)
	staysKept := func(t *checkpoint.Tensor) bool {
		kept := next.at(t.Index, keeping)
		// Codes that the target could only keep by decoding them take its nearest scheme.
		return p.requests[t.Index] == keeping && (kept.Reason == "" || !kept.Scheme.IsFloat())
	}
	rungs, translations := ladder(target), map[[2]*Choice]request{}
	for i, t := range p.checkpoint.Tensors {
		fromAndKind := [2]*Choice{p.Choice(i), next.at(i, keeping)}
		r, known := translations[fromAndKind]
		if !known {
			r = requestFor(next.translate(t, p.Choice(i).Scheme, rungs))
			translations[fromAndKind] = r
		}
		if staysKept(t) || slices.ContainsFunc(target.Linked(t), staysKept) {
			r = keeping
		}
		next.assign([]int{i}, r)
	}
	return next.restarted()
}

// restarted counts the same choices as edits of their commonest scheme.
func (p Plan) restarted() Plan {
	staysFloat := func(t *checkpoint.Tensor) bool { return !p.target.Quantizable(t) || t.Sees() }
	name, _ := p.commonest(slices.DeleteFunc(slices.Clone(p.checkpoint.Tensors), staysFloat))
	return p.countedFrom(Recipe{Scheme: name})
}

// countedFrom counts the same choices as edits of another start.
func (p Plan) countedFrom(start Recipe) Plan {
	q := p.begin(start)
	q.requests = p.requests
	return q
}

// translate names the legal scheme that is nearest to another target's.
func (p Plan) translate(t *checkpoint.Tensor, foreign *quant.Scheme, rungs []rung) string {
	if foreign == nil {
		return KeepName
	}
	if _, err := p.target.Scheme(t, foreign.Name); err == nil && p.target.Holds(foreign.Name) {
		return foreign.Name
	}
	if !p.target.Quantizable(t) {
		return KeepName
	}
	return cmp.Or(p.closest(t.Index, rungs, precision(foreign), 0), KeepName)
}

// commonest returns the name that most of the tensors ask for, and how many do.
func (c choices) commonest(tensors []*checkpoint.Tensor) (name string, count int) {
	most, counts := keeping, [math.MaxUint8 + 1]int{}
	for _, t := range tensors {
		r := c.requests[t.Index]
		if counts[r]++; counts[r] > counts[most] {
			most = r
		}
	}
	return requestNames[most], counts[most]
}

// A rung is a scheme that stepping and switching target can land on.
type rung struct {
	name string
	bits float64
}

// favourites end the names that win among schemes of the same size.
var favourites = []string{"_k", "_xs", "_nl", "_g64", "_g32", "_g128", "_sym_channel", "bf16"}

// ladder returns a target's schemes, favourites first.
func ladder(target *target.Target) []rung {
	var rungs []rung
	for _, scheme := range target.Schemes() {
		rungs = append(rungs, rung{scheme.Name, precision(scheme)})
	}
	rank := func(r rung) uint { // a name with no favourite ending wraps around to last
		return uint(slices.IndexFunc(favourites, func(end string) bool { return strings.HasSuffix(r.name, end) }))
	}
	slices.SortStableFunc(rungs, func(a, b rung) int { return cmp.Compare(rank(a), rank(b)) })
	return rungs
}

// closest returns the legal name whose bits are nearest to the given ones, on
// the side that direction's sign gives or on either for 0. It is empty if there is none.
func (p Plan) closest(tensor int, rungs []rung, bits float64, direction int) string {
	t := p.checkpoint.Tensors[tensor]
	best, least := "", math.Inf(1)
	isCloser := func(other float64) bool {
		return math.Abs(other-bits) < least && (direction == 0 || (other-bits)*float64(direction) > 0)
	}
	if kept := p.Would(tensor, KeepName); kept.Scheme != nil && kept.Reason == "" && isCloser(precision(kept.Scheme)) {
		best, least = KeepName, math.Abs(precision(kept.Scheme)-bits)
	}
	for _, r := range rungs {
		if !isCloser(r.bits) {
			continue
		}
		if _, err := p.target.Scheme(t, r.name); err == nil {
			best, least = r.name, math.Abs(r.bits-bits)
		}
	}
	return best
}

// precision is a scheme's bits a weight, but counts only the bits in use where
// codes are stored a byte each.
func precision(s *quant.Scheme) float64 {
	switch {
	case strings.HasPrefix(s.Name, "int4"):
		return 4
	case strings.HasPrefix(s.Name, "int8"):
		return 8
	case s.Name == "ternary":
		return math.Log2(3)
	}
	return s.BitsPerWeight()
}
