// Package plan chooses a scheme for every tensor. It holds recipes and presets,
// resolves them on a checkpoint, and edits and sizes the resulting plans.
package plan

import (
	"cmp"
	"path/filepath"
	"slices"

	"gqtui/ioformats"
	"gqtui/quant"
)

// KeepName asks for a tensor's stored values, in whatever scheme the target holds them.
const KeepName = "keep"

// A Choice is how one tensor will be stored.
type Choice struct {
	// Requested is the name that was asked for, which may be KeepName.
	Requested string
	// Scheme is nil for a tensor whose bytes are only copied, such as one of integers.
	Scheme *quant.Scheme
	// Reason says why Scheme stands in for what was requested, if it does.
	Reason string
}

// A Plan is a recipe resolved on a checkpoint. Tensors are named by their index
// in the checkpoint. A plan never changes: an edit returns another.
type Plan struct {
	checkpoint *ioformats.Checkpoint
	target     *ioformats.Target
	method     quant.Method
	tuning     Tuning
	choices    []Choice

	calibration, refinement Digest

	start   Recipe   // the preset or scheme that the plan began as, with no rules
	started []Choice // what start chose
	fitted  []Choice // what a Fitter chose, if one made the plan
	notes   []string
}

// Checkpoint returns the model that the plan is for.
func (p Plan) Checkpoint() *ioformats.Checkpoint { return p.checkpoint }

// Target returns who will load the export.
func (p Plan) Target() *ioformats.Target { return p.target }

// Method returns how codes are chosen.
func (p Plan) Method() quant.Method { return p.method }

// Choice returns how a tensor will be stored.
func (p Plan) Choice(tensor int) Choice { return p.choices[tensor] }

// Notes returns what the user should know about how the recipe applied.
func (p Plan) Notes() []string { return p.notes }

// Schemes returns the scheme of every tensor.
func (p Plan) Schemes() []*quant.Scheme {
	schemes := make([]*quant.Scheme, len(p.choices))
	for i, choice := range p.choices {
		schemes[i] = choice.Scheme
	}
	return schemes
}

// Equal reports whether two plans of one checkpoint ask for the same.
func (p Plan) Equal(q Plan) bool {
	return p.target == q.target && p.method == q.method && p.calibration == q.calibration && slices.Equal(p.choices, q.choices)
}

// ChangedFrom returns the tensors whose values or bytes may differ from those under an earlier plan.
func (p Plan) ChangedFrom(q Plan) (tensors []int) {
	all := p.target != q.target || p.method != q.method || p.calibration != q.calibration || p.refinement != q.refinement
	for i := range p.choices {
		if all || p.choices[i] != q.choices[i] {
			tensors = append(tensors, i)
		}
	}
	return tensors
}

// Name describes the plan in a few words: "q4_k_m, edited".
func (p Plan) Name() string {
	name, original := cmp.Or(p.start.Preset, p.start.Scheme, KeepName), p.started
	if p.fitted != nil {
		name, original = "fitted", p.fitted
	}
	if !slices.Equal(p.choices, original) {
		return name + ", edited"
	}
	return name
}

// Bytes returns what a tensor takes in the export.
func (p Plan) Bytes(tensor int) int64 { return p.bytes(tensor, p.choices[tensor]) }

func (p Plan) bytes(tensor int, choice Choice) int64 {
	t := p.checkpoint.Tensors[tensor]
	if p.target.LeftOut(t) != "" {
		return 0
	}
	return p.target.TensorBytes(t, choice.Scheme)
}

// Totals are sums over tensors. They leave out a file's headers and side files.
type Totals struct{ TensorBytes, Weights int64 }

// BitsPerWeight returns the mean cost of a weight, or 0 where there are none.
func (t Totals) BitsPerWeight() float64 {
	return 8 * float64(t.TensorBytes) / float64(max(t.Weights, 1))
}

// Totals returns the sums over the tensors that the export holds.
func (p Plan) Totals() Totals {
	var totals Totals
	for i, t := range p.checkpoint.Tensors {
		if p.target.LeftOut(t) == "" {
			totals.TensorBytes += p.Bytes(i)
			totals.Weights += t.Count()
		}
	}
	return totals
}

// Export describes the plan's export to a path, with its recipe recorded. The
// path may be empty where only the size is wanted.
func (p Plan) Export(path string) ioformats.Export {
	return ioformats.Export{
		Checkpoint: p.checkpoint, Target: p.target, Schemes: p.Schemes(),
		// Exports get published, so they do not say which folder a text was in.
		Preset: p.start.Preset, Recipe: p.Recipe().withPaths(filepath.Base).TOML(), Path: path,
	}
}

// Would returns the choice that asking for a scheme would give a tensor.
func (p Plan) Would(tensor int, name string) Choice {
	t := p.checkpoint.Tensors[tensor]
	if name != KeepName {
		scheme, reason := p.target.Substitute(t, name)
		return Choice{name, scheme, reason}
	}
	scheme, reason := p.target.Keep(t)
	if scheme == quant.F32 && t.Stored() != nil && t.Stored().IsFloat() {
		reason = "" // widening a float keeps its value
	}
	return Choice{name, scheme, reason}
}
