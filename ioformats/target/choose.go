package target

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/folder"
	"gqtui/quant"
)

// Default is the target where nothing speaks for another.
var Default = GGUF

// Home returns the target nearest to the way that a checkpoint is stored.
func Home(c *checkpoint.Checkpoint) *Target {
	return cmp.Or(first(func(g *Target) bool { return slices.Contains(g.homeOf, c.Format) }), Safetensors)
}

// ForPath returns the target that a path's suffix names, or nil.
func ForPath(path string) *Target {
	return first(func(g *Target) bool { return g.fileSuffix != "" && g.fileSuffix == suffixOf(path) })
}

// ForScheme returns the target that a scheme goes to, at a path, unless another is asked for.
func ForScheme(name, path string) *Target {
	switch {
	case name == quant.NVFP4.Name:
		return CompressedTensors
	case name == quant.MXFP4.Name && suffixOf(path) == folder.SafetensorsSuffix:
		return MLX
	}
	return cmp.Or(first(func(g *Target) bool { return g.Holds(name) }), Default)
}

// ForFloats returns the target for a plan that every target can hold: one of floats, or one that keeps what is stored.
func ForFloats(c *checkpoint.Checkpoint, path string, keeps bool) *Target {
	home := Home(c)
	holdsSafetensors := suffixOf(path) == folder.SafetensorsSuffix || strings.HasSuffix(path, "/")
	switch {
	case keeps && c.IsQuantized() && (!holdsSafetensors || home.fileSuffix == ""):
		return home
	case holdsSafetensors:
		return Safetensors
	}
	return Default
}

// CheckSuffix looks at a path whose name promises another format. It gives an error or a note, or neither.
func (g *Target) CheckSuffix(path string) (note string, err error) {
	if suffixOf(path) == folder.SafetensorsSuffix && g.fileSuffix != "" {
		return "", fmt.Errorf("%s cannot hold this plan, whose target is %s: end OUT in %s", path, g, g.fileSuffix)
	}
	if named := ForPath(path); named != nil && named != g {
		note = fmt.Sprintf("The target is %s, although OUT ends in %s.", g, named.fileSuffix)
	}
	return note, nil
}

func first(holds func(*Target) bool) *Target {
	if i := slices.IndexFunc(All(), holds); i >= 0 {
		return All()[i]
	}
	return nil
}

func suffixOf(path string) string { return strings.ToLower(strings.TrimSpace(filepath.Ext(path))) }
