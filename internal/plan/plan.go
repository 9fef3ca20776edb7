// Package plan chooses a scheme for every tensor. It holds recipes and presets,
// resolves them on a checkpoint, and edits and sizes the resulting plans.
package plan

import (
	"cmp"
	"path/filepath"
	"slices"

	"gqtui/ioformats"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// A Plan is a recipe resolved on a checkpoint. Tensors are named by their index
// in the checkpoint. A plan never changes: an edit returns another.
type Plan struct {
	checkpoint *checkpoint.Checkpoint
	target     *target.Target
	method     quant.Method
	tuning     Tuning
	noVision   bool
	choices

	calibration, refinement Digest

	start   Recipe    // the preset or scheme that the plan began as, with no rules
	started []request // what start chose
	fitted  []request // what a Fitter chose, if one made the plan
	room    int64     // what that fit allowed the files, or 0
	notes   []string
}

// blank returns a plan that has yet to begin.
func blank(c *checkpoint.Checkpoint, target *target.Target) Plan {
	return Plan{checkpoint: c, target: target, choices: choices{table: newTable(c, target, false)}}
}

// NoVision reports whether the export leaves the vision tower out.
func (p Plan) NoVision() bool { return p.noVision }

// WithVision keeps the vision tower in the export, or leaves it out.
func (p Plan) WithVision(kept bool) Plan {
	if blind := !kept && p.checkpoint.HasVision(); blind != p.noVision {
		p.noVision, p.table = blind, newTable(p.checkpoint, p.target, blind)
	}
	return p
}

// Checkpoint returns the model that the plan is for.
func (p Plan) Checkpoint() *checkpoint.Checkpoint { return p.checkpoint }

// Target returns who will load the export.
func (p Plan) Target() *target.Target { return p.target }

// Method returns how codes are chosen.
func (p Plan) Method() quant.Method { return p.method }

// IsFitted reports whether the plan came of a fit, whatever has been edited since.
func (p Plan) IsFitted() bool { return p.fitted != nil }

// Room returns the bytes that a fit allowed the plan's files, or 0.
func (p Plan) Room() int64 { return p.room }

// Notes returns what the user should know about how the recipe applied.
func (p Plan) Notes() []string { return p.notes }

// Equal reports whether two plans of one checkpoint ask for the same.
func (p Plan) Equal(q Plan) bool {
	return p.target == q.target && p.noVision == q.noVision && p.method == q.method && p.calibration == q.calibration && slices.Equal(p.requests, q.requests)
}

// ChangedFrom returns the tensors whose values or bytes may differ from those under an earlier plan.
func (p Plan) ChangedFrom(q Plan) (tensors []int) {
	all := p.target != q.target || p.noVision != q.noVision || p.method != q.method || p.calibration != q.calibration || p.refinement != q.refinement
	for i, r := range p.requests {
		if all || r != q.requests[i] {
			tensors = append(tensors, i)
		}
	}
	return tensors
}

// IsEdited reports whether the plan differs from its preset, scheme or fit.
func (p Plan) IsEdited() bool {
	if p.IsFitted() {
		return !slices.Equal(p.requests, p.fitted)
	}
	return !slices.Equal(p.requests, p.started)
}

// Name describes the plan in a few words: "q4_k_m, edited".
func (p Plan) Name() string {
	name := cmp.Or(p.start.Preset, p.start.Scheme, KeepName)
	if p.IsFitted() {
		name = "fitted"
	}
	if p.IsEdited() {
		return name + ", edited"
	}
	return name
}

// Export describes the plan's export to a path, with its recipe recorded. The
// path may be empty where only the size is wanted.
func (p Plan) Export(path string) ioformats.Export {
	return ioformats.Export{Contents: target.Contents{
		Checkpoint: p.checkpoint, Target: p.target, Schemes: p.Schemes(),
		// Exports get published, so they do not say which folder a text was in.
		Preset: p.start.Preset, Recipe: p.Recipe().withPaths(filepath.Base).TOML(), Path: path, Likeness: p.likeness,
		NoVision: p.noVision, Rescaled: p.method == quant.Calibrated && p.tuning.Rescale,
	}}
}
