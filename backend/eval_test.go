package backend_test

import (
	"math"
	"reflect"
	"strings"
	"testing"

	"gqtui/backend"
	"gqtui/internal/llm/llmtest"
	"gqtui/internal/plan"
	"gqtui/internal/testmodel"
	"gqtui/ioformats/checkpoint"
)

const shortText = "The prompt runs on exactly the values that the export holds."

func (r rig) score(job backend.Eval) backend.Scored {
	r.t.Helper()
	return last[backend.Scored](r.do(job))
}

func (r rig) checkPlanScoresAsItsExport(p plan.Plan) {
	r.t.Helper()
	path, _ := r.export(p)
	planned := r.score(backend.Eval{Plan: p, Text: shortText, Exact: true})
	exported := r.score(backend.Eval{Against: []*checkpoint.Checkpoint{llmtest.Open(r.t, path)}, Text: shortText, Exact: true})
	if planned.KL.Value <= 0 || math.Abs(exported.KL.Value-planned.KL.Value) > 1e-6 || math.Abs(exported.Perplexity.Value/planned.Perplexity.Value-1) > 1e-5 {
		r.t.Errorf("the plan scores %+v, and its export %+v", planned, exported)
	}
}

func TestPlanScoresAsItsExportInEveryFamily(t *testing.T) {
	for _, family := range testmodel.Writers() {
		t.Run(family.Name, func(t *testing.T) {
			r := open(t, testmodel.Family(family).Dir(t), 2)
			r.checkPlanScoresAsItsExport(r.uniform("q4_0"))
		})
	}
}

func TestEvalCountsChunksAndRanksSchemes(t *testing.T) {
	r := open(t, testmodel.Tiny().Dir(t), 2)
	stored := r.score(backend.Eval{Plan: plan.Stored(r.checkpoint), Chunks: 2})
	if stored.KL.Value != 0 || stored.Top1.Value != 1 || stored.Perplexity != stored.ReferencePerplexity || stored.Tokens != 2*255 {
		t.Errorf("the stored model scores %+v", stored)
	}
	fine, coarse := r.score(backend.Eval{Plan: r.uniform("q8_0"), Chunks: 1}), r.score(backend.Eval{Plan: r.uniform("q4_0"), Chunks: 1})
	if coarse.KL.Value < 10*fine.KL.Value || coarse.KLP99 < coarse.KL.Value || coarse.KL.StdErr <= 0 {
		t.Errorf("q8_0 scores %+v, and q4_0 %+v", fine, coarse)
	}
}

func TestChunksShrinkToTheShorterContext(t *testing.T) {
	short := testmodel.Tiny()
	short.Config["max_position_embeddings"] = 64
	r := open(t, testmodel.Tiny().Dir(t), 1)
	if scored := r.score(backend.Eval{Against: []*checkpoint.Checkpoint{llmtest.Open(t, short.Dir(t))}, Chunks: 1}); scored.Tokens != 31 {
		t.Errorf("%d tokens were scored", scored.Tokens)
	}
}

func TestAnotherVocabularyIsRefused(t *testing.T) {
	dims := testmodel.Small()
	dims.Vocab = 384
	r := open(t, testmodel.Tiny().Dir(t), 1)
	if _, err := r.try(backend.Eval{Against: []*checkpoint.Checkpoint{llmtest.Open(t, testmodel.Llama(dims).Dir(t))}}); err == nil || !strings.Contains(err.Error(), "384") {
		t.Errorf("got %v", err)
	}
}

func TestLiveKLAfterEditsEqualsAFreshOne(t *testing.T) {
	dir := testmodel.Tiny().Dir(t)
	edited, fresh := open(t, dir, 2), open(t, dir, 1)
	edit := func(r rig) plan.Plan { return r.uniform("q8_0").Set([]int{r.up()}, "q4_0") }
	edited.do(backend.LiveKL{Plan: edited.uniform("q8_0")})
	edited.Submit(backend.LiveKL{Plan: edited.uniform("q6_k")})
	got, want := edited.do(backend.LiveKL{Plan: edit(edited)}), fresh.do(backend.LiveKL{Plan: edit(fresh)})
	estimates, parts := all[backend.PlanKL](got), last[backend.LayerKL](got)
	if !reflect.DeepEqual(last[backend.PlanKL](got), last[backend.PlanKL](want)) || !reflect.DeepEqual(parts, last[backend.LayerKL](want)) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	whole := last[backend.PlanKL](got)
	if whole.Top1 < 0.5 || whole.Top1 >= 1 || estimates[0].Final || !whole.Final || whole.Tokens <= estimates[0].Tokens {
		t.Errorf("the estimates are %+v", estimates)
	}
	if sum := parts.Ends + parts.Layers[0] + parts.Layers[1]; parts.Layers[1] < 3*parts.Layers[0] || math.Abs(sum/all[backend.PlanKL](want)[1].KL.Value-1) > 0.3 {
		t.Errorf("the parts are %+v, and the whole %+v", parts, want)
	}
}

func TestNoEstimateAfterAnEditHasTheWrongSign(t *testing.T) {
	r := open(t, testmodel.Tiny().Dir(t), 2)
	before := last[backend.PlanKL](r.do(backend.LiveKL{Plan: r.uniform("q4_0")})).KL.Value
	for _, estimate := range all[backend.PlanKL](r.do(backend.LiveKL{Plan: r.uniform("q4_0").Set([]int{r.up()}, "q3_k")})) {
		if estimate.KL.Value+estimate.KL.StdErr < before {
			t.Errorf("fewer bits took the KL from %g to %+v", before, estimate)
		}
	}
}
