package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gqtui/ioformats"
	"gqtui/quant"
)

// Recipe returns a recipe that resolves to the plan: its start, and rules for
// what has changed since. They name layers by pattern, to carry over to other models.
func (p Plan) Recipe() Recipe {
	r := p.settings()
	if slices.Equal(p.choices, p.started) {
		return r
	}
	groups := groupByPattern(p.checkpoint)
	for _, g := range groups {
		if changed := slices.DeleteFunc(slices.Clone(g.tensors), p.asStarted); len(changed) > 0 {
			r.Rules = append(r.Rules, p.rulesFor(g, changed, g.overreaches(groups))...)
		}
	}
	return r
}

// settings returns the plan's recipe without its rules.
func (p Plan) settings() Recipe {
	r := p.start
	r.Version, r.Target, r.Method = recipeVersion, p.target.Name, p.method.String()
	if p.method == quant.Calibrated {
		r = r.withTuning(p.tuning)
	}
	return r
}

func (p Plan) asStarted(t *ioformats.Tensor) bool {
	return p.choices[t.Index].Requested == p.started[t.Index].Requested
}

// A group is the tensors whose names differ only by layer.
type group struct {
	pattern string
	tensors []*ioformats.Tensor
}

func groupByPattern(c *ioformats.Checkpoint) []group {
	var groups []group
	places := map[string]int{}
	for _, t := range c.Tensors {
		pattern := layerPattern(t)
		place, seen := places[pattern]
		if !seen {
			place, places[pattern] = len(groups), len(groups)
			groups = append(groups, group{pattern: pattern})
		}
		groups[place].tensors = append(groups[place].tensors, t)
	}
	return groups
}

// layerPattern returns a glob for the tensor's counterparts in every layer.
func layerPattern(t *ioformats.Tensor) string {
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

func (p Plan) rulesFor(g group, changed []*ioformats.Tensor, byName bool) []Rule {
	name := func(t *ioformats.Tensor) string { return p.choices[t.Index].Requested }
	var whole, rules []Rule
	// What most layers changed to is written for all, and so reaches a deeper model's too.
	if usual, count := p.commonest(changed); !byName && 2*count > len(g.tensors) {
		whole = []Rule{{Match: g.pattern, Scheme: usual}}
		changed = slices.DeleteFunc(slices.Clone(g.tensors), func(t *ioformats.Tensor) bool { return name(t) == usual })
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

// Command returns a shell command that exports the plan, and needs no recipe file.
func (p Plan) Command(model, out string) string {
	if p.start.Keep != nil { // no flag stands for it, so it is spelt out as rules
		p = p.countedFrom(Recipe{Preset: p.start.Preset, Scheme: p.start.Scheme})
	}
	r := p.Recipe()
	words := []string{"gqtui", "quantize", model, "--scheme", r.Scheme}
	if r.Preset != "" {
		words[3], words[4] = "--preset", r.Preset
	}
	for _, rule := range r.Rules {
		for _, glob := range rule.globs() {
			words = append(words, "--set", glob+"="+rule.Scheme)
		}
	}
	if p.method != quant.Search {
		words = append(words, "--method", r.Method)
	}
	if p.method == quant.Calibrated {
		words = append(words, p.tuning.flags()...)
	}
	r.Target = ""
	if implied, _ := r.TargetFor(p.checkpoint, out); implied != p.target {
		words = append(words, "--target", p.target.Name)
	}
	return commandLine(words, out)
}

// FitCommand returns the shell command that fits the plan to a budget and exports it.
func (p Plan) FitCommand(model, out string, b Budget, pins []Rule) string {
	words := []string{"gqtui", "quantize", model}
	switch {
	case b.Context > 0:
		words = append(words, "--memory", fmt.Sprint(b.Bytes), "--context", fmt.Sprint(b.Context))
	case b.Bytes > 0:
		words = append(words, "--size", fmt.Sprint(b.Bytes))
	default:
		words = append(words, "--bpw", fmt.Sprint(b.BitsPerWeight))
	}
	for _, pin := range pins {
		words = append(words, "--set", pin.Match+"="+pin.Scheme)
	}
	return commandLine(append(append(words, p.tuning.flags()...), "--target", p.target.Name), out)
}

func commandLine(words []string, out string) string {
	words = append(words, "-o", out)
	for i, word := range words {
		words[i] = ShellWord(word)
	}
	return strings.Join(words, " ")
}

// globs spells a recorded rule's layers as globs, one for each run of ten.
func (r Rule) globs() []string {
	if r.Layers == nil {
		return []string{r.Match}
	}
	var globs []string
	for rest := r.Layers; len(rest) > 0; {
		tens, units := rest[0]/10, ""
		for ; len(rest) > 0 && rest[0]/10 == tens; rest = rest[1:] {
			units += strconv.Itoa(rest[0] % 10)
		}
		if len(units) > 1 {
			units = "[" + units + "]"
		}
		layer := strings.TrimPrefix(strconv.Itoa(tens), "0") + units
		globs = append(globs, strings.Replace(r.Match, ".*.", "."+layer+".", 1))
	}
	return globs
}

func (r Rule) String() string {
	if r.Layers == nil {
		return strconv.Quote(r.Match)
	}
	return fmt.Sprintf("%q in layers %v", r.Match, r.Layers)
}

var plainWord = regexp.MustCompile(`^[\w./:@=+,-]+$`)

// ShellWord quotes a word for a shell, if it needs that.
func ShellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
