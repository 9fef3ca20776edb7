package backend

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A task is work in steps that any threads may take, in any order.
type task struct {
	steps int
	do    func(s *scratch, step int) error
}

func single(do func(*scratch) error) task {
	return task{1, func(s *scratch, _ int) error { return do(s) }}
}

// share spreads the tasks' steps over the threads, in order and with no pause
// between tasks. It returns when all are done, or after the first failure.
func (w *Worker) share(ctx context.Context, p priority, tasks iter.Seq[task]) error {
	queue := newQueue(tasks)
	defer queue.stop()
	group, ctx := errgroup.WithContext(ctx)
	work := func() error {
		s := w.scratches.Get().(*scratch)
		defer w.scratches.Put(s)
		for {
			if err := w.turns.wait(ctx, p); err != nil {
				return err
			}
			t, step, ok := queue.take()
			if !ok {
				return nil
			}
			if err := t.do(s, step); err != nil {
				return err
			}
		}
	}
	for range w.threads {
		group.Go(func() error { return guard(w.checkpoint.Path, work) })
	}
	return group.Wait()
}

// A queue hands out steps, and makes each task only when its turn comes.
type queue struct {
	mutex   sync.Mutex
	next    func() (task, bool)
	stop    func()
	current task
	taken   int
}

func newQueue(tasks iter.Seq[task]) *queue {
	q := new(queue)
	q.next, q.stop = iter.Pull(tasks)
	return q
}

func (q *queue) take() (t task, step int, ok bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for q.taken == q.current.steps {
		q.taken = 0
		if q.current, ok = q.next(); !ok {
			return task{}, 0, false
		}
	}
	q.taken++
	return q.current, q.taken - 1, true
}

// A fault is the runtime's error for a bad address, as in a mapping whose file has shrunk.
type fault interface {
	error
	Addr() uintptr
}

// guard turns a panic of this goroutine into an error, so that the terminal and the user's work survive it.
func guard(model string, do func() error) (err error) {
	debug.SetPanicOnFault(true)
	defer func() {
		if value := recover(); value != nil {
			if err, _ = value.(fault); err == nil {
				err = fmt.Errorf("internal error: %v\n%s", value, debug.Stack())
			}
		}
		if _, ok := errors.AsType[fault](err); ok {
			err = fmt.Errorf("%s: a file of this model was shortened or became unreadable while in use; restore it and open it again", model)
		}
	}()
	return do()
}

// A meter adds up a stage's progress from many threads.
type meter struct {
	report func(Report)

	mutex    sync.Mutex
	progress Progress
	told     int64
}

func newMeter(stage Stage, done, total int64, report func(Report)) *meter {
	m := &meter{report: report, progress: Progress{stage, done, total}, told: done}
	report(m.progress)
	return m
}

// add reports every thousandth of the total, so that small steps make no garbage.
func (m *meter) add(done int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.progress.Done += done
	if p := m.progress; p.Done == p.Total || (p.Done-m.told)*1000 >= p.Total {
		m.told = p.Done
		m.report(p)
	}
}
