package backend

import (
	"context"

	"gqtui/internal/plan"
	"gqtui/internal/tune"
)

// Foresee reports the Forecast of calibrating and refining a plan, as if nothing were cached. It starts neither.
type Foresee struct{ Plan plan.Plan }

func (job Foresee) run(ctx context.Context, w *Worker, report func(Report)) error {
	r := w.newLongRun(calibrated(job.Plan), report)
	if job.Plan.Tuning().Text.Path == "" {
		r.forecast(tune.Sampling)
	} else {
		r.forecast(tune.Calibrating)
	}
	return ctx.Err()
}
