package plan

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/gguf"
	"gqtui/ioformats/target"
)

// ParseTarget returns the target of a name, in any case.
func ParseTarget(name string) (*target.Target, error) {
	var names []string
	for _, target := range target.All() {
		if target.Name == fold(name) {
			return target, nil
		}
		names = append(names, target.Name)
	}
	return nil, UsageError{unknown("target", name, names)}
}

// TargetFor returns the target of an export to a path, which may be empty: the
// recipe's own, else the one that the path's suffix names, else the home of the
// recipe's schemes.
func (r Recipe) TargetFor(c *checkpoint.Checkpoint, path string) (*target.Target, error) {
	if implied, err := r.impliedTarget(path); implied != nil || err != nil {
		return implied, err
	}
	return target.ForFloats(c, path, r.Preset == "" && cmp.Or(fold(r.Scheme), KeepName) == KeepName), nil
}

// impliedTarget is nil where the recipe only keeps tensors or makes floats of
// them, which every target can.
func (r Recipe) impliedTarget(path string) (*target.Target, error) {
	if r.Target != "" {
		target, err := ParseTarget(r.Target)
		if err != nil {
			return nil, r.source.fault("target", err)
		}
		return target, nil
	}
	if named := target.ForPath(path); named != nil {
		return named, nil
	}
	for _, name := range r.schemeNames() {
		if name != KeepName && !isFloat(name) {
			return target.ForScheme(name, path), nil
		}
	}
	return nil, nil
}

func suffix(path string) string { return fold(filepath.Ext(path)) }

// schemeNames lists the recipe's main scheme, and then those of its rules.
func (r Recipe) schemeNames() []string {
	var names []string
	if start := fold(cmp.Or(r.Preset, r.Scheme)); start != "" {
		preset, _ := findPreset(start)
		names = append(names, cmp.Or(preset.base, start))
	}
	for _, rule := range r.Rules {
		names = append(names, fold(rule.Scheme))
	}
	return names
}

func isFloat(name string) bool { return name == "f32" || name == "f16" || name == "bf16" }

// Start returns the preset or the scheme that a target begins with, which is
// also how a float model opens.
func Start(c *checkpoint.Checkpoint, to *target.Target) Recipe {
	r := Recipe{Target: to.Name}
	switch name := to.Start(c); {
	case c.IsQuantized() && to == target.Home(c):
		r.Scheme = KeepName
	case to.Holds(name):
		r.Scheme = name
	default:
		r.Preset = name
	}
	return r
}

// targetSchemeNames returns the names that a target takes, most bits first.
func targetSchemeNames(target *target.Target) []string {
	names := []string{KeepName}
	for _, scheme := range target.Schemes() {
		names = append(names, scheme.Name)
	}
	return names
}

// checkScheme says why a target does not take a name, if it does not. Others
// are further names that could have been meant.
func checkScheme(to *target.Target, name string, others ...string) error {
	if name == KeepName || to.Holds(name) {
		return nil
	}
	var holders, names []string
	for _, other := range append([]*target.Target{to}, target.All()...) {
		if other.Holds(name) {
			holders = append(holders, other.Name)
		}
		names = append(names, targetSchemeNames(other)...)
	}
	if holders != nil {
		return fmt.Errorf("the target %s cannot hold %s: it goes in %s", to.Name, name, strings.Join(holders, " or "))
	}
	if _, isGGML := gguf.TypeNamed(name); isGGML {
		return fmt.Errorf("gqtui reads %s but does not write it: the nearest name is %q", name, nearestName(name, names))
	}
	if slices.Contains(presetNames(), name) {
		return fmt.Errorf("%s is a preset, a mix for the whole model: give one scheme here, such as %s",
			name, nearestName(name, names))
	}
	return fmt.Errorf("%w; gqtui schemes lists them all", unknown("scheme", name, append(names, others...)))
}
