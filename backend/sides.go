package backend

import (
	"cmp"
	"context"

	"gqtui/internal/llm"
	"gqtui/internal/plan"
	"gqtui/ioformats/checkpoint"
)

// sides say which models a job runs: a plan, or else another checkpoint as it is stored, and perhaps the original.
type sides struct {
	plan            plan.Plan
	against         *checkpoint.Checkpoint
	compare, seeing bool
	sessions        int64 // the memory that running them takes
}

// withSides calls use on the models, by Side.
func (w *Worker) withSides(ctx context.Context, s sides, report func(Report), use func(models []*llm.Model) error) error {
	if s.against != nil {
		err := guard(w.checkpoint.Path+" or "+s.against.Path, func() error { return w.withOther(ctx, s, report, use) })
		return cmp.Or(s.against.Changed(), err)
	}
	models, release, err := w.loadSides(ctx, s.plan, s.compare, s.seeing, s.sessions, report)
	if err != nil {
		return err
	}
	defer release()
	return use(models)
}

func (w *Worker) withOther(ctx context.Context, s sides, report func(Report), use func(models []*llm.Model) error) error {
	other := New(s.against, w.device, w.host, w.threads)
	defer other.Close()
	stored, errStored := w.storedVersion(s.seeing)
	theirs, errTheirs := other.storedVersion(s.seeing)
	if err := cmp.Or(errStored, errTheirs); err != nil {
		return err
	}
	if err := cmp.Or(CheckComparable(w.checkpoint, s.against), w.checkMemory(w.heldBytes(stored)+other.heldBytes(theirs), s.sessions, runningShare)); err != nil {
		return err
	}
	models, release, err := other.load(ctx, report, theirs)
	if err != nil {
		return err
	}
	defer release()
	if s.compare {
		originals, release, err := w.load(ctx, report, stored)
		if err != nil {
			return err
		}
		defer release()
		models = append(models, originals...)
	}
	return use(models)
}
