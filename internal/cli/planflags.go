package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gqtui/internal/plan"
	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

// planFlags are the flags that make up a PLAN.
type planFlags struct {
	scheme, preset, recipe string
	sets                   []string
	method, target         string
	budget                 budgetFlags

	calibration       []string
	effort, imatrix   string
	seed              uint32
	rescale, noVision bool

	all    *pflag.FlagSet
	pins   []plan.Rule // sets, once read
	inputs []string    // the recipe's files, once read
}

const (
	planHelp = `PLAN is one of --scheme, --preset, --recipe, --size, --bpw and --memory, and then
any of --set, --method, --calibration, --imatrix, --effort, --rescale, --run-on,
--no-vision and --target. 'gqtui schemes' lists the names.`
	seedFlag = "calibration-seed"
)

func newPlanFlags(command *cobra.Command) *planFlags {
	command.Flags().SortFlags = false
	return &planFlags{all: command.Flags()}
}

func addPlanFlags(command *cobra.Command) *planFlags {
	f := newPlanFlags(command)
	f.all.StringVar(&f.scheme, "scheme", "", "one `scheme` for every matrix, such as q4_k or affine4_g64")
	f.all.StringVar(&f.preset, "preset", "", "a built-in `mix`, such as q4_k_m")
	f.all.StringVar(&f.recipe, "recipe", "", "a recipe `file`, or a quantized model whose mix to copy")
	f.addFitFlags()
	f.all.StringVar(&f.method, "method", "", "the `method` that chooses codes: search (default), nearest or calibrated")
	return f
}

func (f *planFlags) addFitFlags() {
	f.budget.add(f.all)
	f.addTargetFlag()
	f.addCalibrationFlags()
	f.addSteeringFlags()
}

func (f *planFlags) addSteeringFlags() {
	f.all.StringVar(&f.budget.runOn, "run-on", "", "keep a fit fast on this `processor`: cpu, gpu or any (default)")
	f.all.StringArrayVar(&f.sets, "set", nil, "a `GLOB=SCHEME` that applies last, and pins under a budget; may repeat")
	f.all.StringVar(&f.imatrix, "imatrix", "", "take importances from this llama.cpp imatrix `file`")
	f.all.BoolVar(&f.rescale, "rescale", false, "calibrate, and move scales into the norms; LoRA adapters then do not fit")
	f.all.BoolVar(&f.noVision, "no-vision", false, "leave the vision tower out of the export")
}

func (f *planFlags) addTargetFlag() {
	f.all.StringVar(&f.target, "target", "", "the `target`: gguf, mlx, compressed-tensors, safetensors or json")
}

func (f *planFlags) addCalibrationFlags() {
	f.all.StringArrayVar(&f.calibration, "calibration", nil, "a `file` to calibrate on: text, JSON, JSON Lines or Parquet, or a folder of images; may repeat")
	f.all.StringVar(&f.effort, "effort", "", "the `effort` of calibrating: quick, normal (default) or max")
	f.all.Uint32Var(&f.seed, seedFlag, 0, "calibrate from seed `N`")
}

// hasStart reports whether the flags say what most tensors become.
func (f *planFlags) hasStart() bool { return f.scheme+f.preset+f.recipe != "" }

// given reports whether there is a PLAN at all.
func (f *planFlags) given() bool {
	return f.hasStart() || f.budget.given() || f.sets != nil || f.calibration != nil || f.rescale || f.method+f.target+f.imatrix != ""
}

// read returns the recipe that the flags give. It needs no model, so that a
// slip is caught before a download.
func (f *planFlags) read(ctx context.Context, out string) (r plan.Recipe, err error) {
	if err := f.check(); err != nil {
		return r, err
	}
	r = plan.Recipe{Scheme: f.scheme, Preset: f.preset}
	if f.recipe != "" {
		if r, err = plan.Load(ctx, f.recipe); err != nil {
			return r, err
		}
		f.inputs = r.Inputs()
	}
	for _, text := range f.sets {
		rule, err := plan.ParseRule(text)
		if err != nil {
			return r, usage("--set: %w", err)
		}
		r.Rules, f.pins = append(r.Rules, rule), append(f.pins, rule)
	}
	if r, err = f.override(r); err != nil {
		return r, err
	}
	if err := r.Check(out); err != nil {
		return r, err
	}
	return r.WithFilesRead()
}

func (f *planFlags) check() error {
	starts := []bool{f.scheme != "", f.preset != "", f.recipe != "", f.all.Changed("size"), f.all.Changed("bpw"), f.all.Changed("memory")}
	if first := slices.Index(starts, true); slices.Contains(starts[first+1:], true) {
		return usage("give only one of --scheme, --preset, --recipe, --size, --bpw and --memory, and adjust it with --set")
	}
	return f.budget.check(f.all)
}

func (f *planFlags) override(r plan.Recipe) (_ plan.Recipe, err error) {
	by := plan.Recipe{Target: f.target, Method: f.method, Effort: f.effort, Rescale: f.rescale}
	if f.budget.given() {
		if method, err := quant.ParseMethod(f.method); err == nil && method != quant.Calibrated {
			return r, usage("a budget is fitted with the method calibrated, not %s: leave --method out", method)
		} else if f.method == "" {
			by.Method = quant.Calibrated.String()
		}
	}
	if by.Calibration, err = plan.ReadTexts(f.calibration); err != nil {
		return r, err
	}
	if f.imatrix != "" {
		by.Imatrix = new(plan.File)
		if *by.Imatrix, err = plan.ReadImatrix(f.imatrix); err != nil {
			return r, err
		}
	}
	if f.all.Changed(seedFlag) {
		r.Seed = f.seed
	}
	if f.all.Changed("no-vision") {
		r.NoVision = f.noVision
	}
	if f.all.Changed("rescale") {
		r.Rescale = f.rescale
	}
	return r.Overridden(by)
}

// resolve applies the recipe to a model. Without a start or a budget, --set changes
// only what it names, and anything else gets the target's usual start.
func (f *planFlags) resolve(c *checkpoint.Checkpoint, r plan.Recipe, out string) (plan.Plan, error) {
	if !f.given() {
		return plan.Stored(c), nil
	}
	target, err := r.TargetFor(c, out)
	if err != nil {
		return plan.Plan{}, err
	}
	if !f.hasStart() && !f.budget.given() && f.sets == nil {
		start := plan.Start(c, target)
		r.Preset, r.Scheme = start.Preset, start.Scheme
	}
	r.Target = target.Name
	return plan.Resolve(c, r)
}

// require refuses a command that has no PLAN.
func (f *planFlags) require(command *cobra.Command) error {
	if err := f.check(); err != nil {
		return err
	}
	if !f.given() {
		return usage("%s needs a plan, such as --size 4GB, --preset q4_k_m, --scheme q8_0 or --recipe FILE", command.Name())
	}
	return nil
}
