package tune

import (
	"context"
	"errors"
	"path/filepath"
	"reflect"
	"testing"

	"gqtui/internal/plan"
	"gqtui/internal/store"
	"gqtui/quant"
)

// interrupted stops a stage at some shares of its work, and then lets it finish.
// It returns the result, and how many reports of progress that last run made.
func interrupted[T any](t *testing.T, tuner *rig, stage func(context.Context, *store.Entry) (T, error), shares ...float64) (result T, reports int) {
	t.Helper()
	entry, left := tuner.entry(), 0
	for _, share := range shares {
		ctx, stop := context.WithCancel(t.Context())
		tuner.progress = func(done, total int) {
			if float64(done) >= share*float64(total) {
				stop()
			}
		}
		if _, err := stage(ctx, entry); !errors.Is(err, context.Canceled) {
			t.Fatalf("stopping at %g gave %v", share, err)
		}
		stop()
	}
	tuner.progress = func(done, total int) { reports, left = reports+1, total-done }
	result = must(stage(t.Context(), entry))
	if files := must(filepath.Glob(filepath.Join(entry.Name(), headwayPrefix+"*"))); left != 0 || files != nil {
		t.Errorf("%d of the work and %v are left", left, files)
	}
	return result, reports
}

// resumes checks that a stage which is stopped has less to do afterwards, and gives the same.
func resumes[T any](t *testing.T, tuner *rig, stage func(context.Context, *store.Entry) (T, error)) {
	t.Helper()
	tuner.Threads = 1
	want, whole := interrupted(t, tuner, stage)
	tuner.Threads = 5
	if got, rest := interrupted(t, tuner, stage, 0.3, 0.45, 0.6, 0.8); rest > whole*2/3 || !reflect.DeepEqual(got, want) {
		t.Errorf("%T: resuming took %d steps of %d, or gave another result", got, rest, whole)
	}
}

func TestStoppedStagesGoOnToTheSameResult(t *testing.T) {
	defer func(was workload) { workloads[plan.Normal] = was }(workloads[plan.Normal])
	longer := workloads[plan.Normal]
	longer.length = 2*draftSpan + 9
	workloads[plan.Normal] = longer
	for _, name := range []string{"gpt2", "mixtral"} {
		tuner := newRig(t, family(name))
		resumes(t, tuner, func(ctx context.Context, entry *store.Entry) (Corpus, error) {
			return tuner.pipeline().sample(ctx, entry, sampleBatch)
		})
		resumes(t, tuner, func(ctx context.Context, entry *store.Entry) (*Calibration, error) {
			return tuner.pipeline().calibrate(ctx, entry, material{Corpus: prose(1, 20)})
		})
		calibration := tuner.calibrate(prose(1, 34))
		rough := tuner.refine(calibration, everywhere(tuner, quant.Q4_0))
		resumes(t, tuner, func(ctx context.Context, entry *store.Entry) (map[int][]Encoded, error) {
			s := newShelf(entry, Polishing, rough.schemes)
			t.Cleanup(s.Close)
			return s.parts, tuner.greatest().polish(ctx, calibration.Calibration, rough.Refinement, s)
		})
	}
}
