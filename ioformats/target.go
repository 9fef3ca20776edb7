package ioformats

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gqtui/quant"
)

// A Target is whoever will load an export. It decides which schemes each
// tensor may take, and how the files are laid out.
type Target struct {
	Name string
	rules
}

// rules are what is particular to a target.
type rules interface {
	// catalog lists the schemes that can be chosen, most bits first.
	catalog() []*quant.Scheme
	// variant returns the form in which a tensor takes a scheme of the catalog, or why it cannot.
	variant(t *Tensor, scheme *quant.Scheme) (*quant.Scheme, error)
	// unquantizable says why a tensor of rank 2 or more must stay a float, or is empty.
	unquantizable(t *Tensor) string
	// keeps reports whether the tensor's stored rows can be written as they are.
	keeps(t *Tensor) bool
	// fallback names the scheme to try where rows do not fit this one, or is empty.
	fallback(name string) string
	leftOut(t *Tensor) string
	tensorBytes(t *Tensor, scheme *quant.Scheme) int64
	suffix(c *Checkpoint) string
	layout(e Export) (*layout, error)
}

// The targets.
var (
	GGUF              = &Target{"gguf", ggufRules{}}
	MLX               = &Target{"mlx", mlxRules{}}
	CompressedTensors = &Target{"compressed-tensors", compressedRules{}}
	Safetensors       = &Target{"safetensors", safetensorsRules{}}
	JSON              = &Target{"json", jsonRules{}}
)

// Targets lists the targets.
func Targets() []*Target { return []*Target{GGUF, MLX, CompressedTensors, Safetensors, JSON} }

func (g *Target) String() string { return g.Name }

// Schemes lists the schemes that can be chosen, most bits first. A tensor may
// take a variant of the same name: see Scheme.
func (g *Target) Schemes() []*quant.Scheme { return slices.Clone(g.catalog()) }

// Holds reports whether a scheme's name is in the target's catalog.
func (g *Target) Holds(name string) bool { return named(g.catalog(), name) != nil }

// Suffix returns the usual ending of an export's path, or "" for a folder.
func (g *Target) Suffix(c *Checkpoint) string { return g.suffix(c) }

// LeftOut says why an export omits the tensor, or is empty.
func (g *Target) LeftOut(t *Tensor) string { return g.leftOut(t) }

// StoredName returns the name that an export gives the tensor, or its codes, or its first expert.
func (g *Target) StoredName(t *Tensor, scheme *quant.Scheme) string {
	name := t.Name
	switch {
	case g.leftOut(t) != "":
	case g == GGUF && t.entry != nil:
		return t.entry.GGUF
	case g == MLX:
		return mlxName(t, scheme)
	case t.experts() > 0:
		name = t.entry.ExpertName(0)
	}
	if g == CompressedTensors && scheme != nil && !scheme.IsFloat() {
		return name + "_packed"
	}
	return name
}

// Quantizable reports whether the tensor may take a scheme other than a float.
func (g *Target) Quantizable(t *Tensor) bool { return g.whyFloat(t) == "" }

func (g *Target) whyFloat(t *Tensor) string {
	switch {
	case t.Weights == nil:
		return "holds no weights, so it is carried over as it is"
	case g.leftOut(t) != "":
		return g.leftOut(t)
	case len(t.Shape) < 2:
		return "vectors are not quantized"
	}
	return g.unquantizable(t)
}

// Linked returns the tensors, t among them, that must all be quantized or all
// be floats, and that share a global scale. It is nil for a tensor on its own.
func (g *Target) Linked(t *Tensor) []*Tensor {
	if g != CompressedTensors {
		return nil
	}
	return t.linked
}

// Scheme returns what a scheme's name means for a tensor, or why the tensor cannot take it.
func (g *Target) Scheme(t *Tensor, name string) (*quant.Scheme, error) {
	scheme := named(g.catalog(), name)
	switch why := g.whyFloat(t); {
	case t.Weights != nil && strings.EqualFold(t.Stored().Name, name) && g.keeps(t):
		return t.Stored(), nil
	case scheme == nil:
		return nil, fmt.Errorf("target %s does not hold %s", g.Name, name)
	case t.Weights == nil, why != "" && !scheme.IsFloat():
		return nil, errors.New(why)
	}
	return g.variant(t, scheme)
}

// Keep returns the stored scheme, or else the reason and a stand-in: the target's
// own form of that scheme, or one that holds the very same values.
func (g *Target) Keep(t *Tensor) (scheme *quant.Scheme, reason string) {
	switch {
	case t.Weights == nil:
		return nil, ""
	case g.leftOut(t) != "", g.keeps(t) && t.Stored().Name == t.Scheme:
		return t.Stored(), ""
	case g.keeps(t):
		return t.Stored(), fmt.Sprintf("%s is written as %s, which has the same values", t.Scheme, t.Stored())
	case !t.IsQuantized():
		return quant.F32, "" // widening a float loses nothing, and is all that the target allows
	}
	if namesake, _ := g.Scheme(t, t.Scheme); namesake != nil {
		return namesake, fmt.Sprintf("encoded again, as target %s cannot take this %s's scales as they are", g.Name, t.Scheme)
	}
	return quant.F32, fmt.Sprintf("target %s cannot hold this %s as it is stored; f32 has the same values", g.Name, t.Scheme)
}

// Substitute returns the named scheme, or else the nearest that the tensor can take and the reason.
func (g *Target) Substitute(t *Tensor, name string) (scheme *quant.Scheme, reason string) {
	scheme, err := g.Scheme(t, name)
	if err == nil {
		return scheme, ""
	}
	if g.Quantizable(t) && g.Holds(name) {
		for next := g.fallback(strings.ToLower(name)); next != ""; next = g.fallback(next) {
			if scheme, _ := g.Scheme(t, next); scheme != nil {
				return scheme, err.Error()
			}
		}
	}
	scheme, _ = g.Keep(t)
	return scheme, err.Error()
}

// TensorBytes returns what the tensor takes in an export, with its scales. The scheme is nil for one with no weights.
func (g *Target) TensorBytes(t *Tensor, scheme *quant.Scheme) int64 {
	switch {
	case g.leftOut(t) != "":
		return 0
	case scheme == nil:
		return t.Bytes
	}
	return g.tensorBytes(t, scheme)
}

func named(schemes []*quant.Scheme, name string) *quant.Scheme {
	if i := slices.IndexFunc(schemes, func(s *quant.Scheme) bool { return strings.EqualFold(s.Name, name) }); i >= 0 {
		return schemes[i]
	}
	return nil
}

var floats = []*quant.Scheme{quant.F32, quant.BF16, quant.F16}

// checkFit explains a row that does not hold whole blocks.
func checkFit(t *Tensor, scheme *quant.Scheme) (*quant.Scheme, error) {
	if !scheme.Fits(t.width()) {
		return nil, fmt.Errorf("rows of %d are not a multiple of %s's block of %d", t.width(), scheme, scheme.Block)
	}
	return scheme, nil
}

// unusedReason says why a runtime that loads only the language model does without a tensor, or is empty.
func unusedReason(t *Tensor, runtime string) string {
	switch {
	case t.entry != nil && t.entry.Unused:
		return "left out: " + runtime + " has no use for it"
	case t.entry == nil && t.model.Config != nil:
		return "left out: not part of the language model that " + runtime + " loads"
	}
	return ""
}
