package backend

import (
	"context"

	"gqtui/internal/plan"
	"gqtui/internal/store"
)

// Foresee reports the Forecast of calibrating and refining a plan, as if nothing were cached. It starts neither.
type Foresee struct{ Plan plan.Plan }

func (job Foresee) run(ctx context.Context, w *Worker, report func(Report)) error {
	r := w.newLongRun(calibrated(job.Plan), report)
	costs, err := r.pipeline().Foresee()
	if err != nil {
		return err
	}
	r.Forecast(costs)
	return ctx.Err()
}

// Preflight fails if refining a plan would, for want of memory, disk or text. It runs no stage.
type Preflight struct {
	Plan   plan.Plan
	Budget plan.Budget // that it will be fitted to, if any
}

func (job Preflight) run(_ context.Context, w *Worker, report func(Report)) (err error) {
	if runs := w.checkpoint.Runnable() == nil; !runs || !job.Plan.Tuning().Refines() { // calibrating then says why
		return nil
	}
	r := w.newLongRun(job.Plan, report)
	if r.Store, err = store.Default(); err != nil {
		return err
	}
	if r.Store.Check() != nil { // the run will find another folder
		r.Store.Dir = ""
	}
	return r.pipeline().Check(job.Plan.TensorBytesWithin(job.Budget))
}
