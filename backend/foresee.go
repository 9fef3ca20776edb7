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
	switch text := job.Plan.Tuning().Text; {
	case text.Path == "":
		r.forecast(tune.Sampling, nil)
	case text.Content() == "": // a path that is still being typed is not opened, and counts as a long text
		r.forecast(tune.Calibrating, nil)
	default:
		_, err := r.read(text)
		return err
	}
	return ctx.Err()
}
