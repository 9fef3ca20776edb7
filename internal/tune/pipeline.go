package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"gqtui/internal/llm"
	"gqtui/internal/plan"
	"gqtui/internal/store"
	"gqtui/quant"
)

// A Pipeline runs the stages for one model and one set of options. It keeps what each
// finishes in the store, so that one which was stopped goes on from about there.
type Pipeline struct {
	options Options
	workload
}

// New returns a pipeline. It does no work.
func New(options Options) *Pipeline {
	if options.Threads = max(options.Threads, 1); !options.Refines() && options.Effort != plan.Glance {
		options.Effort = plan.Quick // what the others add serves only refining
	}
	p := &Pipeline{options, workloads[options.Effort]}
	switch {
	case options.Checkpoint.Retrieval() != nil: // a text gives one output, so more are taken backwards
		p.sequences, p.probes, p.length, p.polished = p.sequences*p.length/retrievalLength, 4*p.probes, retrievalLength, 0
		p.probeLength = math.MaxInt32
	case p.sees():
		p.sequences, p.length, p.probeLength = p.sequences*p.length/llm.ChunkLength, llm.ChunkLength, math.MaxInt32
	}
	return p
}

func (p *Pipeline) refines() bool  { return p.options.Refines() }
func (p *Pipeline) polishes() bool { return p.polished > 0 }
func (p *Pipeline) samples() bool  { return p.polishes() && !p.options.Texts.HaveText() }
func (p *Pipeline) sees() bool {
	return p.options.Texts.HaveImages() && p.options.Checkpoint.SightErr() == nil
}

// retrievalLength is that of the sequences that an embedder's texts are packed into.
const retrievalLength = 256

// Calibrate measures which inputs matter, and what each of the target's schemes would cost each tensor.
func (p *Pipeline) Calibrate(ctx context.Context) (*Calibration, error) {
	entry, err := p.open(ctx, Calibrating)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	return p.calibration(ctx, entry)
}

const calibrationFile = "calibration"

func (p *Pipeline) calibration(ctx context.Context, entry *store.Entry) (*Calibration, error) {
	c := new(Calibration)
	if !entry.Load(calibrationFile, c) {
		if err := p.checkMemory(Calibrating); err != nil {
			return nil, err
		}
		m, err := p.material(ctx, entry)
		if err != nil {
			return nil, err
		}
		if c, err = p.calibrate(ctx, entry, m); err != nil {
			return nil, err
		}
		p.keep(entry.Save(calibrationFile, c))
		if p.options.Store.Trim(0); store.Size(entry.Name()) > p.options.Store.Cap {
			p.options.Listener.Notice("the calibration is larger than " + store.CapVariable + ", so it is not kept for another size")
		}
	}
	for _, notice := range c.Notices {
		p.options.Listener.Notice(notice)
	}
	return c, nil
}

// material returns what to calibrate on, and forecasts the work on it if the disk has room for it.
func (p *Pipeline) material(ctx context.Context, calibration *store.Entry) (m material, err error) {
	if m, err = p.passages(); err != nil {
		return m, err
	}
	for _, notice := range m.notices {
		p.options.Listener.Notice(notice)
	}
	whole, expected := !p.samples() || len(m.Corpus) == p.sequences, m.Corpus
	if !whole {
		expected = nil
	}
	costs := p.costs(Calibrating, expected, nil)
	if err := p.checkDisk(calibration, Calibrating, costs[0].Disk); err != nil {
		return m, err
	}
	if whole {
		p.options.Listener.Forecast(costs)
		return m, nil
	}
	entry, err := p.open(ctx, Sampling)
	if err != nil {
		return m, err
	}
	defer entry.Close()
	var written Corpus
	if entry.Load("corpus", &written) {
		p.options.Listener.Forecast(costs)
	} else {
		p.options.Listener.Forecast(p.costs(Sampling, nil, nil))
		if written, err = p.sample(ctx, entry, p.sequences-len(m.Corpus)); err != nil {
			return m, err
		}
		p.keep(entry.Save("corpus", written))
	}
	m.Corpus = inTurn([]Corpus{m.Corpus, written})
	return m, nil
}

