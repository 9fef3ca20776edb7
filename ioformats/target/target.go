// Package target describes each runtime that loads an export: what it can hold, how its files are laid
// out, and how it is run. No other package asks which target it has.
package target

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/ioformats/export"
	"gqtui/ioformats/folder"
	"gqtui/quant"
)

// A Target is whoever will load an export.
type Target struct {
	Name  string
	Users string // who loads it, for display
	// RoundsActivations says that the runtime narrows a quantized matrix's input to 8 bits.
	RoundsActivations bool

	// OneFloatType says that the runtime widens all that it computes if its vectors have another type than its matrices.
	OneFloatType bool

	// RunsWithoutVision says that the runtime loads a multimodal model's language part alone.
	RunsWithoutVision bool
	// TowerStart is what the matrices of a vision tower get from a scheme for the whole model, or is empty if that is not special.
	TowerStart string

	// Ladder is the sizes of a usual release, or nil where no runtime loads the target.
	Ladder []string
	// SharesRepository says that a release has all its sizes as files of one repository.
	SharesRepository bool

	codesSuffix string   // ends the name of a tensor's codes, where they are in blocks
	fileSuffix  string   // of the one file that it always writes, or empty if it writes safetensors
	homeOf      []string // the formats of checkpoints that it is nearest to
	rules
}

// rules are what is particular to a target.
type rules interface {
	// catalog lists the schemes that can be chosen, most bits first.
	catalog() []*quant.Scheme
	// start names the preset or the scheme that a float model begins with.
	start(c *checkpoint.Checkpoint) string
	// variant returns the form in which a tensor takes a scheme of the catalog, or why it cannot.
	variant(t *checkpoint.Tensor, scheme *quant.Scheme) (*quant.Scheme, error)
	// unquantizable says why a tensor of rank 2 or more must stay a float, or is empty.
	unquantizable(t *checkpoint.Tensor) string
	// keeps reports whether the tensor's stored rows can be written as they are.
	keeps(t *checkpoint.Tensor) bool
	// float returns the scheme for a float tensor that cannot be kept as it is.
	float(t *checkpoint.Tensor) *quant.Scheme
	// translates reports whether the export spells the model anew, and so can hold only what gqtui understands of it.
	translates(c *checkpoint.Checkpoint) bool
	// fallback names the scheme to try where rows do not fit this one, or is empty.
	fallback(name string) string
	leftOut(t *checkpoint.Tensor) string
	// spelling says how the tensor is written, under its whole name. The scheme is nil for one with no weights.
	spelling(t *checkpoint.Tensor, scheme *quant.Scheme) arch.Spelling
	linked(t *checkpoint.Tensor) []*checkpoint.Tensor
	tensorBytes(t *checkpoint.Tensor, scheme *quant.Scheme) int64
	suffix(c *checkpoint.Checkpoint) string
	layout(e Contents) (*export.Layout, error)
	runtime
}

// The targets.
var (
	GGUF = &Target{
		Name: "gguf", Users: "llama.cpp, Ollama", RoundsActivations: true, RunsWithoutVision: true, TowerStart: "q8_0",
		Ladder: []string{"2.6bpw", "3.6bpw", "4.8bpw", "5.7bpw", "6.6bpw", "8.5bpw"}, SharesRepository: true,
		fileSuffix: folder.GGUFSuffix, homeOf: []string{"gguf"}, rules: ggufRules{},
	}
	MLX = &Target{
		Name: "mlx", Users: "mlx-lm", OneFloatType: true, RunsWithoutVision: true, TowerStart: "keep",
		Ladder: []string{"3.5bpw", "4.5bpw", "6.5bpw", "8.5bpw"},
		homeOf: []string{"mlx", "ollama", "gpt-oss", "gptq", "awq"}, rules: mlxRules{},
	}
	CompressedTensors = &Target{
		Name: "compressed-tensors", Users: "vLLM, transformers", codesSuffix: "_packed", homeOf: []string{"modelopt", "compressed-tensors"}, rules: compressedRules{},
		Ladder: []string{"w4a16_g128", "fp8_channel"},
	}
	Safetensors = &Target{Name: "safetensors", Users: "floats, plain integers, ternary", rules: safetensorsRules{}}
	JSON        = &Target{
		Name: "json", Users: "plain integers as text", fileSuffix: folder.JSONSuffix, homeOf: []string{"json"}, rules: jsonRules{},
	}
)

