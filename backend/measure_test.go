package backend_test

import (
	"errors"
	"maps"
	"math"
	"slices"
	"testing"

	"gqtui/backend"
	"gqtui/internal/testmodel"
	"gqtui/quant"
)

func TestCursorComesFirstAndEachKeyOnce(t *testing.T) {
	r := open(t, testmodel.Tiny().Dir(t), 3)
	p, cursor := r.uniform("q4_k"), r.up()
	job := backend.Measure{Plan: p, Selection: []int{cursor}, Candidates: []string{"q8_0"}, Visible: []int{0, 1, 2}}
	reports := r.do(job)
	key := backend.KeyOf(p, cursor, quant.Q4_K)
	first, exact := reports[0].(backend.Measured), exactFigures(reports)
	estimated, _ := first.Figures.SQNR()
	measured, _ := exact[key].SQNR()
	if first.Key != key || !first.Estimate || math.Abs(estimated-measured) > 1 {
		t.Errorf("the first report is %+v, and the exact SQNR %g", first, measured)
	}
	if finer, _ := exact[backend.KeyOf(p, cursor, quant.Q8_0)].SQNR(); finer < measured+10 {
		t.Errorf("the candidate has %g dB beside %g", finer, measured)
	}
	if progress := last[backend.Progress](reports); len(exact) != len(r.checkpoint.Tensors)+1 || progress.Done != progress.Total {
		t.Errorf("%d exact figures, and %+v", len(exact), progress)
	}
	again := r.do(job)
	if repeated := all[backend.Measured](again); repeated != nil || last[backend.Detail](again).Estimate {
		t.Errorf("a second run measured %v", repeated)
	}
}

func TestDetailFindsTheRowWithAnOutlier(t *testing.T) {
	m := testmodel.Tiny()
	m.Tensor(up).Values = spiked(map[int]float32{301*256 + 5: 40})
	r := open(t, m.Dir(t), 2)
	detail := last[backend.Detail](r.do(backend.Measure{Plan: r.uniform("q4_0"), Selection: []int{r.up()}}))
	counted := 0
	for _, count := range detail.Histogram {
		counted += count
	}
	if worst := slices.Index(detail.RowError, slices.Max(detail.RowError)); detail.Estimate || worst != 301 || counted != 512*256 {
		t.Errorf("the worst row is %d, and %d weights were counted", worst, counted)
	}
}

func TestReplacedJobsLoseAndChangeNothing(t *testing.T) {
	dir := testmodel.Tiny().Dir(t)
	calm, hurried := open(t, dir, 1), open(t, dir, 4)
	want := exactFigures(calm.do(backend.Measure{Plan: calm.uniform("q6_k")}))
	const jobs = 200
	p := hurried.uniform("q6_k")
	for i := range jobs {
		hurried.Submit(backend.Measure{Plan: p, Selection: []int{i % len(want)}})
	}
	var reports []backend.Report
	for len(all[backend.Done](reports)) < jobs {
		for _, event := range <-hurried.Events() {
			reports = append(reports, event.Report)
		}
	}
	if got := exactFigures(reports); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if count := len(all[backend.Measured](reports)); count > 2*len(want) {
		t.Errorf("%d reports for %d tensors", count, len(want))
	}
}

func TestKeysTellMethodsApartOnlyWhereTheyMatter(t *testing.T) {
	r := open(t, testmodel.Tiny().Dir(t), 1)
	p, tensor := r.uniform("q4_0"), r.up()
	nearest := p.WithMethod(quant.Nearest)
	if backend.KeyOf(p, tensor, quant.Q4_0) == backend.KeyOf(nearest, tensor, quant.Q4_0) {
		t.Error("two methods share a key")
	}
	if backend.KeyOf(p, tensor, quant.F16) != backend.KeyOf(nearest, tensor, quant.F16) {
		t.Error("a float has two keys")
	}
}

func withNonFinite() *testmodel.Model {
	m := testmodel.Tiny()
	m.Tensor(up).Values = spiked(map[int]float32{60000: float32(math.NaN()), 120000: float32(math.Inf(1))})
	return m
}

func checkNonFinite(t *testing.T, err error) {
	t.Helper()
	if bad, _ := errors.AsType[*quant.NonFiniteError](err); bad == nil || *bad != (quant.NonFiniteError{NaNs: 1, Infs: 1, First: 60000}) {
		t.Errorf("got %v", err)
	}
}

func TestNonFiniteTensorIsFlaggedAndOthersAreMeasured(t *testing.T) {
	r := open(t, withNonFinite().Dir(t), 2)
	for _, scheme := range []string{"q8_0", "f32", "keep"} {
		reports := r.do(backend.Measure{Plan: r.uniform(scheme), Selection: []int{r.up()}})
		for _, m := range all[backend.Measured](reports) {
			if m.Key.Tensor == r.up() && !m.Estimate {
				checkNonFinite(t, m.Err)
			} else if m.Err != nil || math.IsNaN(m.Figures.Cosine()) {
				t.Errorf("%s: %+v", scheme, m)
			}
		}
		if slices.ContainsFunc(last[backend.Detail](reports).RowError, func(e float32) bool { return math.IsNaN(float64(e)) }) {
			t.Errorf("%s: a row's error is NaN", scheme)
		}
	}
}
