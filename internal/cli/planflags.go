package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"gqtui/internal/plan"
	"gqtui/ioformats"
)

// planFlags are the flags that make up a PLAN.
type planFlags struct {
	scheme, preset, recipe string
	sets                   []string
	method, target         string
}

const planHelp = `PLAN is one of --scheme, --preset and --recipe, and then any of --set, --method
and --target. 'gqtui schemes' lists the names.`

func addPlanFlags(command *cobra.Command) *planFlags {
	f, flags := &planFlags{}, command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.scheme, "scheme", "", "one `scheme` for every matrix, such as q4_k or affine4_g64")
	flags.StringVar(&f.preset, "preset", "", "a built-in `mix`, such as q4_k_m")
	flags.StringVar(&f.recipe, "recipe", "", "a recipe `file`, or a quantized model whose mix to copy")
	flags.StringArrayVar(&f.sets, "set", nil, "a `GLOB=SCHEME` that applies last; may repeat")
	flags.StringVar(&f.method, "method", "", "the `method` that chooses codes: search (default) or nearest")
	flags.StringVar(&f.target, "target", "", "the `target`: gguf, mlx, compressed-tensors, safetensors or json")
	return f
}

// hasStart reports whether the flags say what most tensors become.
func (f *planFlags) hasStart() bool { return f.scheme+f.preset+f.recipe != "" }

// given reports whether there is a PLAN at all.
func (f *planFlags) given() bool { return f.hasStart() || f.sets != nil || f.method+f.target != "" }

// read returns the recipe that the flags give. It needs no model, so that a
// slip is caught before a download.
func (f *planFlags) read(ctx context.Context, out string) (r plan.Recipe, err error) {
	if starts := slices.DeleteFunc([]string{f.scheme, f.preset, f.recipe}, func(s string) bool { return s == "" }); len(starts) > 1 {
		return r, usage("give only one of --scheme, --preset and --recipe, and adjust it with --set")
	}
	r = plan.Recipe{Scheme: f.scheme, Preset: f.preset}
	if f.recipe != "" {
		if r, err = plan.Load(ctx, f.recipe); err != nil {
			return r, err
		}
	}
	for _, text := range f.sets {
		rule, err := plan.ParseRule(text)
		if err != nil {
			return r, usage("--set: %w", err)
		}
		r.Rules = append(r.Rules, rule)
	}
	if r, err = r.Overridden(f.target, f.method); err != nil {
		return r, err
	}
	return r, r.Check(out)
}

// resolve applies the recipe to a model. Without a start, --set changes only
// what it names, and anything else gets the target's usual start.
func (f *planFlags) resolve(c *ioformats.Checkpoint, r plan.Recipe, out string) (plan.Plan, error) {
	if !f.given() {
		return plan.Stored(c), nil
	}
	target, err := r.TargetFor(c, out)
	if err != nil {
		return plan.Plan{}, err
	}
	if !f.hasStart() && f.sets == nil {
		start := plan.Start(c, target)
		r.Preset, r.Scheme = start.Preset, start.Scheme
	}
	r.Target = target.Name
	return plan.Resolve(c, r)
}

// require refuses a command that has no PLAN.
func (f *planFlags) require(command *cobra.Command) error {
	if !f.given() {
		return usage("%s needs a plan, such as --preset q4_k_m, --scheme q8_0 or --recipe FILE", command.Name())
	}
	return nil
}
