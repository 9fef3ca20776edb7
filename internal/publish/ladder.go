// Package publish keeps a release's folder: its ladder of sizes, its record, its cards and its checksums.
package publish

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gqtui/internal/plan"
	"gqtui/ioformats/target"
	"gqtui/views"
)

// MostRungs bounds a ladder. Publishers offer about two dozen sizes.
const MostRungs = 64

// A Rung is one model of a release: a budget, or else a preset or a scheme.
type Rung struct {
	Target *target.Target
	Size   string // as --sizes spells it
	Budget plan.Budget
	// Usual says that nobody asked for it, so that it is passed over if the model cannot be made so small.
	Usual bool
}

// ParseLadder reads a list of sizes for each of some targets. An empty one gives each target's usual ladder.
func ParseLadder(list string, targets []*target.Target) (rungs []Rung, err error) {
	sizes := strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' })
	if len(sizes) > MostRungs {
		return nil, fmt.Errorf("a release has at most %d sizes, not %d", MostRungs, len(sizes))
	}
	for i := range sizes {
		sizes[i] = strings.ReplaceAll(sizes[i], " ", "")
		if !slices.ContainsFunc(targets, func(g *target.Target) bool { _, ok := parseRung(sizes[i], g); return ok }) {
			return nil, fmt.Errorf("%q is no size; give such as 230MB, 4.5bpw, or a preset or a scheme of the target, with commas between and points in numbers", sizes[i])
		}
	}
	for _, g := range targets {
		own, before := sizes, len(rungs)
		if len(sizes) == 0 {
			own = g.Ladder
		}
		for _, size := range own {
			if rung, ok := parseRung(size, g); ok && !slices.ContainsFunc(rungs, rung.isSame) {
				rung.Usual = len(sizes) == 0
				rungs = append(rungs, rung)
			}
		}
		if g.Ladder == nil {
			return nil, fmt.Errorf("no runtime loads target %s; release for gguf, mlx or compressed-tensors", g)
		} else if len(rungs) == before && !slices.ContainsFunc(rungs, func(r Rung) bool { return r.Target == g }) {
			return nil, fmt.Errorf("none of the sizes is for target %s; add one such as %s", g, g.Ladder[0])
		}
	}
	return rungs, nil
}

func (r Rung) isSame(other Rung) bool { return r.Target == other.Target && r.Size == other.Size }

func parseRung(size string, g *target.Target) (r Rung, ok bool) {
	r = Rung{Target: g, Size: size}
	if number, isBits := strings.CutSuffix(size, "bpw"); isBits {
		bits, err := strconv.ParseFloat(number, 64)
		r.Budget.BitsPerWeight, r.Size = bits, fmt.Sprint(bits, "bpw")
		return r, err == nil && bits > 0 && !math.IsInf(bits, 0)
	}
	if bytes, err := views.ParseBytes(size); err == nil && strings.ContainsAny(size, "kmgtb") { // a bare number may be bits
		r.Budget.Bytes, r.Size = bytes, fmt.Sprint(bytes, "B")
		return r, true
	}
	return r, r.isPreset() || g.Holds(size)
}

func (r Rung) isPreset() bool {
	return slices.ContainsFunc(plan.Presets(r.Target), func(p plan.Preset) bool { return p.Name == r.Size })
}

// Recipe gives a recipe the rung's target and start.
func (r Rung) Recipe(shared plan.Recipe) plan.Recipe {
	shared.Target, shared.Preset, shared.Scheme = r.Target.Name, "", ""
	switch {
	case r.isPreset():
		shared.Preset = r.Size
	case !r.Budget.IsSet():
		shared.Scheme = r.Size
	}
	return shared
}

func (r Rung) String() string {
	if r.Budget.Bytes > 0 {
		return r.Target.Name + " " + views.Bytes(r.Budget.Bytes)
	}
	return r.Target.Name + " " + r.Size
}
