// Package backend is the worker behind the explorer and the commands. Jobs go
// in and events come out; all the numerics happen here and below.
package backend

import (
	"context"
	"reflect"
	"sync"
	"time"

	"gqtui/internal/nn"
	"gqtui/internal/tune"
	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

// A Device encodes weights and runs models.
type Device interface {
	quant.Device
	nn.Device
	Name() string
}

// A Worker runs jobs on one checkpoint. It is safe for concurrent use.
type Worker struct {
	checkpoint  *checkpoint.Checkpoint
	device      Device
	host        tune.Device // for calibrating and refining
	threads     int
	tileWeights int

	turns       turns
	scratches   sync.Pool
	surveys     sync.Map // by Key, a func() quant.Shared
	results     *results
	details     cache[Key, Detail]
	importances cache[int, []float32]
	loaded      *residence
	probe       probe
	sizing      lock
	tunings     *tunings
	noticed     sync.Map // the texts of the notices given

	events *mailbox
	ctx    context.Context
	stop   context.CancelFunc
	jobs   sync.WaitGroup

	mutex   sync.Mutex
	lastID  JobID
	cancels map[JobID]context.CancelFunc
	latest  map[reflect.Type]JobID // of the jobs that replace one another

	originalAnswers sync.Map // to checks, by their requests, since no edit changes them
}

// New starts a worker that encodes on so many threads. Calibrating and refining run on host,
// which is the CPU with one thread a stream. Close the worker before the checkpoint and the device.
func New(checkpoint *checkpoint.Checkpoint, device Device, host tune.Device, threads int) *Worker {
	w := &Worker{
		checkpoint: checkpoint, device: device, host: host, threads: max(threads, 1), tileWeights: quant.NewEncoder(device).TileWeights(),
		results: newResults(len(checkpoint.Tensors)), loaded: newResidence(), probe: probe{lock: make(lock, 1)}, events: newMailbox(), tunings: newTunings(),
		sizing: make(lock, 1), cancels: map[JobID]context.CancelFunc{}, latest: map[reflect.Type]JobID{},
	}
	w.scratches.New = func() any { return &scratch{encoder: quant.NewEncoder(device)} }
	w.ctx, w.stop = context.WithCancel(context.Background())
	return w
}

// Events delivers the submitted jobs' events in order, in batches a few
// milliseconds apart. The worker never waits for the receiver. Close closes it.
func (w *Worker) Events() <-chan []Event { return w.events.out }

// Submit starts a job and returns at once.
func (w *Worker) Submit(job Job) JobID { return w.start(job, w.events) }

// Run does a job, passing its reports to handle on the caller's goroutine, and
// returns what Done would hold.
func (w *Worker) Run(ctx context.Context, job Job, handle func(Report)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	events := newMailbox()
	defer events.close()
	id := w.start(job, events)
	defer context.AfterFunc(ctx, func() { w.Cancel(id) })()
	for {
		for _, event := range <-events.out {
			if done, ok := event.Report.(Done); ok {
				return done.Err
			}
			handle(event.Report)
		}
	}
}

func (w *Worker) start(job Job, events *mailbox) JobID {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.lastID++
	id := w.lastID
	report := func(r Report) { events.post(Event{id, r}) }
	if err := w.ctx.Err(); err != nil {
		report(Done{err})
		return id
	}
	switch job.(type) {
	case Measure, Size, LiveKL, Fit, Chart, Magnify:
		kind := reflect.TypeOf(job)
		if cancel, ok := w.cancels[w.latest[kind]]; ok {
			cancel()
		}
		w.latest[kind] = id
	}
	ctx, cancel := context.WithCancel(w.ctx)
	w.cancels[id] = cancel
	w.jobs.Go(func() {
		err := guard(w.checkpoint.Path, func() error { return job.run(ctx, w, report) })
		if ctx.Err() == nil {
			err = w.verdict(job, err)
		}
		w.Cancel(id)
		report(Done{err})
	})
	return id
}

// MakeWay keeps other work off the processors for a moment, so that a key is answered at once.
func (w *Worker) MakeWay(moment time.Duration) { time.AfterFunc(moment, w.turns.enter(answering)) }

// Cancel stops a job, if it is still running. Its Done follows.
func (w *Worker) Cancel(id JobID) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if cancel, ok := w.cancels[id]; ok {
		cancel()
		delete(w.cancels, id)
	}
}

// Close cancels every job, waits until they have cleaned up, and frees the device's weights.
func (w *Worker) Close() {
	w.mutex.Lock()
	w.stop()
	w.mutex.Unlock()
	w.jobs.Wait()
	w.loaded.evict(func(Key) bool { return true })
	w.tunings.close()
	w.events.close()
}
