package backend

import (
	"context"
	"sync"
)

// A priority orders the work that competes for the processors.
type priority int

const (
	answering  priority = iota // a key and the figures under the cursor, which take a moment
	foreground                 // what the user is waiting for
	firstKL
	sensing
	measuring
	tighterKL
	priorities
)

// turns lets work yield to more urgent work. The zero value is ready.
type turns struct {
	mutex  sync.Mutex
	active [priorities]int
	left   chan struct{} // closed when some work ends; nil if nobody waits
}

// enter announces work, until leave is called. Calling leave again does nothing.
func (t *turns) enter(p priority) (leave func()) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.active[p]++
	return sync.OnceFunc(func() {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		t.active[p]--
		if t.left != nil {
			close(t.left)
			t.left = nil
		}
	})
}

// wait returns once no more urgent work is going on, or the context has ended.
func (t *turns) wait(ctx context.Context, p priority) error {
	for {
		left := t.blocked(p)
		if left == nil {
			return ctx.Err()
		}
		select {
		case <-left:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *turns) blocked(p priority) <-chan struct{} {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, count := range t.active[:p] {
		if count > 0 {
			if t.left == nil {
				t.left = make(chan struct{})
			}
			return t.left
		}
	}
	return nil
}

// A courteous context waits, whenever it is checked, until no more urgent work
// is going on. The forward pass checks its context before each layer.
type courteous struct {
	context.Context
	turns    *turns
	priority priority
}

func (c *courteous) Err() error { return c.turns.wait(c.Context, c.priority) }

// A lock is a mutex whose waiting can be cancelled. Make it with room for one.
type lock chan struct{}

func (l lock) acquire(ctx context.Context) error {
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l lock) release() { <-l }
