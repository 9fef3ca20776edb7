package tune

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"gqtui/backend/cpu"
	"gqtui/internal/llm"
	"gqtui/internal/llm/llmtest"
	"gqtui/internal/nn"
	"gqtui/internal/plan"
	"gqtui/internal/store"
	"gqtui/internal/testmodel"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

func TestMain(m *testing.M) {
	for effort, load := range workloads {
		load.sequences, load.length, load.tries = sampleBatch+2, 70, min(load.tries, 4)
		load.polished, load.widestBlock = 6*load.polished/5, quant.WidestRun
		workloads[effort] = load
	}
	bookmarkEvery = 0
	// Each chat template runs in a child process, which the race detector would keep for a second.
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	os.Exit(m.Run())
}

// A rig holds options that a test may change, and listens to the pipelines that it makes from them.
type rig struct {
	Options
	t        *testing.T
	notices  string
	progress func(done, total int)
	forecast []Cost
}

func newRig(t *testing.T, model *testmodel.Model) *rig {
	t.Helper()
	r := &rig{t: t, progress: func(int, int) {}}
	r.Options = Options{
		Checkpoint: llmtest.Open(t, model.Dir(t)), Target: target.GGUF, Tuning: plan.Tuning{Effort: plan.Normal},
		Device: cpu.New(1), Threads: 2, Store: store.Store{Dir: t.TempDir(), Cap: 1 << 30}, Listener: r,
	}
	return r
}

func (r *rig) Forecast(costs []Cost)             { r.forecast = costs }
func (r *rig) Progress(_ Stage, done, total int) { r.progress(done, total) }
func (r *rig) Notice(text string)                { r.notices += text }
func (r *rig) Waiting()                          { r.t.Error("an entry is busy") }
func (r *rig) pipeline() *Pipeline               { return New(r.Options) }

// entry returns a new one.
func (r *rig) entry() *store.Entry {
	entry := must(store.Store{Dir: r.t.TempDir()}.Open(r.t.Context(), nil))
	r.t.Cleanup(entry.Close)
	return entry
}

func (r *rig) shelf(schemes []*quant.Scheme) *shelf {
	s := newShelf(r.entry(), Refining, schemes)
	r.t.Cleanup(s.Close)
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// prose stands for text: a few tokens, of which some are common.
func prose(seed uint64, sequences int) Corpus {
	random, corpus := rand.New(rand.NewPCG(seed, 0)), make(Corpus, sequences)
	for i := range corpus {
		for range 70 {
			corpus[i] = append(corpus[i], random.Int32N(1+random.Int32N(60)))
		}
	}
	return corpus
}

// read draws passages from files, or from the built-in text.
func (r *rig) read(files ...file) (Corpus, []string, error) {
	options := r.Options
	for _, file := range files {
		path := filepath.Join(r.t.TempDir(), file[0])
		succeed(r.t, os.WriteFile(path, []byte(file[1]), 0o600))
		options.Texts = append(options.Texts, plan.File{Path: path})
	}
	m, err := New(options).passages()
	return m.Corpus, m.notices, err
}

func (r *rig) readText(text string) Corpus {
	corpus, _, err := r.read(file{"text.txt", text})
	succeed(r.t, err)
	return corpus
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A calibrated is a calibration and the entry of its factors.
type calibrated struct {
	*Calibration
	factors *store.Entry
}

func (r *rig) calibrate(corpus Corpus) calibrated {
	entry := r.entry()
	return calibrated{must(r.pipeline().calibrate(r.t.Context(), entry, material{Corpus: corpus})), entry}
}

// everywhere gives a scheme to each tensor that GGUF lets have it.
func everywhere(tuner *rig, scheme *quant.Scheme) (schemes []*quant.Scheme) {
	for _, t := range tuner.Checkpoint.Tensors {
		chosen, _ := target.GGUF.Substitute(t, scheme.Name)
		schemes = append(schemes, chosen)
	}
	return schemes
}

func (r *rig) refine(c calibrated, schemes []*quant.Scheme) *shelf {
	s := r.shelf(schemes)
	succeed(r.t, r.pipeline().refine(r.t.Context(), c.Calibration, c.factors, s))
	return s
}

func (s *shelf) sources() map[int]quant.Source {
	sources := map[int]quant.Source{}
	for tensor, e := range s.Tensors {
		sources[tensor] = e.Matrix
	}
	return sources
}

// refined is a whole plan: the tables, which refining leaves out, are encoded by themselves.
func (r *rig) refined(c calibrated, schemes []*quant.Scheme) map[int]quant.Source {
	sources := r.refine(c, schemes).sources()
	for i, alone := range encodeAlone(r.t, r, schemes) {
		if r.Checkpoint.Tensors[i].Entry.Kind == nn.Table {
			sources[i] = alone
		}
	}
	return sources
}

// encodeAlone encodes each tensor by itself, with no importance.
func encodeAlone(t *testing.T, tuner *rig, schemes []*quant.Scheme) map[int]quant.Source {
	t.Helper()
	sources := map[int]quant.Source{}
	for i, tensor := range tuner.Checkpoint.Tensors {
		m := quant.NewMatrix(schemes[i], tensor.Rows(), tensor.Cols())
		_, err := quant.NewEncoder(quant.Native).Encode(&m, decoded(tensor.Weights), quant.Options{})
		succeed(t, err)
		sources[i] = m
	}
	return sources
}

// measureKL scores the model with some tensors replaced, on text that no test calibrates on.
func measureKL(t *testing.T, tuner *rig, replaced map[int]quant.Source) float64 {
	t.Helper()
	tensors := map[string]llm.Tensor{}
	for i, tensor := range tuner.Checkpoint.Tensors {
		source := replaced[i]
		if source == nil {
			source = tensor.Weights
		}
		tensors[tensor.Entry.Path] = llm.Tensor{Weights: must(tuner.Device.Load(source))}
	}
	reference := llmtest.Load(t, tuner.Device, tuner.Checkpoint)
	pair := must(llm.NewPair(tuner.Device, reference, llm.NewModel(tuner.Checkpoint.Config, tensors), true, 70))
	defer pair.Close()
	return must(pair.Score(t.Context(), prose(99, 3), func(int) {})).KL.Value
}
