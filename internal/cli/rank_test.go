package cli

import (
	"math"
	"testing"

	"gqtui/internal/testmodel"
)

func reranker() *testmodel.Model {
	return testmodel.Resized("bert", `"architectures": ["BertForSequenceClassification"], "id2label": {"0": "relevant"}`)
}

func TestAPassageScoresTheSameInAnyCompany(t *testing.T) {
	for name, m := range map[string]*testmodel.Model{"embedder": testmodel.Resized("bert", ""), "reranker": reranker()} {
		model := m.Dir(t)
		alone := query(t, "prompt", model, "where", "--passage", "there", "--exact").list("passages")
		among := query(t, "prompt", model, "where", "--passages", write(t, "p.txt", "\ufeffnot here at all\r\nthere\r\n"), "--exact").list("passages")
		if len(among) != 2 || math.Abs(alone[0].number("score")-among[1].number("score")) > 1e-5 || among[0].number("score") == among[1].number("score") {
			t.Errorf("the %s gives %v alone, and %v among others", name, alone[0]["score"], among)
		}
	}
}

func TestAnEncoderScoresAsItsExport(t *testing.T) {
	for _, family := range testmodel.Encoders() {
		model, out := testmodel.Family(family).Dir(t), temp(t, "x.gguf")
		succeed(t, "quantize", model, "--scheme", "q4_0", "-o", out)
		planned := query(t, "eval", model, "--scheme", "q4_0", "--exact", "--chunks", "1").number("cosine_mean")
		if exported := query(t, "eval", model, "--against", out, "--exact", "--chunks", "1").number("cosine_mean"); planned >= 1 || math.Abs(planned-exported) > 1e-6 {
			t.Errorf("%s: the plan has a cosine of %g, and its export %g", family.Name, planned, exported)
		}
	}
}

func TestAFitOfARetrieverBeatsRounding(t *testing.T) {
	for figure, m := range map[string]*testmodel.Model{"cosine_mean": testmodel.Resized("bert", ""), "score_mse": reranker()} {
		model, plain, fitted := m.Dir(t), temp(t, "plain.gguf"), temp(t, "fitted.gguf")
		succeed(t, "quantize", model, "--scheme", "q4_0", "-o", plain)
		succeed(t, "quantize", model, "--size", asJSON(len(content(t, plain))), "-o", fitted)
		damage := func(path string) float64 {
			value := query(t, "eval", model, "--against", path, "--chunks", "4").number(figure)
			return min(value, 1-value)
		}
		if ours, theirs := damage(fitted), damage(plain); !(ours < 0.7*theirs) {
			t.Errorf("by %s, the fit costs %g, and q4_0 %g", figure, ours, theirs)
		}
	}
}
