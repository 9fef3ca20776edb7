package cpu

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// A task does one of a job's parts, with the scratch memory of the goroutine that took it.
// It finds its operands in the stream, so that starting a job allocates nothing.
type task func(s *stream, scratch *scratch, part int)

// A team shares out a stream's jobs. One token takes hundreds of jobs of a few
// microseconds each, which is less than it takes to wake a thread, so helpers spin
// between jobs and sleep only after a pause.
type team struct {
	task  task
	parts int32

	unclaimed, unfinished atomic.Int32
	_                     [64]byte // keeps the spinning off the fields below

	sleepers atomic.Int32
	wake     chan struct{}
	failure  atomic.Pointer[any]
	scratch  []scratch // the caller's first
}

const spinTime = 300 * time.Microsecond

func (s *stream) startTeam(threads int) {
	s.scratch, s.wake = make([]scratch, threads), make(chan struct{}, threads)
	for i := 1; i < threads; i++ {
		go s.help(&s.scratch[i])
	}
}

// share runs every part of a job and waits. A panic in any, such as a fault in a
// mapped file that was cut short, goes on in the caller.
func (s *stream) share(parts int, do task) {
	if parts == 1 {
		do(s, &s.scratch[0], 0)
		return
	}
	s.task, s.parts = do, int32(parts)
	s.unfinished.Store(s.parts)
	s.unclaimed.Store(s.parts)
	for range s.sleepers.Swap(0) {
		s.wake <- struct{}{}
	}
	s.work(&s.scratch[0])
	for spins := 1; s.unfinished.Load() > 0; spins++ {
		if spins%(1<<16) == 0 {
			runtime.Gosched()
		}
	}
	if failure := s.failure.Swap(nil); failure != nil {
		panic(*failure)
	}
}

// work takes parts until none is left. The job can't change while one of its parts is held.
func (s *stream) work(scratch *scratch) {
	for left := s.unclaimed.Load(); left > 0; left = s.unclaimed.Load() {
		if s.unclaimed.CompareAndSwap(left, left-1) {
			s.runPart(scratch, int(s.parts-left))
		}
	}
}

func (s *stream) runPart(scratch *scratch, part int) {
	defer func() {
		if cause := recover(); cause != nil {
			s.failure.Store(new(cause))
		}
		s.unfinished.Add(-1)
	}()
	s.task(s, scratch, part)
}

func (s *stream) help(scratch *scratch) {
	debug.SetPanicOnFault(true)
	for {
		// A job that starts just now goes unhelped, but the caller finishes it alone.
		s.sleepers.Add(1)
		if _, open := <-s.wake; !open {
			return
		}
		for s.awaitJob() {
			s.work(scratch)
		}
	}
}

func (t *team) awaitJob() bool {
	for start := time.Now(); time.Since(start) < spinTime; {
		if t.unclaimed.Load() > 0 {
			return true
		}
	}
	return false
}

// partsFor cuts a job of some units, and of some multiplications in all, into parts worth a thread's while.
func (t *team) partsFor(units, cost int) int {
	// Several parts for each thread even out slow cores, but each starts with a cold prefetcher.
	const leastCost, longCost = 1 << 16, 1 << 23
	if len(t.scratch) == 1 {
		return 1
	}
	partsEach := min(1+cost/longCost/len(t.scratch), 8)
	return max(min(units, cost/leastCost, partsEach*len(t.scratch)), 1)
}

// portion returns one part's share of some units.
func portion(units, part, parts int) (from, to int) {
	return units * part / parts, units * (part + 1) / parts
}
