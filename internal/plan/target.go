package plan

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gqtui/ioformats"
	"gqtui/ioformats/gguf"
)

// ParseTarget returns the target of a name, in any case.
func ParseTarget(name string) (*ioformats.Target, error) {
	var names []string
	for _, target := range ioformats.Targets() {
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
func (r Recipe) TargetFor(c *ioformats.Checkpoint, path string) (*ioformats.Target, error) {
	target, err := r.impliedTarget(path)
	keeps := r.Preset == "" && cmp.Or(fold(r.Scheme), KeepName) == KeepName
	holdsSafetensors := suffix(path) == ".safetensors" || strings.HasSuffix(path, "/")
	switch {
	case target != nil || err != nil:
		return target, err
	case keeps && c.IsQuantized() && (!holdsSafetensors || c.Home() != ioformats.GGUF && c.Home() != ioformats.JSON):
		return c.Home(), nil
	case holdsSafetensors:
		return ioformats.Safetensors, nil
	}
	return ioformats.GGUF, nil
}

// impliedTarget is nil where the recipe only keeps tensors or makes floats of
// them, which every target can.
func (r Recipe) impliedTarget(path string) (*ioformats.Target, error) {
	if r.Target != "" {
		target, err := ParseTarget(r.Target)
		if err != nil {
			return nil, r.source.fault("target", err)
		}
		return target, nil
	}
	switch suffix(path) {
	case ".gguf":
		return ioformats.GGUF, nil
	case ".json":
		return ioformats.JSON, nil
	}
	for _, name := range r.schemeNames() {
		if name != KeepName && !isFloat(name) {
			return home(name, suffix(path)), nil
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

// home returns the target that a scheme goes to unless another is asked for.
func home(name, suffix string) *ioformats.Target {
	switch {
	case strings.HasPrefix(name, "affine"), name == "mxfp8", name == "mxfp4" && suffix == ".safetensors":
		return ioformats.MLX
	case name == "nvfp4":
		return ioformats.CompressedTensors
	case strings.HasPrefix(name, "int"), name == "ternary":
		return ioformats.Safetensors
	}
	return ioformats.GGUF
}

// Start returns the preset or the scheme that a target begins with, which is
// also how a float model opens.
func Start(c *ioformats.Checkpoint, target *ioformats.Target) Recipe {
	r := Recipe{Target: target.Name}
	switch {
	case c.IsQuantized() && target == c.Home():
		r.Scheme = KeepName
	case target == ioformats.GGUF:
		r.Preset = "q4_k_m"
	case target == ioformats.MLX && target.Suffix(c) != "": // a lone file
		r.Scheme = "affine8_g32"
	case target == ioformats.MLX:
		r.Scheme = "affine4_g64"
	case target == ioformats.CompressedTensors:
		r.Scheme = "nvfp4"
	default:
		r.Scheme = "int8_sym_channel"
	}
	return r
}

// targetSchemeNames returns the names that a target takes, most bits first.
func targetSchemeNames(target *ioformats.Target) []string {
	names := []string{KeepName}
	for _, scheme := range target.Schemes() {
		names = append(names, scheme.Name)
	}
	return names
}

// checkScheme says why a target does not take a name, if it does not. Others
// are further names that could have been meant.
func checkScheme(target *ioformats.Target, name string, others ...string) error {
	if name == KeepName || target.Holds(name) {
		return nil
	}
	var holders, names []string
	for _, other := range append([]*ioformats.Target{target}, ioformats.Targets()...) {
		if other.Holds(name) {
			holders = append(holders, other.Name)
		}
		names = append(names, targetSchemeNames(other)...)
	}
	if holders != nil {
		return fmt.Errorf("the target %s cannot hold %s: it goes in %s", target.Name, name, strings.Join(holders, " or "))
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