// All lists the targets.
func All() []*Target { return []*Target{GGUF, MLX, CompressedTensors, Safetensors, JSON} }

func (g *Target) String() string { return g.Name }

// Start names the preset or the scheme that a float model begins with.
func (g *Target) Start(c *checkpoint.Checkpoint) string { return g.start(c) }

// Schemes lists the schemes that can be chosen, most bits first. A tensor may
// take a variant of the same name: see Scheme.
func (g *Target) Schemes() []*quant.Scheme { return slices.Clone(g.catalog()) }

// Holds reports whether a scheme's name is in the target's catalog.
func (g *Target) Holds(name string) bool { return dialect.Named(g.catalog(), name) != nil }

// Suffix returns the usual ending of an export's path, or "" for a folder.
func (g *Target) Suffix(c *checkpoint.Checkpoint) string { return g.suffix(c) }

// LeftOut says why an export omits the tensor, or is empty.
func (g *Target) LeftOut(t *checkpoint.Tensor) string {
	if t.Spare != "" {
		return "left out: " + t.Spare
	}
	if t.IsImplied() && g != GGUF {
		return "left out: the model's other files or tensors hold it"
	}
	return g.leftOut(t)
}

// StoredName returns the name that an export gives the tensor, or its codes, or its first expert.
func (g *Target) StoredName(t *checkpoint.Tensor, scheme *quant.Scheme) string {
	if g.LeftOut(t) != "" {
		return t.Name
	}
	s := g.spelling(t, scheme)
	if s.Apart {
		s.Name = arch.ExpertName(s.Name, 0)
	}
	if scheme != nil && scheme.Block > 1 {
		return s.Name + g.codesSuffix
	}
	return s.Name
}

// Quantizable reports whether the tensor may take a scheme other than a float.
func (g *Target) Quantizable(t *checkpoint.Tensor) bool { return g.whyFloat(t) == "" }

// PresetsSpare reports whether even a preset of floats leaves the tensor as it is stored, as llama-quantize does.
func (g *Target) PresetsSpare(t *checkpoint.Tensor) bool { return g.presetsSpare(t) }

func (g *Target) whyFloat(t *checkpoint.Tensor) string {
	switch {
	case t.Weights == nil:
		return "holds no weights, so it is carried over as it is"
	case g.LeftOut(t) != "":
		return g.LeftOut(t)
	case len(t.Shape) < 2:
		return "vectors are not quantized"
	case t.FitsEntry() && !t.Entry.CanBeQuantized():
		return "only matrices and embeddings are quantized"
	}
	return g.unquantizable(t)
}

// Linked returns the tensors, t among them, that take one scheme. It is nil for a tensor on its own.
func (g *Target) Linked(t *checkpoint.Tensor) []*checkpoint.Tensor {
	if linked := g.linked(t); linked != nil {
		return linked
	}
	return g.joined(t)
}

// SharingScale returns those of the linked tensors that are fused into one matrix with t, and so have one global scale.
func (g *Target) SharingScale(t *checkpoint.Tensor) []*checkpoint.Tensor {
	return fused(t, g.linked(t))
}

func fused(t *checkpoint.Tensor, linked []*checkpoint.Tensor) []*checkpoint.Tensor {
	if linked == nil || t.Role.Linked() == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(linked), func(other *checkpoint.Tensor) bool { return other.Role.Linked() == nil })
}

