package plan

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// Stored returns the plan that changes nothing.
func Stored(c *checkpoint.Checkpoint) Plan {
	return blank(c, target.Home(c)).begin(Recipe{Scheme: KeepName})
}

// Default returns the plan that a target starts at.
func Default(c *checkpoint.Checkpoint, target *target.Target) Plan {
	return blank(c, target).begin(Start(c, target))
}

// Opening returns the plan that the explorer begins with.
func Opening(c *checkpoint.Checkpoint) Plan {
	if c.IsQuantized() && c.Base == "" { // an adapter is still to be quantized, whatever its base
		return Stored(c)
	}
	return Default(c, target.Default)
}

// Resolve applies a recipe to a checkpoint. Its errors are UsageErrors, but for a file that cannot be read.
func Resolve(c *checkpoint.Checkpoint, r Recipe) (Plan, error) {
	target, err := r.TargetFor(c, "")
	if err != nil {
		return Plan{}, err
	}
	start, method, err := r.check(target)
	if err != nil {
		return Plan{}, err
	}
	tuning, err := r.tuning()
	if err != nil {
		return Plan{}, err
	}
	p := blank(c, target).WithVision(!r.NoVision).WithTuning(tuning).WithMethod(method).begin(start).edited()
	for _, rule := range r.Rules {
		if err := p.apply(rule); err != nil {
			return Plan{}, err
		}
	}
	return p, nil
}

// Check finds what is wrong with a recipe, for an export to a path, whatever the model.
func (r Recipe) Check(path string) error {
	to, err := r.impliedTarget(path)
	if err == nil {
		_, _, err = r.check(cmp.Or(to, target.Default))
	}
	return err
}

func (r Recipe) check(target *target.Target) (start Recipe, method quant.Method, err error) {
	if method, err = r.method(); err != nil {
		return start, method, err
	}
	if _, err = r.effort(); err != nil {
		return start, method, err
	}
	if start, err = r.checkStart(target); err != nil {
		return start, method, err
	}
	for _, rule := range r.Rules {
		if err := checkScheme(target, fold(rule.Scheme)); err != nil {
			return start, method, rule.source.fault("scheme", err)
		}
	}
	return start, method, nil
}

// checkStart returns the recipe's preset or scheme under its proper name.
func (r Recipe) checkStart(to *target.Target) (Recipe, error) {
	key, name := "preset", fold(r.Preset)
	if name == "" {
		key, name = "scheme", cmp.Or(fold(r.Scheme), KeepName)
	}
	preset, isPreset := findPreset(name)
	isScheme := name == KeepName || slices.ContainsFunc(target.All(), func(t *target.Target) bool { return t.Holds(name) })
	switch {
	case isPreset && (key == "preset" || !isScheme):
		if !to.Holds(preset.base) {
			return r, r.source.fault(key, fmt.Errorf("the target %s cannot hold the preset %s: it goes in %s",
				to.Name, name, target.ForScheme(preset.base, "").Name))
		}
		return Recipe{Preset: preset.Name, Keep: r.Keep}, nil
	case key == "preset" && !isScheme:
		return r, r.source.fault(key, fmt.Errorf("%w; gqtui schemes lists them all", unknown(key, name, presetNames())))
	}
	if err := checkScheme(to, name, presetNames()...); err != nil {
		return r, r.source.fault(key, err)
	}
	return Recipe{Scheme: name, Keep: r.Keep}, nil
}

// begin gives every tensor what a valid preset or scheme asks for it.
func (p Plan) begin(start Recipe) Plan {
	p.requests, p.fitted, p.room, p.refinement = make([]request, len(p.checkpoint.Tensors)), nil, 0, Digest{}
	p.start, p.started, p.notes = Recipe{Preset: start.Preset, Scheme: start.Scheme, Keep: start.Keep}, p.requests, nil
	preset, _ := findPreset(start.Preset)
	base, keep := cmp.Or(preset.base, start.Scheme), preset.keep.overriddenBy(start.Keep)
	if base == KeepName {
		return p
	}
	kinds, sites := p.target.Kinds(p.checkpoint), sites(p.checkpoint)
	takes := make([]bool, len(kinds.Firsts))
	for kind, first := range kinds.Firsts {
		takes[kind] = p.takes(first, base) && (start.Preset == "" || !p.target.PresetsSpare(first))
	}
	for i, t := range p.checkpoint.Tensors {
		switch {
		case !takes[kinds.Of[i]] || keep.holdsAny(t, p.target):
		case t.Sees() && p.target.TowerStart != "" && !isFloat(base):
			p.requests[i] = requestFor(p.target.TowerStart)
		case preset.pick != nil:
			p.requests[i] = requestFor(p.sparingMXFP4(t, cmp.Or(preset.pick(sites[i]), base)))
		default:
			p.requests[i] = requestFor(base)
		}
	}
	return p
}

// sparingMXFP4 has a mix copy experts that were released in MXFP4, where any other scheme would be both larger and worse.
func (p Plan) sparingMXFP4(t *checkpoint.Tensor, name string) string {
	own := quant.MXFP4.Name
	if len(t.Shape) == 3 && t.Scheme == own && p.target.Holds(own) && p.Would(t.Index, name).TensorBytes >= p.Would(t.Index, own).TensorBytes {
		return own
	}
	return name
}

