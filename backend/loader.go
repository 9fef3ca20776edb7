package backend

import (
	"fmt"
	"runtime"
	"sync/atomic"

	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

// Left alone, the collector would let garbage grow as large as the weights
// already loaded. So it is run so many times in a model, unless that is small.
const (
	sweeps     = 12
	leastSweep = 8 << 20
)

// A loader puts tensors on the device, keeping memory close to what the device holds.
type loader struct {
	w        *Worker
	progress *meter
	stride   int64 // bytes between collections
	loaded   atomic.Int64
}

func (l *loader) task(e *encoding) task {
	if !e.copies() {
		return l.encode(e)
	}
	return single(func(*scratch) error {
		defer l.progress.add(int64(e.rows) * int64(e.cols))
		if e.Scheme.IsFloat() { // a device may read these in place
			return l.install(e.Key, e.source, 0)
		}
		t := l.w.checkpoint.Tensors[e.Tensor]
		defer t.Release(0, e.rows)
		return l.install(e.Key, readOnce{e.source, t}, l.w.bytes(e.Key))
	})
}

func (l *loader) encode(e *encoding) task {
	whole := quant.NewMatrix(e.Scheme, e.rows, e.cols)
	var global []float32 // the same in every tile
	take := func(t tile) error {
		if whole.CopyRows(t.firstRow, t.Matrix); t.index == 0 {
			global = t.Global
		}
		return nil
	}
	return l.w.deliver(e, l.progress, take, func(Measured) error {
		whole.Global = global
		return l.install(e.Key, whole, l.w.bytes(e.Key))
	})
}

// install hands the device a tensor that takes so many bytes of memory.
func (l *loader) install(key Key, source quant.Source, bytes int64) error {
	weights, err := l.w.device.Load(source)
	if err != nil {
		return fmt.Errorf("loading tensor %q: %w", l.w.checkpoint.Tensors[key.Tensor].Name, err)
	}
	l.w.loaded.put(key, weights)
	if total := l.loaded.Add(bytes); total/l.stride != (total-bytes)/l.stride {
		runtime.GC()
	}
	return nil
}

// readOnce is a source that a device copies from its first row to its last. It
// gives back the mapped pages that have been passed.
type readOnce struct {
	quant.Source
	tensor *checkpoint.Tensor
}

func (r readOnce) Slice(from, to int) quant.Matrix {
	const releaseBytes = 1 << 20
	scheme, _, cols := r.Form()
	if rows := int(max(releaseBytes/scheme.Bytes(1, cols), 1)); from/rows != to/rows {
		r.tensor.Release(max(from-2*rows, 0), from)
	}
	return r.Source.Slice(from, to)
}
