package backend

import (
	"sync"
	"time"
)

// batchPause is the least time between two batches of events.
const batchPause = 4 * time.Millisecond

// A mailbox takes events without ever blocking, and hands them on in batches.
type mailbox struct {
	out   chan []Event
	close func()

	mutex    sync.Mutex
	pending  []Event
	progress map[JobID]int // where in pending a job's Progress is
	posted   chan struct{}
}

func newMailbox() *mailbox {
	closed := make(chan struct{})
	m := &mailbox{
		out: make(chan []Event), close: sync.OnceFunc(func() { close(closed) }),
		progress: map[JobID]int{}, posted: make(chan struct{}, 1),
	}
	go m.deliver(closed)
	return m
}

func (m *mailbox) post(event Event) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if progress, ok := event.Report.(Progress); ok {
		if at, ok := m.progress[event.Job]; ok && m.pending[at].Report.(Progress).Stage == progress.Stage {
			m.pending[at] = event
			return
		}
		m.progress[event.Job] = len(m.pending)
	}
	m.pending = append(m.pending, event)
	select {
	case m.posted <- struct{}{}:
	default:
	}
}

func (m *mailbox) take() []Event {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	batch := m.pending
	m.pending = nil
	clear(m.progress)
	return batch
}

func (m *mailbox) deliver(closed <-chan struct{}) {
	defer close(m.out)
	for {
		select {
		case <-closed:
			return
		case <-m.posted:
		}
		batch := m.take()
		if batch == nil {
			continue
		}
		select {
		case <-closed:
			return
		case m.out <- batch:
			time.Sleep(batchPause)
		}
	}
}
