package backend

import (
	"context"
	"iter"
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
