package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"gqtui/internal/arch"
	"gqtui/internal/nn"
	"gqtui/internal/plan"
	"gqtui/internal/store"
	"gqtui/ioformats/checkpoint"
)

// A job is one stage under way.
type job struct {
	*Pipeline
	stopped func() error
	config  *arch.Config
	tower   *nn.Tower
	byPath  map[string]*checkpoint.Tensor
	sites   map[string]nn.Site // by the path of each reader
	layouts []nn.Layout        // by sequence, or nil for plain text
	entry   *store.Entry       // for its results and its headway
	pace

	workers []*worker // one for each thread
	streams int       // how many of them can run the model

	progress    sync.Mutex
	stage       Stage
	done, total int
}

// slackPercent is how far the heap may outgrow what is in use. It is a few large arrays with no pointers, so collecting often costs little.
const slackPercent = 10

// guarded returns what do failed with. A mapped file that was cut short is one such failure.
func guarded(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = errors.New("the model's files changed while they were being read")
		default:
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
	}()
	return do()
}

func (p *Pipeline) run(ctx context.Context, stage Stage, entry *store.Entry, do func(*job) error) error {
	if err := p.options.Checkpoint.Runnable(); err != nil {
		return err
	}
	j := &job{Pipeline: p, stopped: ctx.Err, entry: entry, pace: newPace(), stage: stage}
	j.take(p.options.Checkpoint.Config)
	if p.options.Effort != plan.Glance { // which runs beside other work
		defer debug.SetGCPercent(debug.SetGCPercent(slackPercent))
	}
	defer j.closeStreams()
	if err := guarded(func() error { return do(j) }); err != nil {
		return err
	}
	entry.Remove(headwayPrefix)
	return nil
}

// take turns the job to a tower: the language model's, or the vision tower's.
func (j *job) take(config *arch.Config) {
	j.config, j.tower, j.sites, j.byPath = config, config.Tower, sitesOf(config.Tower), map[string]*checkpoint.Tensor{}
	for _, t := range j.options.Checkpoint.Tensors {
		if config.Sight == nil && t.IsRun() || config.Sight != nil && t.Sees() {
			j.byPath[t.Entry.Path] = t
		}
	}
}

// lay readies a worker for a sequence of the corpus.
func (j *job) lay(w *worker, sequence int) {
	if j.layouts != nil {
		w.pass.Layout = j.layouts[sequence]
	}
}

// hire gives a step of the job its workers, and as many streams as it has use and memory for.
func (j *job) hire(s step) error {
	j.closeStreams()
	j.workers = nil
	debug.FreeOSMemory() // what the last step left
	for range j.options.Threads {
		j.workers = append(j.workers, newWorker(j.tries))
	}
	j.streams = j.streamsFor(s)
	for _, w := range j.workers[:j.streams] {
		w.openStream(j.options.Device.WithThreads(j.options.Threads/j.streams), j.tower, j.length)
	}
	return nil
}

func (j *job) closeStreams() {
	for _, w := range j.workers[:j.streams] {
		w.Close()
	}
	j.streams = 0
}

// each shares count pieces of work among the workers.
func (j *job) each(count int, do func(w *worker, i int) error) error {
	return j.share(j.workers, count, do)
}

// eachSequence is each for work that runs the model.
func (j *job) eachSequence(count int, do func(w *worker, i int) error) error {
	return j.share(j.workers[:j.streams], count, do)
}

// team implements dense.Team.
func (j *job) team(count int, do func(i int)) error {
	return j.each(count, func(_ *worker, i int) error {
		do(i)
		return nil
	})
}

func (j *job) share(workers []*worker, count int, do func(w *worker, i int) error) error {
	var next atomic.Int64
	var group sync.WaitGroup
	errs := make([]error, min(count, len(workers)))
	for k := range errs {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				if errs[k] = j.stopped(); errs[k] == nil {
					errs[k] = guarded(func() error { return do(workers[k], i) })
				}
				if errs[k] != nil {
					next.Store(int64(count))
				}
			}
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}

// advance reports that more of the job's total is done.
func (j *job) advance(amount int) {
	j.progress.Lock()
	defer j.progress.Unlock()
	j.done += amount
	j.options.Listener.Progress(j.stage, j.done, j.total)
}
