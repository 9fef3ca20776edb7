package backend

import (
	"context"

	"gqtui/internal/plan"
	"gqtui/internal/store"
	"gqtui/ioformats/target"
)

// Sense finds roughly what each of a target's schemes would cost each tensor, and reports Sensed. It works in the
// background, on little text, and its result is kept on the disk. It fails where that would crowd out other work.
type Sense struct{ Target *target.Target }

// Sensed is the result of a Sense.
type Sensed struct{ Effects plan.Effects }

func (Sensed) isReport() {}

func (job Sense) run(ctx context.Context, w *Worker, report func(Report)) error {
	stored, err := w.storedVersion(false)
	if err != nil {
		return err
	}
	if err := w.checkMemory(2*w.totalBytes(w.keysOf(stored)), 0, liveShare); err != nil {
		return err
	}
	defer w.turns.enter(sensing)()
	yielding := &courteous{ctx, &w.turns, sensing}
	r := w.newLongRun(plan.Default(w.checkpoint, job.Target).WithTuning(plan.Tuning{Effort: plan.Glance}), func(Report) {})
	r.Memory = allowedMemory(tuningShare - liveShare)
	if r.Store, err = store.Default(); err != nil {
		return err
	}
	if err := r.Store.Check(); err != nil {
		return err
	}
	c, err := r.calibrate(yielding, true)
	if err == nil {
		report(Sensed{c.Effects})
	}
	return err
}
