package plan

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

// Recipe returns a recipe that resolves to the plan: its start, and rules for
// what has changed since. They name layers by pattern, to carry over to other models.
func (p Plan) Recipe() Recipe {
	r := p.settings()
	if slices.Equal(p.requests, p.started) {
		return r
	}
	asStarted := func(t *checkpoint.Tensor) bool { return p.requests[t.Index] == p.started[t.Index] }
	for _, g := range p.patterns() {
		if changed := slices.DeleteFunc(slices.Clone(g.tensors), asStarted); len(changed) > 0 {
			r.Rules = append(r.Rules, p.rulesFor(g, changed)...)
		}
	}
	return r
}

// settings returns the plan's recipe without its rules.
func (p Plan) settings() Recipe {
	r := p.start
	r.Version, r.Target, r.Method, r.NoVision = recipeVersion, p.target.Name, p.method.String(), p.noVision
	if p.method == quant.Calibrated {
		r = r.withTuning(p.tuning)
	}
	return r
}

// A group is the tensors whose names differ only by layer.
type group struct {
	pattern string
	tensors []*checkpoint.Tensor
	byName  func() bool // its pattern will not do as a rule
}

func groupByPattern(c *checkpoint.Checkpoint) []group {
	var groups []group
	places := map[string]int{}
	for _, t := range c.Tensors {
		pattern := layerPattern(t)
		place, seen := places[pattern]
		if !seen {
			place, places[pattern] = len(groups), len(groups)
			groups = append(groups, group{pattern: pattern, byName: sync.OnceValue(func() bool { return groups[place].overreaches(groups) })})
		}
		groups[place].tensors = append(groups[place].tensors, t)
	}
	return groups
}

// layerPattern returns a glob for the tensor's counterparts in every layer.
func layerPattern(t *checkpoint.Tensor) string {
	name := DisplayName(t.Name)
	if strings.ContainsAny(name, `\*?[`) {
		name = globEscaper.Replace(name)
	}
	return strings.Replace(name, "."+strconv.Itoa(t.Layer)+".", ".*.", 1)
}

// overreaches reports whether the group's pattern is unsafe to write as a rule,
// because it matches other tensors too or does not tell its own apart by layer.
func (g group) overreaches(groups []group) bool {
	layers := map[int]bool{}
	for _, t := range g.tensors {
		layers[t.Layer] = true
	}
	// Every match has this ending, which is far cheaper to look for.
	ending := g.pattern[strings.LastIndexAny(g.pattern, `*?[\`)+1:]
	return len(layers) < len(g.tensors) || slices.ContainsFunc(groups, func(other group) bool {
		name := other.tensors[0].Name
		return (strings.HasSuffix(DisplayName(name), ending) || strings.HasSuffix(name, ending)) &&
			other.pattern != g.pattern && matches(g.pattern, name)
	})
}

func (p Plan) rulesFor(g group, changed []*checkpoint.Tensor) []Rule {
	name := func(t *checkpoint.Tensor) string { return requestNames[p.requests[t.Index]] }
	byName := g.byName()
	var whole, rules []Rule
	// What most layers changed to is written for all, and so reaches a deeper model's too.
	if usual, count := p.commonest(changed); !byName && 2*count > len(g.tensors) {
		whole = []Rule{{Match: g.pattern, Scheme: usual}}
		changed = slices.DeleteFunc(slices.Clone(g.tensors), func(t *checkpoint.Tensor) bool { return name(t) == usual })
	}
	for _, t := range changed {
		if byName {
			rules = append(rules, Rule{Match: t.Name, Scheme: name(t)})
		} else if at := slices.IndexFunc(rules, func(r Rule) bool { return r.Scheme == name(t) }); at >= 0 {
			rules[at].Layers = append(rules[at].Layers, t.Layer)
		} else {
			rules = append(rules, Rule{Match: g.pattern, Layers: []int{t.Layer}, Scheme: name(t)})
		}
	}
	for _, rule := range rules {
		slices.Sort(rule.Layers)
	}
	return append(whole, rules...)
}
