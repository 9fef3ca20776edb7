package tui

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// collectInAPause has garbage collected once the keys stop, if that is half due. Among very
// many tensors a collection takes longer than a frame, and a key's own garbage would set it off.
func (m *model) collectInAPause() {
	const pause = 150 * time.Millisecond
	if m.collector != nil {
		m.collector.Reset(pause)
	} else if len(m.list.all) > manyTensors {
		m.collector = time.AfterFunc(pause, collectIfHalfDue)
	}
}

func collectIfHalfDue() {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/goal:bytes"}}
	if metrics.Read(heap); heap[0].Value.Uint64() > heap[1].Value.Uint64()/2 {
		runtime.GC()
	}
}