// keep lets a result that is in memory outlive a failure to store it.
func (p *Pipeline) keep(err error) {
	if err != nil {
		p.options.Listener.Notice(fmt.Sprintf("the calibration is not kept for next time: %v", err))
	}
}

// Refine encodes a whole plan, given as each tensor's scheme. The caller closes the result.
func (p *Pipeline) Refine(ctx context.Context, schemes []*quant.Scheme) (*Refinement, error) {
	refined := func() (*Refinement, error) {
		return p.shelve(ctx, Refining, schemes, func(s *shelf) error {
			return p.withCalibration(ctx, s, func(c *Calibration, factors *store.Entry) error { return p.refine(ctx, c, factors, s) })
		})
	}
	if !p.polishes() {
		return refined()
	}
	return p.shelve(ctx, Polishing, schemes, func(s *shelf) error {
		rough, err := refined()
		if err != nil {
			return err
		}
		defer rough.Close()
		return p.withCalibration(ctx, s, func(c *Calibration, _ *store.Entry) error { return p.polish(ctx, c, rough, s) })
	})
}

var errDamaged = errors.New("the cache lost what was just written to it; set " + store.DirVariable + " to another folder")

// withCalibration holds the calibration's entry while a shelf is filled, and calibrates anew if a part of that is damaged.
func (p *Pipeline) withCalibration(ctx context.Context, s *shelf, fill func(*Calibration, *store.Entry) error) error {
	entry, err := p.open(ctx, Calibrating)
	if err != nil {
		return err
	}
	defer entry.Close()
	s.input = entry.Name()
	for retried := false; ; retried = true {
		c, err := p.calibration(ctx, entry)
		if err != nil {
			return err
		}
		if err := cmp.Or(p.checkMemory(s.stage), p.checkDisk(s.entry, s.stage, p.encodedBytes(s.schemes))); err != nil {
			return err
		}
		p.options.Listener.Forecast(p.costs(s.stage, c.Corpus, s.schemes))
		if err := fill(c, entry); retried || !errors.Is(err, errDamaged) {
			return err
		}
		entry.Remove(calibrationFile)
	}
}

// shelve maps the tensors that a stage gives, and has fill make them unless the store has them all.
func (p *Pipeline) shelve(ctx context.Context, stage Stage, schemes []*quant.Scheme, fill func(*shelf) error) (*Refinement, error) {
	entry, err := p.open(ctx, stage, schemes...)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	s := newShelf(entry, stage, schemes)
	if !s.loadWhole() {
		if err = fill(s); err == nil {
			err = s.saveOutline()
		}
		entry.Close() // so that one which is over the cap by itself goes too
		if err != nil {
			s.Close()
			return nil, err
		}
		p.options.Store.Trim(0, s.input)
	}
	for _, notice := range s.notices {
		p.options.Listener.Notice(notice)
	}
	return s.Refinement, nil
}

// open returns the store's entry for a stage. Its key holds everything that changes the result.
func (p *Pipeline) open(ctx context.Context, stage Stage, schemes ...*quant.Scheme) (*store.Entry, error) {
	o := p.options
	model, err := p.digest(ctx)
	if err != nil {
		return nil, err
	}
	facts := []string{strconv.Itoa(Version), o.Device.Name(), model, fmt.Sprintln(stage, o.Effort, o.Seed)}
	if stage != Sampling {
		facts = append(facts, fmt.Sprintln(o.Rescale, o.Texts.Key(), o.Target.Name, schemes))
	}
	return o.Store.Open(ctx, o.Listener.Waiting, facts...)
}

// digest identifies the model by its content. That takes a pass over its files, so it is kept for as long as they are untouched.
func (p *Pipeline) digest(ctx context.Context) (digest string, err error) {
	const name, worthKeeping = "digest", 256 << 20
	sources := p.options.Checkpoint.Sources
	if p.options.Checkpoint.Bytes < worthKeeping {
		return sources.Digest(ctx)
	}
	entry, err := p.options.Store.Open(ctx, p.options.Listener.Waiting, append(sources.Stamps(), name)...)
	if err != nil {
		return "", err
	}
	defer entry.Close()
	if entry.Load(name, &digest) {
		return digest, nil
	}
	if digest, err = sources.Digest(ctx); err != nil {
		return "", err
	}
	return digest, entry.Save(name, digest)
}
