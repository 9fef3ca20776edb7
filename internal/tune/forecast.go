package tune

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"gqtui/internal/dense"
	"gqtui/internal/plan"
	"gqtui/internal/simd"
	"gqtui/internal/store"
	"gqtui/quant"
)

// A Cost is about what a stage takes. Its memory is beside the pages of the mapped model, and its disk is in the store.
type Cost struct {
	Stage        Stage
	Time         time.Duration
	Memory, Disk int64
}

// A step is a stage, or one of the two parts of calibrating.
type step int

const (
	sampling step = iota
	probing
	surveying
	refining
	polishing
)

var steps = [...][]step{Sampling: {sampling}, Calibrating: {probing, surveying}, Refining: {refining}, Polishing: {polishing}}

func (p *Pipeline) firstStage() Stage {
	if p.samples() {
		return Sampling
	}
	return Calibrating
}

func (p *Pipeline) lastStage() Stage {
	switch {
	case p.polishes():
		return Polishing
	case p.refines():
		return Refining
	}
	return Calibrating
}

// Foresee returns the cost of every stage, as if nothing were cached. A text that has not been read counts as a long one.
func (p *Pipeline) Foresee() (costs []Cost, err error) {
	var m material
	if texts := p.options.Texts; len(texts) > 0 && texts.AreRead() {
		m, err = p.passages()
	}
	return p.costs(p.firstStage(), m.Corpus, nil), err
}

// costs lists the stages from one on. A nil corpus stands for as much as the effort takes, and nil schemes for a usual plan.
func (p *Pipeline) costs(first Stage, corpus Corpus, schemes []*quant.Scheme) (costs []Cost) {
	for stage := first; stage <= p.lastStage(); stage++ {
		cost := Cost{Stage: stage}
		if p.options.Checkpoint.Config != nil {
			n := p.needs(corpus)
			if schemes != nil {
				n.encoded, n.onLattices = p.encodedBytes(schemes), p.weightsOnLattices(schemes)
			}
			for _, s := range steps[stage] {
				streams := p.streamsFor(s)
				if cost.Time += p.duration(s, n.work(s), streams); p.sees() && s != sampling && s != polishing {
					surveyed, probed := p.imageCounts()
					tower := newNeeds(p, p.options.Checkpoint.Config.Vision, float64(surveyed*p.glancePatches()), float64(probed*p.glancePatches()))
					cost.Time, cost.Memory = cost.Time+p.duration(s, tower.work(s), streams), max(cost.Memory, tower.memory(s, streams))
				}
				cost.Memory, cost.Disk = max(cost.Memory, n.memory(s, streams)), max(cost.Disk, n.disk(s))
			}
		}
		costs = append(costs, cost)
	}
	return costs
}

func (p *Pipeline) duration(s step, w work, streams int) time.Duration {
	threads := float64(p.options.Threads)
	// The threads of one stream share only its products, which are most of the work.
	const productShare = 0.85
	running := threads
	if s != refining {
		running = float64(streams) / (1 - productShare + productShare/float64(p.options.Threads/streams))
	}
	floats, integers := rates()
	return time.Duration(((w.run/running+w.gram/threads)/integers + w.floats/threads/floats) * float64(time.Second))
}

// rates returns how many products of floats and of small integers one thread can do in a second, at best.
var rates = sync.OnceValues(func() (floats, integers float64) {
	const size, runs = 128, 20
	m, x := dense.New(size, size), dense.New(size, size)
	packed := []dense.Packed{dense.Pack(x)}
	best := func(work func()) float64 {
		least := time.Hour
		for range runs {
			start := time.Now()
			work()
			least = min(least, time.Since(start))
		}
		return size * size * size / max(least, time.Microsecond).Seconds()
	}
	triangle := (size + float64(simd.StripWidth())) / (2 * size)
	packed = append(packed, packed[0], packed[0], packed[0])
	return best(func() { m.AddProduct(x, x) }), best(func() { _ = dense.Alone.AddGram(m, packed, 0) }) * triangle * float64(len(packed))
})

