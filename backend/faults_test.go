package backend_test

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"gqtui/backend"
	"gqtui/internal/llm/llmtest"
	"gqtui/internal/plan"
	"gqtui/internal/testmodel"
	"gqtui/ioformats/checkpoint"
)

// readingJobs are all that read the weights, and so all that any command does with them.
func (r rig) readingJobs(out string) []backend.Job {
	p, tuned := r.uniform("q4_0"), r.calibrated()
	return []backend.Job{
		backend.Measure{Plan: p}, backend.Measure{Plan: r.uniform("q8_0"), Selection: []int{r.up()}}, backend.Magnify{Plan: p, Tensor: r.up()},
		backend.Export{Plan: p, Path: out}, backend.Export{Plan: r.uniform("keep"), Path: out}, backend.Export{Plan: tuned, Path: out},
		backend.Prompt{Plan: plan.Stored(r.checkpoint), Text: "hi", MaxTokens: 2}, backend.Prompt{Plan: p, Text: "hi", MaxTokens: 2, Compare: true},
		backend.Eval{Plan: p, Chunks: 1}, backend.LiveKL{Plan: p},
		backend.Calibrate{Plan: tuned}, backend.Fit{Plan: tuned, Budget: plan.Budget{Bytes: 1e6}}, backend.Chart{Plan: tuned},
		backend.Refine{Plan: tuned}, backend.Imatrix{Plan: tuned},
	}
}

var harms = map[string]func(path string, size int64) error{
	"cut short": func(path string, _ int64) error { return os.Truncate(path, 8192) },
	// Neither of these makes a mapping fault.
	"cut by a byte": func(path string, size int64) error { return os.Truncate(path, size-1) },
	"copied over": func(path string, size int64) error {
		if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
			return err
		}
		return os.Chtimes(path, time.Time{}, time.Now().Add(time.Second)) // a file's clock may be coarse
	},
}

func TestASourceThatChangesInUseFailsEveryJob(t *testing.T) {
	for name, harm := range harms {
		t.Run(name, func(t *testing.T) {
			ownStore(t)
			r, dir := open(t, narrow().Dir(t), 2), t.TempDir()
			jobs := r.readingJobs(filepath.Join(dir, "out.gguf"))
			if err := harm(r.checkpoint.Path, r.checkpoint.Bytes); err != nil {
				t.Fatal(err)
			}
			for _, job := range jobs {
				r.expectChanged(job, r.checkpoint)
			}
			open(t, narrow().Dir(t), 2).expectChanged(backend.Eval{Against: []*checkpoint.Checkpoint{r.checkpoint}, Chunks: 1}, r.checkpoint)
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				t.Errorf("the exports left %v", left)
			}
		})
	}
}

func (r rig) expectChanged(job backend.Job, source *checkpoint.Checkpoint) {
	r.t.Helper()
	if _, err := r.try(job); err == nil || !strings.Contains(err.Error(), source.Path+" was shortened or changed") {
		r.t.Errorf("%T gave %v", job, err)
	}
}

func TestASourceThatIsReplacedByRenamingStaysWhole(t *testing.T) {
	r := open(t, narrow().Dir(t), 2)
	if err := os.Rename(testmodel.File(t, nil), r.checkpoint.Path); err != nil {
		t.Fatal(err)
	}
	r.export(r.uniform("q4_0"))
}

func TestARunThatCannotFitIsRefusedBeforeLoading(t *testing.T) {
	m := testmodel.Tiny()
	m.Config["max_position_embeddings"] = 1 << 20
	r, other := open(t, m.Dir(t), 2), llmtest.Open(t, m.Dir(t))
	p := r.uniform("q8_0")
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(30e6))
	for _, job := range []backend.Job{
		backend.Prompt{Plan: p, Text: "a", MaxTokens: 100_000}, backend.Eval{Plan: p}, backend.Eval{Against: []*checkpoint.Checkpoint{other}},
	} {
		if _, err := r.try(job); err == nil || !strings.Contains(err.Error(), "allows it 30 MB") || r.device.loads.Load() > 0 {
			t.Errorf("%T gave %v", job, err)
		}
	}
	r.answer(backend.Prompt{Plan: p, Text: "a", MaxTokens: 2})
	r.export(p)
}
