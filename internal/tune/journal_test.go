package tune

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"
	"testing"

	"gqtui/internal/store"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// interrupted stops a stage at some shares of its work, and then lets it finish.
// It returns how many reports of progress that last run made.
func interrupted(t *testing.T, tuner *Tuner, stage func(context.Context) error, shares ...float64) int64 {
	t.Helper()
	s := store.Store{Dir: t.TempDir()}
	entry := must(s.Open(t.Context(), nil))
	defer entry.Close()
	tuner.Journal = entry
	for _, share := range shares {
		ctx, stop := context.WithCancel(t.Context())
		tuner.Progress = func(_ Stage, done, total int) {
			if float64(done) >= share*float64(total) {
				stop()
			}
		}
		if err := stage(ctx); !errors.Is(err, context.Canceled) {
			t.Fatalf("stopping at %g gave %v", share, err)
		}
		stop()
	}
	var reports, left atomic.Int64
	tuner.Progress = func(_ Stage, done, total int) {
		reports.Add(1)
		left.Store(int64(total - done))
	}
	if succeed(t, stage(t.Context())); left.Load() != 0 || s.Bytes() != 0 {
		t.Errorf("%d of the work and %d bytes of the journal are left", left.Load(), s.Bytes())
	}
	return reports.Load()
}

// resumes checks that a stage which is stopped has less to do afterwards, and gives the same.
func resumes[T any](t *testing.T, tuner *Tuner, stage func(context.Context) (T, error)) T {
	t.Helper()
	var got T
	run := func(ctx context.Context) (err error) {
		got, err = stage(ctx)
		return err
	}
	tuner.Threads = 1
	whole := interrupted(t, tuner, run)
	want := got
	tuner.Threads = 5
	if rest := interrupted(t, tuner, run, 0.45, 0.6, 0.8); rest > whole*2/3 || !reflect.DeepEqual(got, want) {
		t.Errorf("%T: resuming took %d steps of %d, or gave another result", got, rest, whole)
	}
	tuner.Journal, tuner.Progress = nil, nil
	return got
}

func TestStoppedStagesGoOnToTheSameResult(t *testing.T) {
	defer func(was workload) { workloads[Normal] = was }(workloads[Normal])
	for _, name := range []string{"gpt2", "mixtral"} {
		tuner := newTuner(t, family(name))
		workloads[Normal].length = 2*draftSpan + 9
		resumes(t, tuner, tuner.Sample)

		workloads[Normal].length = 70
		calibration := resumes(t, tuner, func(ctx context.Context) (*Calibration, error) {
			return tuner.Calibrate(ctx, prose(1, 2*calibrationBatch+2), target.GGUF)
		})
		schemes := everywhere(tuner, quant.Q4_0)
		rough := refine(t, tuner, calibration, schemes)
		resumes(t, tuner, func(ctx context.Context) (shelf, error) {
			polished := shelf{}
			return polished, tuner.Polish(ctx, calibration, schemes, rough, polished)
		})
	}
}