// streamsFor returns the most streams that have work and that the memory allows, and at least one.
func (p *Pipeline) streamsFor(s step) int {
	most := [...]int{sampling: simd.CeilDiv(p.sequences, 2*sampleBatch), probing: p.probes, surveying: p.sequences, polishing: polishBatch}[s]
	streams, n := min(p.options.Threads, most), p.needs(nil)
	for streams > 1 && !p.allows(n.memory(s, streams)) {
		streams--
	}
	return streams
}

func (p *Pipeline) allows(bytes int64) bool {
	return p.options.Memory == 0 || bytes <= p.options.Memory
}

// ErrMemory says that a stage was not started, as it needs more memory than is allowed.
var ErrMemory = errors.New("not enough memory")

// Check fails at once if a stage up to an export would, for want of memory, disk or text.
// The plan's tensors will take about so many bytes.
func (p *Pipeline) Check(encoded int64) error {
	for stage := p.firstStage(); stage <= p.lastStage(); stage++ {
		if err := p.checkMemory(stage); err != nil {
			return err
		}
	}
	if err := p.checkRoom(encoded); err != nil {
		return err
	}
	if !p.options.Texts.HaveText() || !p.polishes() {
		return nil
	}
	m, err := p.passages()
	if err != nil {
		return err
	}
	return p.checkCorpus(m.Corpus)
}

func (p *Pipeline) checkMemory(stage Stage) error {
	lighter := "a lower effort"
	if p.options.Effort == plan.Quick {
		lighter = "a preset with the method search or with an imatrix"
	}
	for _, s := range steps[stage] {
		if least := p.needs(nil).memory(s, 1); !p.allows(least) {
			return fmt.Errorf("%w: %s needs about %d MB, and the machine, its container or GOMEMLIMIT allows it %d MB; allow more, or choose %s",
				ErrMemory, stage, least/1e6, p.options.Memory/1e6, lighter)
		}
	}
	return nil
}

// checkRoom fails if the disk could not hold the factors and the encoded tensors, even if all that is stored were of use.
func (p *Pipeline) checkRoom(encoded int64) error {
	if p.polishes() {
		encoded *= 2
	}
	if !p.options.Texts.HaveText() { // a short text makes fewer factors
		encoded += p.needs(nil).factorBytes()
	}
	return p.checkFree("the fit", encoded, p.options.Store.Bytes())
}

// checkDisk fails unless the store's disk has room for an entry to grow to so many bytes.
func (p *Pipeline) checkDisk(entry *store.Entry, stage Stage, bytes int64) error {
	p.options.Store.Trim(bytes)
	return p.checkFree(stage.String(), bytes, store.Size(entry.Name()))
}

func (p *Pipeline) checkFree(work string, bytes, stored int64) error {
	if free, ok := p.options.Store.Free(); ok && free+stored < bytes {
		return store.Unwritable(fmt.Errorf("%s needs about %d MB of disk, and %s has %d MB free", work, bytes/1e6, p.options.Store.Dir, free/1e6))
	}
	return nil
}

// encodedBytes returns the size of a plan's refined tensors.
func (p *Pipeline) encodedBytes(schemes []*quant.Scheme) (bytes int64) {
	for i, t := range p.options.Checkpoint.Tensors {
		if isEncoded(t, schemes[i]) {
			data, scales, biases := schemes[i].RowBytes(t.Cols())
			bytes += int64(t.Rows()) * int64(data+scales+biases)
		}
	}
	return bytes
}

func (p *Pipeline) weightsOnLattices(schemes []*quant.Scheme) (weights float64) {
	for i, t := range p.options.Checkpoint.Tensors {
		if isEncoded(t, schemes[i]) && schemes[i].HasLattice() {
			weights += float64(t.Rows() * t.Cols())
		}
	}
	return weights
}

func (p *Pipeline) checkCorpus(corpus Corpus) error {
	if len(corpus) < leastPolished {
		return fmt.Errorf("the effort max needs %d passages of %d tokens, and the text has %d tokens; give more text or none, or choose a lower effort",
			leastPolished, min(p.length, p.options.Checkpoint.Config.Context), corpus.Tokens())
	}
	return nil
}

func (p *Pipeline) needs(corpus Corpus) needs {
	c := p.options.Checkpoint.Config
	tokens := cmp.Or(corpus.Tokens(), p.sequences*min(p.length, c.Context))
	return newNeeds(p, c, float64(tokens), float64(min(tokens, p.probes*min(p.probeLength, p.length))))
}