// takes reports whether a scheme given to the whole model reaches a tensor. f32
// loses nothing, so it reaches vectors too, as does any float where they must agree.
func (p Plan) takes(t *checkpoint.Tensor, name string) bool {
	if !isFloat(name) {
		return p.target.Quantizable(t)
	}
	_, err := p.target.Scheme(t, name)
	return err == nil && (len(t.Shape) >= 2 || name == "f32" || p.target.OneFloatType && !p.checkpoint.Lone)
}

func (k Keep) overriddenBy(other *Keep) Keep {
	if other == nil {
		return k
	}
	return Keep{Below: cmp.Or(other.Below, k.Below), Names: cmp.Or(other.Names, k.Names)}
}

// holdsAny reports whether a tensor is kept, or one that is linked to it.
func (k Keep) holdsAny(t *checkpoint.Tensor, target *target.Target) bool {
	return k != Keep{} && (k.holds(t) || slices.ContainsFunc(target.Linked(t), k.holds))
}

func (k Keep) holds(t *checkpoint.Tensor) bool {
	inName := func(word string) bool { return strings.Contains(strings.ToLower(t.Name), strings.ToLower(word)) }
	return k.Below != nil && t.Count() < *k.Below || k.Names != nil && slices.ContainsFunc(*k.Names, inName)
}

// apply changes choices in place.
func (p *Plan) apply(rule Rule) error {
	selection := p.selectBy(rule)
	if len(selection) == 0 {
		err := rule.source.fault("match", p.explainNoMatch(rule))
		if rule.source.file == "" || !p.fitsFamily(rule) {
			return err
		}
		p.notes = append(p.notes, fmt.Sprintf("%s: this model has nothing for the rule %s, so it is skipped",
			rule.source.place("match"), rule))
	}
	p.assign(selection, requestFor(fold(rule.Scheme)))
	return nil
}

func (p Plan) selectBy(rule Rule) []int {
	tensors := p.checkpoint.Tensors
	if exact := p.checkpoint.Tensor(rule.Match); exact != nil {
		tensors = []*checkpoint.Tensor{exact}
	}
	layers := 0
	if rule.Layers != nil {
		layers = layerCount(p.checkpoint)
	}
	selected := func(isNamed func(*checkpoint.Tensor) bool) (selection []int) {
		for _, t := range tensors {
			inLayers := rule.Layers == nil || t.Layer >= 0 && (slices.Contains(rule.Layers, t.Layer) || slices.Contains(rule.Layers, t.Layer-layers))
			if inLayers && isNamed(t) {
				selection = append(selection, t.Index)
			}
		}
		return selection
	}
	isNamed := func(t *checkpoint.Tensor) bool { return matches(rule.Match, t.Name) }
	if selection := selected(isNamed); selection != nil || !p.checkpoint.IsOfLaterFamily() {
		return selection
	}
	// A recipe from before the family was known names the tensors as they are stored.
	return selected(func(t *checkpoint.Tensor) bool { return slices.ContainsFunc(t.AsStored(), isNamed) })
}

var layerInGlob = regexp.MustCompile(`\.(\d|\[[\d-]+\]|\?)+\.`)

// fitsFamily tells a rule written for a relative, which is deeper or has a head
// of its own, from a misspelt one.
func (p Plan) fitsFamily(rule Rule) bool {
	anyLayer := Rule{Match: layerInGlob.ReplaceAllString(rule.Match, ".*.")}
	return p.selectBy(anyLayer) != nil || p.checkpoint.Config != nil && matches(rule.Match, "lm_head.weight")
}

func (p Plan) explainNoMatch(rule Rule) error {
	if _, err := path.Match(rule.Match, ""); err != nil {
		return fmt.Errorf("%q is not a glob: it takes *, ? and classes such as [0-3]", rule.Match)
	}
	message := fmt.Sprintf("%q matches no tensor", rule.Match)
	for _, wider := range []string{"*." + rule.Match, "*" + rule.Match + "*"} {
		if p.selectBy(Rule{Match: wider}) != nil {
			return fmt.Errorf("%s: a glob covers the whole name, so try %q", message, wider)
		}
	}
	if nearest := nearestName(rule.Match, p.spellings(rule.Match)); nearest != "" {
		return fmt.Errorf("%s: the nearest is %q", message, nearest)
	}
	return errors.New(message)
}

// spellings lists ways to name each tensor, in the style of the given glob.
func (p Plan) spellings(glob string) []string {
	var names []string
	for _, t := range p.checkpoint.Tensors {
		shown := DisplayName(t.Name)
		if !strings.Contains(glob, "*") {
			names = append(names, shown, t.Name)
			continue
		}
		names = append(names, layerPattern(t))
		for rest, more := shown, true; more; {
			if _, rest, more = strings.Cut(rest, "."); more && strings.Count(rest, ".") < 2 {
				names = append(names, "*."+rest)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
