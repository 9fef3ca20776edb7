package backend

import (
	"cmp"
	"context"
	"iter"
)

const (
	sampleWeights = 1 << 15 // an estimate looks at about this many
	sampleRows    = 8       // and at no fewer rows

	// So many estimates are made before anything else, whatever else is running.
	urgentEstimates = 1024
)

// A measurement is a Measure under way.
type measurement struct {
	Measure
	w      *Worker
	report func(Report)
	meter  *meter // nil during the urgent estimates
}

func (job Measure) run(ctx context.Context, w *Worker, report func(Report)) error {
	if err := w.tunings.await(ctx, job.Plan); err != nil {
		return err
	}
	defer w.turns.enter(measuring)()
	m := &measurement{Measure: job, w: w, report: report}
	cursor := job.Selection[:min(len(job.Selection), 1)]
	for key := range m.chosen(cursor) {
		if ctx.Err() == nil { // fast typing leaves a trail of cancelled jobs
			m.sketch(key)
		}
	}
	estimates := concat(m.chosen(job.Selection), m.candidates(), m.chosen(job.Visible))
	if err := w.share(ctx, foreground, each(limit(estimates, urgentEstimates), m.estimate)); err != nil {
		return err
	}
	return m.measureAll(ctx, cursor, estimates)
}

func (m *measurement) measureAll(ctx context.Context, cursor []int, estimates iter.Seq[Key]) error {
	var done, total int64
	for key := range m.planned(ctx) {
		if total++; m.isExact(key) {
			done++
		}
	}
	m.meter = newMeter(Measuring, done, total, m.report)
	keys := concat(distinct(concat(m.chosen(m.Selection[len(cursor):]), m.chosen(m.Visible), m.candidates())), m.planned(ctx))
	err := m.w.share(ctx, measuring, concat(each(m.chosen(cursor), m.detail), each(estimates, m.estimate), each(keys, m.exact)))
	if err = cmp.Or(err, ctx.Err()); err == nil {
		m.report(Progress{Measuring, total, total}) // another job may have finished some
	}
	return err
}

// planned yields all the plan's keys. It waits its turn, as even listing 100,000 would hold up a key.
func (m *measurement) planned(ctx context.Context) iter.Seq[Key] {
	const turnEvery = 256
	return func(yield func(Key) bool) {
		for tensor := range m.w.checkpoint.Tensors {
			if tensor%turnEvery == 0 && m.w.turns.wait(ctx, measuring) != nil {
				return
			}
			if key := plannedKey(m.Plan, tensor); key.Scheme != nil && !yield(key) {
				return
			}
		}
	}
}

// chosen yields the keys that the plan gives those of the tensors that hold weights.
func (m *measurement) chosen(tensors []int) iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for _, tensor := range tensors {
			if key := plannedKey(m.Plan, tensor); key.Scheme != nil && !yield(key) {
				return
			}
		}
	}
}

func (m *measurement) candidates() iter.Seq[Key] {
	return func(yield func(Key) bool) {
		for _, name := range m.Candidates {
			for _, tensor := range m.Selection {
				if key := KeyOf(m.Plan, tensor, m.Plan.Would(tensor, name).Scheme); key.Scheme != nil && !yield(key) {
					return
				}
			}
		}
	}
}

func (m *measurement) isExact(key Key) bool { return m.w.results.certainty(key) == exactly }

func (m *measurement) estimate(key Key) task {
	if m.w.results.certainty(key) != unmeasured {
		return task{}
	}
	e := m.w.encoding(key, 1)
	rows := max(sampleWeights/e.cols, sampleRows)
	if e.rows <= rows && key.Target == nil {
		return m.exact(key)
	}
	return single(func(s *scratch) error {
		m.publishEstimate(key, e.sampled(min(rows, e.rows)).tile(s, 0))
		return nil
	})
}

// publishEstimate leaves a fault for the exact pass to describe.
func (m *measurement) publishEstimate(key Key, sample tile) {
	if sample.err == nil {
		m.w.results.publish(Measured{Key: key, Figures: sample.figures.Scaled(m.w.checkpoint.Tensors[key.Tensor].Count()), Estimate: true}, m.report)
	}
}

func (m *measurement) exact(key Key) task {
	if m.isExact(key) {
		return task{}
	}
	e := m.w.encoding(key, 1)
	t := m.w.results.resume(key, func() *tally { return m.w.newTally(e) })
	if t == nil {
		return task{}
	}
	return task{e.tiles(), func(s *scratch, index int) error {
		if !t.has(index) {
			m.record(t, e.tile(s, index))
		}
		return nil
	}}
}

func (m *measurement) record(t *tally, tile tile) {
	if !t.add(tile) {
		return
	}
	if m.w.results.publish(t.sum(), m.report); m.meter != nil && t.key == plannedKey(m.Plan, t.key.Tensor) {
		m.meter.add(1)
	}
}
