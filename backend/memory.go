package backend

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"github.com/pbnjay/memory"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// The shares of the machine's or the container's memory that work may take.
const (
	runningShare = 0.9
	tuningShare  = 0.8
	liveShare    = 0.5 // for a figure that nobody asked for
)

// allowedMemory returns a share of the machine's memory or the container's, or GOMEMLIMIT if that is less.
func allowedMemory(share float64) int64 {
	total := memory.TotalMemory()
	if limit, err := memlimit.FromCgroup(); err == nil {
		total = min(total, limit)
	}
	return min(int64(share*float64(total)), debug.SetMemoryLimit(-1))
}

// openedBytes is about what the program holds before any work: itself, a tokenizer, and each tensor's description.
func (w *Worker) openedBytes() int64 {
	tensors := len(w.checkpoint.Tensors)
	if c := w.checkpoint.Config; c != nil {
		tensors += 3 * c.Layers * c.Experts // a stack's pieces
	}
	return 16e6 + 1e3*int64(tensors)
}

// checkMemory refuses a run that the system would end by killing the process.
func (w *Worker) checkMemory(weights, sessions int64, share float64) error {
	needed, allowed := w.openedBytes()+weights+sessions, allowedMemory(share)
	if needed <= allowed {
		return nil
	}
	size := func(bytes int64) string { return humanize.Bytes(uint64(bytes)) }
	return fmt.Errorf("this needs about %s of memory, %s of it for weights, and the machine, its container or GOMEMLIMIT allows it %s; "+
		"choose smaller schemes or fewer tokens, or allow more; measuring and exporting still work", size(needed), size(weights), size(allowed))
}

// heldBytes returns the most memory that loading the versions takes. Floats that are read where they are mapped need none.
func (w *Worker) heldBytes(versions ...version) (total int64) {
	var largest int64
	for _, key := range w.keysOf(versions...) {
		_, mapped := w.checkpoint.Tensors[key.Tensor].Weights.(quant.Matrix)
		if !mapped || !w.isStored(key) || !key.Scheme.IsFloat() {
			total += w.bytes(key)
		}
		if !w.isStored(key) { // it is encoded whole, and then copied to the device
			largest = max(largest, w.bytes(key))
		}
	}
	return total + largest
}

// sessionBytes estimates one model's attention cache, activations and logits, when it reads so many tokens of a sequence at once.
func (w *Worker) sessionBytes(read, length int, exact bool) int64 {
	const tokenBatch, logitBatch, slack = 512, 64, 3 // a stream's memory grows by doubling
	c, cached := w.checkpoint.Config, int64(2)
	if exact {
		cached = 4
	}
	cache, eachToken := int64(0), 0
	for _, layer := range c.Tower.Layers {
		f := layer.Footprint()
		cache, eachToken = cache+cached*int64(length)*int64(f.Cached+f.Repeated)+4*int64(f.State), max(eachToken, f.Activations)
	}
	return cache + 4*slack*(int64(min(read, tokenBatch))*int64(eachToken)+int64(min(length, logitBatch))*int64(c.Vocab))
}

// UsualContext is the tokens that memory is reckoned for, unless the user says otherwise.
const UsualContext = 4096

// UsualContextOf is less for a model that states a shorter limit.
func UsualContextOf(c *checkpoint.Checkpoint) int {
	if c.Config != nil {
		return min(UsualContext, c.Config.Context)
	}
	return min(UsualContext, cmp.Or(target.ContextFromKeys(c), UsualContext))
}
