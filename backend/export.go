package backend

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"gqtui/ioformats"
	"gqtui/ioformats/export"
	"gqtui/quant"
)

func (job Size) run(ctx context.Context, w *Worker, report func(Report)) error {
	// A layout cannot be cancelled, so those of plans that were replaced meanwhile must not start.
	if err := w.sizing.acquire(ctx); err != nil {
		return err
	}
	defer w.sizing.release()
	if err := w.turns.wait(ctx, foreground); err != nil {
		return err
	}
	bytes, exact, err := job.Plan.Export(job.Path).Size()
	if err = cmp.Or(ctx.Err(), err); err == nil {
		report(Sized{bytes, exact})
	}
	return err
}

func (job Export) run(ctx context.Context, w *Worker, report func(Report)) error {
	defer w.turns.enter(foreground)()
	job.Plan = job.Plan.Refined()
	writer, err := job.create(ctx, w, report)
	if err != nil {
		return err
	}
	defer writer.Abort()

	var encodings []*encoding
	for i := range w.checkpoint.Tensors {
		if align := writer.RowAlign(i); align > 0 {
			encodings = append(encodings, w.encoding(plannedKey(job.Plan, i), align))
		}
	}
	progress := newMeter(Writing, 0, countWeights(encodings), report)
	write := func(e *encoding) task {
		return w.deliver(e, progress,
			func(t tile) error { return writer.WriteRows(e.Tensor, t.firstRow, t.Matrix) },
			func(m Measured) error { report(m); return nil })
	}
	if err := w.share(ctx, foreground, preparingAhead(encodings, w.threads, write)); err != nil {
		return err
	}
	if err := w.checkpoint.Changed(); err != nil {
		return err
	}
	result, err := writer.Commit()
	if err == nil {
		written := job.export()
		notes := written.Notes()
		for _, note := range notes {
			report(Notice{note})
		}
		report(Exported{result.Path, result.Files, result.Bytes, notes, written.Commands(result.Files)})
	}
	return err
}

// Check finds what would keep the export from its path, so that it is known before long work.
func (job Export) Check() error {
	if job.Plan.Tuning().Reads(job.Path) {
		return fmt.Errorf("%s is what the plan calibrates with, which is never replaced; choose another path", job.Path)
	}
	return job.export().Check()
}

func (job Export) export() ioformats.Export {
	export := job.Plan.Export(job.Path)
	export.Inputs, export.Force, export.SplitBytes, export.Modelfile = job.Inputs, job.Force, job.SplitBytes, job.Modelfile
	return export
}

// create starts the files once any long work is done, so that a kill during that leaves none.
func (job Export) create(ctx context.Context, w *Worker, report func(Report)) (*export.Writer, error) {
	export := job.export()
	if job.Plan.Method() != quant.Calibrated {
		return export.Create()
	}
	if err := job.Check(); err != nil {
		return nil, err
	}
	if err := w.prepare(ctx, job.Plan, report); err != nil {
		return nil, err
	}
	export.Altered = map[int]bool{}
	for i := range w.checkpoint.Tensors {
		_, export.Altered[i] = w.refined(plannedKey(job.Plan, i))
	}
	return export.Create()
}

// deliver returns the task that passes each of a tensor's tiles to take, and
// then its figures to finish. A tensor that is refused fails after its last tile,
// so that the error counts all that is wrong with it.
func (w *Worker) deliver(e *encoding, progress *meter, take func(tile) error, finish func(Measured) error) task {
	figures := w.newTally(e)
	return task{e.tiles(), func(s *scratch, index int) error {
		t := e.tile(s, index)
		if e.refusal(t.err) == nil {
			if err := take(t); err != nil {
				return err
			}
		}
		progress.add(int64(len(t.original)))
		if !figures.add(t) {
			return nil
		}
		if err := figures.refusal(e); err != nil {
			return err
		}
		return finish(figures.sum())
	}}
}

// preparingAhead yields each tensor's task, after the preparation of one that comes
// later: that takes one thread, and the others should not wait for it. It
// empties the slice as it goes, so that what was prepared can be freed.
func preparingAhead(encodings []*encoding, ahead int, convert func(*encoding) task) iter.Seq[task] {
	return func(yield func(task) bool) {
		for i := range len(encodings) + ahead {
			if i < len(encodings) && !yield(prepare(encodings[i])) {
				return
			}
			if i < ahead {
				continue
			}
			if !yield(convert(encodings[i-ahead])) {
				return
			}
			encodings[i-ahead] = nil
		}
	}
}

func prepare(e *encoding) task {
	return single(func(*scratch) error {
		e.options(0)
		return nil
	})
}

func countWeights(encodings []*encoding) (total int64) {
	for _, e := range encodings {
		total += int64(e.rows) * int64(e.cols)
	}
	return total
}
