package llm_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"gqtui/backend/cpu"
	"gqtui/internal/llm"
	"gqtui/internal/llm/llmtest"
	"gqtui/internal/testmodel"
)

var device = cpu.New(2)

func tokens(count int) []int32 {
	ids := make([]int32, count)
	for i := range ids {
		ids[i] = int32(i * i % 251)
	}
	return ids
}

func load(t *testing.T, m *testmodel.Model) *llm.Model {
	t.Helper()
	return llmtest.Load(t, device, llmtest.Open(t, m.Dir(t)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestCachedStepsMatchOneBatch(t *testing.T) {
	const prompt = 20
	ids := tokens(prompt + 4)
	for _, family := range testmodel.Writers() {
		dir := testmodel.Family(family).Dir(t)
		want := llmtest.Logits(t, device, dir, ids, true)
		session := llmtest.Load(t, device, llmtest.Open(t, dir)).NewSession(device, true, len(ids))
		got := slices.Clone(must(session.Feed(t.Context(), ids[:prompt])))
		for i := prompt; i < len(ids); i++ {
			got = append(got, must(session.Feed(t.Context(), ids[i:i+1]))...)
		}
		session.Close()
		if gap := llmtest.LargestGap(t, got, want[len(want)-len(got):]); !(gap < 1e-4) {
			t.Errorf("%s: the logits differ by %g", family.Name, gap)
		}
	}
}

func TestBatchesOfALongSequenceJoinUp(t *testing.T) {
	ids := tokens(530)
	session := load(t, testmodel.Tiny()).NewSession(device, true, len(ids))
	defer session.Close()
	must(session.Feed(t.Context(), ids[:5])) // so that the batches are cut elsewhere
	want := slices.Clone(must(session.Feed(t.Context(), ids[5:])))
	for _, first := range []int{500, 520} {
		var got []float32
		rows := must(session.Read(t.Context(), ids, first))
		for range ids[first:] {
			got = must(rows.Next())
		}
		if gap := llmtest.LargestGap(t, got, want); !(gap < 1e-4) {
			t.Errorf("from %d, the logits differ by %g", first, gap)
		}
	}
}

func TestBadTokensAndWeightsAreErrors(t *testing.T) {
	m := testmodel.Tiny()
	m.Tensor("model.layers.0.mlp.up_proj.weight").Values = slices.Repeat([]float32{float32(math.NaN())}, 512*256)
	session := load(t, m).NewSession(device, true, 8)
	defer session.Close()
	if _, err := session.Feed(t.Context(), []int32{320}); err == nil {
		t.Error("a token past the embedding was accepted")
	}
	if _, err := session.Feed(t.Context(), tokens(2)); !errors.Is(err, llm.ErrNonFinite) {
		t.Errorf("got %v", err)
	}
}

func TestTensorsNamesWhatDoesNotMatchTheConfig(t *testing.T) {
	for key, value := range map[string]int{"num_hidden_layers": 3, "intermediate_size": 256} {
		m := testmodel.Tiny()
		m.Config[key] = value
		if _, err := llm.Tensors(llmtest.Open(t, m.Dir(t)), false); err == nil {
			t.Errorf("%s = %d was accepted", key, value)
		}
	}
}

func TestChunks(t *testing.T) {
	ids := tokens(70)
	chunks := must(llm.Chunks(ids, 32, 300))
	if len(chunks) != 2 || chunks[1][0] != 300 || !slices.Equal(chunks[1][1:], ids[33:64]) {
		t.Errorf("got %v", chunks)
	}
	if chunks = must(llm.Chunks(ids, 512, llm.NoBOS)); len(chunks) != 1 || !slices.Equal(chunks[0], tokens(70)) {
		t.Errorf("a short text gave %v", chunks)
	}
	if _, err := llm.Chunks(ids[:3], 512, llm.NoBOS); err == nil {
		t.Error("three tokens were accepted")
	}
}

func logSoftmax(logits []float32) []float64 {
	var sum float64
	for _, logit := range logits {
		sum += math.Exp(float64(logit))
	}
	result := make([]float64, len(logits))
	for i, logit := range logits {
		result[i] = float64(logit) - math.Log(sum)
	}
	return result
}

func TestScoreFollowsItsDefinition(t *testing.T) {
	const length, vocab = 160, 320
	ids, changed := tokens(length), testmodel.Tiny()
	changed.Config["rope_theta"] = 50.0
	changed.Tensor("model.norm.weight").Values = slices.Repeat([]float32{2}, 256)
	references := llmtest.Logits(t, device, testmodel.Tiny().Dir(t), ids, true)
	logits := llmtest.Logits(t, device, changed.Dir(t), ids, true)
	var kl, loss, count float64
	for i := length / 2; i < length-1; i++ {
		p, q := logSoftmax(references[i*vocab:][:vocab]), logSoftmax(logits[i*vocab:][:vocab])
		for j := range p {
			kl += math.Exp(p[j]) * (p[j] - q[j])
		}
		loss, count = loss-q[ids[i+1]], count+1
	}
	pair := must(llm.NewPair(device, load(t, testmodel.Tiny()), load(t, changed), true, length))
	defer pair.Close()
	score := must(pair.Score(t.Context(), [][]int32{ids}, func(int) {}))
	if float64(score.Tokens) != count || math.Abs(score.KL.Value*count/kl-1) > 1e-3 || math.Abs(score.Perplexity.Value/math.Exp(loss/count)-1) > 1e-4 {
		t.Errorf("got %+v, want KL %g and perplexity %g over %g tokens", score, kl/count, math.Exp(loss/count), count)
	}
}

func TestBatchedAnswersAreThoseOfEachAlone(t *testing.T) {
	for _, family := range testmodel.Writers() {
		model := load(t, testmodel.Family(family))
		var requests []llm.Request
		for i := range 3 {
			requests = append(requests, llm.Request{Prompt: tokens(12)[4*i:], MaxTokens: 7 - 3*(i%2), Exact: true})
		}
		done := 0
		for i, got := range must(model.AnswerAll(t.Context(), device, requests, func(tokens int) { done += tokens })) {
			if want := must(model.Answer(t.Context(), device, requests[i])); !slices.Equal(got.Tokens, want) {
				t.Errorf("%s: answer %d is %v, and alone %v", family.Name, i, got.Tokens, want)
			}
		}
		if done != 7+4+7 {
			t.Errorf("%s: the progress came to %d", family.Name, done)
		}
	}
}
