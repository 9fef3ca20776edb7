package backend

import (
	"context"

	"gqtui/internal/plan"
	"gqtui/internal/tune"
)

// refined returns the tensor that a key's refinement has for it, if any.
func (w *Worker) refined(key Key) (tune.Encoded, bool) {
	if key.Refinement == (plan.Digest{}) {
		return tune.Encoded{}, false
	}
	_, r, _ := w.tunings.find(plan.Digest{}, key.Refinement)
	encoded, ok := r.Tensors[key.Tensor]
	return encoded, ok
}

func (w *Worker) refine(ctx context.Context, p plan.Plan, report func(Report)) error {
	known := func() bool {
		_, r, _ := w.tunings.find(plan.Digest{}, p.Refinement())
		return r != nil
	}
	if known() {
		return nil
	}
	if err := (Preflight{Plan: p}).run(ctx, w, report); err != nil {
		return err
	}
	if _, err := w.calibrate(ctx, p, false, report); err != nil {
		return err
	}
	return w.inLongRun(ctx, p, report, func(r *longRun) (err error) {
		if known() {
			return nil
		}
		result := new(tune.Refinement)
		if p.Tuning().Refines() {
			if result, err = r.pipeline().Refine(ctx, p.Schemes()); err != nil {
				return err
			}
		}
		w.tunings.add(func() { w.tunings.refinements[p.Refinement()] = result })
		return nil
	})
}
