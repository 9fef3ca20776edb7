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
	"gqtui/internal/llm"
	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

// A job is one stage under way. Its numerical code fails by calling check, which unwinds to run.
type job struct {
	*Tuner
	workload
	stopped func() error
	config  *arch.Config
	places  map[arch.Place]*checkpoint.Tensor
	workers []*worker
	journal Journal
	pace

	progress    sync.Mutex
	stage       Stage
	done, total int
}

// A worker is one thread's stream and scratch memory.
type worker struct {
	*stream
	steps       llm.Steps
	encoder     *quant.Encoder
	compensator *quant.Compensator
	samples     map[site]*sample

	values, decoded []float32
	weighted, strip matrix
}

// A failure is an error on its way from check to run.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// caught returns what do failed with. A mapped file that was cut short is one such failure.
func caught(do func()) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		case interface{ Addr() uintptr }:
			err = errors.New("the model's files changed while they were being read")
		default:
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
	}()
	do()
	return nil
}

func (t *Tuner) run(ctx context.Context, stage Stage, do func(*job)) error {
	return caught(func() {
		j := &job{Tuner: t, workload: workloads[t.Effort], stopped: ctx.Err, stage: stage, pace: newPace()}
		j.journal = cmp.Or[Journal](t.Journal, noJournal{})
		j.places, j.config = must(llm.Places(t.Checkpoint)), t.Checkpoint.Config
		check(t.Check(stage))
		streams := t.streamsWithin(stage)
		for range streams {
			w := &worker{
				stream: newStream(t.Device, t.Threads/streams), samples: map[site]*sample{},
				encoder: quant.NewEncoder(quant.Native), compensator: quant.NewCompensator(j.tries),
			}
			defer w.Close()
			w.steps = llm.NewSteps(w.stream, j.config, j.length)
			j.workers = append(j.workers, w)
		}
		do(j)
		j.journal.Remove(journalPrefix)
	})
}

// each shares count pieces of work among the workers.
func (j *job) each(count int, do func(w *worker, i int)) {
	var next atomic.Int64
	j.together(min(count, len(j.workers)), func(w *worker, _ int) {
		for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
			check(j.stopped())
			do(w, i)
		}
	})
}

// together runs do on each of the first count workers.
func (j *job) together(count int, do func(w *worker, i int)) {
	check(j.stopped())
	var group sync.WaitGroup
	errs := make([]error, count)
	for i, w := range j.workers[:count] {
		group.Go(func() { errs[i] = caught(func() { do(w, i) }) })
	}
	group.Wait()
	for _, err := range errs {
		check(err)
	}
}

// advance reports that more of the job's total is done.
func (j *job) advance(amount int) {
	j.progress.Lock()
	defer j.progress.Unlock()
	if j.done += amount; j.Progress != nil {
		j.Progress(j.stage, j.done, j.total)
	}
}

func (j *job) notice(text string) {
	if j.Notice != nil {
		j.Notice(text)
	}
}
