// Package tune fits a model to its bytes. It learns from text which errors matter,
// predicts each scheme's effect on the model's KL, and encodes a whole plan so that
// errors make up for each other.
//
// Every result is the same at any number of threads, and in any amount of memory.
package tune

import (
	"gqtui/internal/nn"
	"gqtui/internal/plan"
	"gqtui/internal/store"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
)

// Version changes whenever results do, so that stored ones are not mixed with new. TestVersionFollowsResults guards it.
const Version = 4

// A workload is what an effort comes to.
type workload struct {
	sequences, length   int // of the corpus
	probes, probeLength int // of its part that is also taken backwards
	polished            int // sequences
	tries               int // of scalings for each group, when refining
	widestBlock         int // of coupled columns, unless the model is wider
}

var workloads = map[plan.Effort]workload{
	plan.Glance: {sequences: 4, length: 128, probes: 4, probeLength: 128},
	plan.Quick:  {sequences: 24, length: 256, probes: 6, probeLength: 256},
	plan.Normal: {sequences: 48, length: 512, probes: 8, probeLength: 256, tries: 32, widestBlock: 4096},
	plan.Max:    {sequences: 160, length: 512, probes: 16, probeLength: 512, polished: 40, tries: 128, widestBlock: 8192},
}

// A Stage is one of a Pipeline's long jobs.
type Stage int

// The stages, in order.
const (
	Sampling Stage = iota
	Calibrating
	Refining
	Polishing
)

func (s Stage) String() string {
	return [...]string{"sampling", "calibrating", "refining", "polishing"}[s]
}

// A Device is the CPU. Its name tells its instruction set, on which results depend.
type Device interface {
	nn.Device
	Name() string
	WithThreads(threads int) nn.Device
}

// Options are all that a Pipeline depends on.
type Options struct {
	Checkpoint *checkpoint.Checkpoint
	Target     *target.Target
	plan.Tuning

	// Threads are shared among streams of the device.
	Device  Device
	Threads int
	Memory  int64 // the bytes that a stage may take, or 0 for any number
	Store   store.Store

	Listener Listener
}

// A Listener hears how the work goes. Its calls do not overlap.
type Listener interface {
	// Forecast comes before long work, and lists the stages that lie ahead of an export.
	Forecast(costs []Cost)
	Progress(stage Stage, done, total int)
	// Notice gives a clause that the user should know about a result.
	Notice(text string)
	// Waiting says that another process is doing the same work.
	Waiting()
}