// Scheme returns what a scheme's name means for a tensor, or why the tensor cannot take it.
func (g *Target) Scheme(t *checkpoint.Tensor, name string) (*quant.Scheme, error) {
	scheme := dialect.Named(g.catalog(), name)
	switch why := g.whyFloat(t); {
	case t.Weights != nil && strings.EqualFold(t.Stored().Name, name) && g.keeps(t):
		return t.Stored(), nil
	case scheme == nil:
		return nil, fmt.Errorf("target %s does not hold %s", g.Name, name)
	case t.Weights == nil, why != "" && !scheme.IsFloat():
		return nil, errors.New(why)
	}
	if err := g.checkColumns(t, scheme); err != nil {
		return nil, err
	}
	return g.variant(t, scheme)
}

// Keep returns the stored scheme, or else the reason and a stand-in: the target's
// own form of that scheme, or one that holds the very same values.
func (g *Target) Keep(t *checkpoint.Tensor) (scheme *quant.Scheme, reason string) {
	switch {
	case t.Weights == nil:
		return nil, ""
	case g.LeftOut(t) != "", g.keeps(t) && t.Stored().Name == t.Scheme:
		return t.Stored(), ""
	case g.keeps(t):
		return t.Stored(), fmt.Sprintf("%s is written as %s, which has the same values", t.Scheme, t.Stored())
	case !t.IsQuantized():
		return g.float(t), floatReason(g.float(t))
	}
	if namesake, _ := g.Scheme(t, t.Stored().Name); namesake != nil && quant.SameCodes(t.Stored(), namesake) {
		if namesake.ScaleType() == nil {
			return namesake, "the same codes and scales, packed as target " + g.Name + " has them"
		}
		return namesake, fmt.Sprintf("the same codes, with scales in the model's %s", namesake.ScaleType())
	}
	if namesake, _ := g.Scheme(t, t.Scheme); namesake != nil {
		return namesake, fmt.Sprintf("encoded again, as target %s cannot take this %s's scales as they are", g.Name, t.Scheme)
	}
	return g.float(t), fmt.Sprintf("target %s cannot hold this %s as it is stored; %s", g.Name, t.Scheme, cmp.Or(floatReason(g.float(t)), "f32 has the same values"))
}

// floatReason is empty for F32, since widening a float loses nothing.
func floatReason(float *quant.Scheme) string {
	if float == quant.F32 {
		return ""
	}
	return "written in the model's " + float.Name + ", so that the runtime computes in that"
}

// Substitute returns the named scheme, or else the nearest that the tensor can take and the reason.
func (g *Target) Substitute(t *checkpoint.Tensor, name string) (scheme *quant.Scheme, reason string) {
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
func (g *Target) TensorBytes(t *checkpoint.Tensor, scheme *quant.Scheme) int64 {
	switch {
	case g.LeftOut(t) != "":
		return 0
	case scheme == nil:
		return t.Bytes
	}
	return g.tensorBytes(t, scheme)
}

// checkFit explains a row that does not hold whole blocks.
func checkFit(t *checkpoint.Tensor, scheme *quant.Scheme) (*quant.Scheme, error) {
	if !scheme.Fits(t.Width()) {
		return nil, fmt.Errorf("rows of %d are not a multiple of %s's block of %d", t.Width(), scheme, scheme.Block)
	}
	return scheme, nil
}

const towerReason = "the parts for images and sound are carried over unquantized"

// unusedReason says why a runtime that loads only the language model does without a tensor, or is empty.
func unusedReason(t *checkpoint.Tensor, runtime string) string {
	switch {
	case t.Entry != nil && t.Entry.Need == arch.Unused:
		return "left out: " + runtime + " has no use for it"
	case t.Entry == nil && t.Model.Config != nil:
		return "left out: not part of the language model that " + runtime + " loads"
	}
	return ""
}
