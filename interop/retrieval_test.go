//go:build interop

package interop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gqtui/internal/llm"
	"gqtui/internal/testmodel"
)

const (
	miniLM       = "sentence-transformers/all-MiniLM-L6-v2"
	multilingual = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
	marcoRanker  = "cross-encoder/ms-marco-MiniLM-L6-v2"

	rankedQuery = "How many people live in Berlin?"
)

// The first few are short, and spelled so that llama.cpp tokenizes them as their own tokenizers do.
var rankedPassages = []string{
	"Berlin has 3,520,031 inhabitants.", "Der Zug nach Köln fährt um acht.", "A man is eating bread (slowly).", "北京是中国的首都。",
	"  Ｆｕｌｌ-width ﬁsh,\tİstanbul ΟΔΟΣ, e\u0301, 한국어, हिन्दी\u200d, 👩🏽‍🚀 \u0007and\u00a0" + strings.Repeat("x", 120), strings.Repeat("It goes on and on. ", 60),
}

const plainPassages = 4

// retrieved is what a model makes of those.
type retrieved struct {
	Tokens          [][]int32
	Texts           []string
	Embeddings      [][]float32
	Scores, Untyped []float32
}

func theirRetrieval(tb testing.TB, models ...string) []retrieved {
	tb.Helper()
	return decode[[]retrieved](tb, python(tb, "retrieval.py", append([]string{"run", rankedQuery, string(succeed(json.Marshal(rankedPassages)))}, models...)...))
}

func ourRetrieval(tb testing.TB, model string) (r retrieved) {
	tb.Helper()
	args := []string{"prompt", model, rankedQuery, "--exact", "--json"}
	for _, passage := range rankedPassages {
		args = append(args, "--passage", passage)
	}
	answer := decode[struct {
		Embedding []float32
		Tokens    []int32 `json:"prompt_tokens"`
		Passages  []struct {
			Score     float32
			Tokens    []int32
			Embedding []float32
		}
	}](tb, gqtui(tb, args...))
	if answer.Embedding != nil {
		r.Tokens, r.Embeddings = [][]int32{answer.Tokens}, [][]float32{answer.Embedding}
	}
	for _, passage := range answer.Passages {
		if r.Tokens = append(r.Tokens, passage.Tokens); answer.Embedding != nil {
			r.Embeddings = append(r.Embeddings, passage.Embedding)
		} else {
			r.Scores = append(r.Scores, passage.Score)
		}
	}
	return r
}

func farthest(a, b []float32) (distance float64) {
	if len(a) != len(b) {
		return math.Inf(1)
	}
	for i := range a {
		distance = max(distance, math.Abs(float64(a[i]-b[i])))
	}
	return distance
}

func (want retrieved) check(t *testing.T, what string, got retrieved) {
	t.Helper()
	for i, tokens := range want.Tokens {
		if !slices.Equal(tokens, got.Tokens[i]) {
			t.Errorf("%s: text %d has tokens\n%v, and not\n%v", what, i, got.Tokens[i], tokens)
		}
	}
	distance := max(farthest(slices.Concat(want.Embeddings...), slices.Concat(got.Embeddings...)), farthest(want.Scores, got.Scores))
	if t.Logf("%s: within %.1e", what, distance); !(distance < 1e-4) {
		t.Errorf("%s is off by %g", what, distance)
	}
}

func llamaEmbeddings(tb testing.TB, environment []string, model string, texts []string) (embeddings [][]float32) {
	tb.Helper()
	answer := askServer(tb, environment, "/v1/embeddings", map[string]any{"input": texts}, "-m", model, "--embeddings", "-fa", "off")
	for _, item := range decode[struct {
		Data []struct{ Embedding []float32 }
	}](tb, answer).Data {
		embeddings = append(embeddings, item.Embedding)
	}
	if len(embeddings) != len(texts) {
		tb.Fatalf("llama-server answered %s", tail(answer))
	}
	return embeddings
}

func llamaScores(tb testing.TB, model string) []float32 {
	tb.Helper()
	answer := askServer(tb, nil, "/rerank", map[string]any{"query": rankedQuery, "documents": rankedPassages[:plainPassages]}, "-m", model, "--reranking", "-fa", "off")
	scores := make([]float32, plainPassages)
	for _, result := range decode[struct {
		Results []struct {
			Index int
			Score float64 `json:"relevance_score"`
		}
	}](tb, answer).Results {
		if strings.Contains(model, "qwen3") { // the share of yes
			result.Score = math.Log(result.Score / (1 - result.Score))
		}
		scores[result.Index] = float32(result.Score)
	}
	return scores
}

// checkInLlamaCpp allows for its GELU, which is the approximation, from a table of half floats.
func (want retrieved) checkInLlamaCpp(t *testing.T, model string) {
	t.Helper()
	distance, limit := 0.0, 1e-3
	if want.Scores != nil {
		distance, limit = farthest(llamaScores(t, model), want.Untyped[:plainPassages]), 1e-2
		t.Logf("scores %.2f; with one token type %.2f", want.Scores, want.Untyped)
	} else {
		for i, got := range llamaEmbeddings(t, nil, model, want.Texts[:plainPassages]) {
			distance = max(distance, farthest(got, llm.Normalized(want.Embeddings[i])))
		}
	}
	if t.Logf("llama.cpp: within %.1e", distance); !(distance < limit) {
		t.Errorf("llama.cpp is off by %g", distance)
	}
}

func checkRetrieval(t *testing.T, models []string) {
	t.Helper()
	var folders []string
	var sources []retrieved
	for i, want := range theirRetrieval(t, models...) {
		name := filepath.Base(models[i])
		t.Run(name, func(t *testing.T) {
			want.check(t, "the source", ourRetrieval(t, models[i]))
			folders, sources = append(folders, quantize(t, models[i], name+"-folder", "--scheme", "f32", "--target", "safetensors").path), append(sources, want)
			if name == "bert-dense" {
				if out, err := exec.CommandContext(t.Context(), binary(t), "quantize", models[i], "--scheme", "f32", "-o", filepath.Join(t.TempDir(), "x.gguf")).CombinedOutput(); err == nil || !strings.Contains(string(out), "2_Dense") {
					t.Errorf("a dense layer that llama.cpp lacks gave %s", out)
				}
				return
			}
			file := quantize(t, models[i], name+".gguf", "--scheme", "f32").path
			want.check(t, "the GGUF", ourRetrieval(t, file))
			want.checkInLlamaCpp(t, file)
			if name == "bert" || name == "bert-reranker" || name == "xlm-roberta" {
				folders, sources = append(folders, quantize(t, file, name+"-back", "--scheme", "f32", "--target", "safetensors").path), append(sources, want)
			}
		})
	}
	for i, got := range theirRetrieval(t, folders...) {
		sources[i].check(t, "in sentence-transformers, "+filepath.Base(folders[i]), got)
	}
}

func TestGeneratedEmbeddersAndRerankers(t *testing.T) {
	folder := t.TempDir()
	models := decode[[]string](t, python(t, "retrieval.py", "make", folder, testmodel.Tiny().Dir(t)))
	for i, name := range models {
		models[i] = filepath.Join(folder, name)
	}
	checkRetrieval(t, models)
}

func TestRealEmbeddersAndRerankers(t *testing.T) {
	slow(t)
	checkRetrieval(t, []string{miniLM, multilingual, marcoRanker})
}

func linesFile(tb testing.TB, lines []string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "lines.txt")
	must(tb, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
	return path
}

// shortSentences returns a thousand from the scored text, which no tokenizer here cuts.
func shortSentences(b *testing.B) []string {
	b.Helper()
	text := string(succeed(os.ReadFile(cmp.Or(*scoredText, "../internal/llm/evaltext.txt"))))
	sentences := slices.DeleteFunc(llm.Passages(text), func(s string) bool { return len(s) < 20 || len(s) > 240 })
	return sentences[:min(len(sentences), 1000)]
}

// BenchmarkEmbedders judges both sides' files by llama.cpp, against its own embeddings from F32.
func BenchmarkEmbedders(b *testing.B) {
	sentences, tuned := shortSentences(b), []string{tunedPreload(b)}
	for _, id := range []string{miniLM, multilingual} {
		floats := quantize(b, id, "f32.gguf", "--scheme", "f32").path
		references := llamaEmbeddings(b, tuned, floats, sentences)
		damage := func(model string) (sum float64) {
			for i, embedding := range llamaEmbeddings(b, tuned, model, sentences) {
				sum += (1 - llm.Cosine(references[i], embedding)) / float64(len(references))
			}
			return sum
		}
		for _, preset := range []string{"Q4_K_M", "Q3_K_M"} {
			b.Run(filepath.Base(id)+"/"+preset, func(b *testing.B) {
				b.Setenv("GQTUI_CACHE_HOME", b.TempDir())
				theirs, ours := filepath.Join(b.TempDir(), "theirs.gguf"), filepath.Join(b.TempDir(), "ours.gguf")
				tunedLlama(b, "llama-quantize", floats, theirs, preset)
				size := succeed(os.Stat(theirs)).Size()
				b.ReportMetric(fastest(1, func() { gqtui(b, "quantize", id, "--size", fmt.Sprint(size), "-o", ours) }).Seconds(), "fit-s")
				ourDamage, theirDamage := damage(ours), damage(theirs)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(size)/1e6, "MB")
				b.ReportMetric(theirDamage, "their-damage")
				b.ReportMetric(ourDamage/theirDamage, "ratio")
			})
		}
	}
}

// BenchmarkEmbedding times both whole commands, of which only ours prints the embeddings.
func BenchmarkEmbedding(b *testing.B) {
	file := linesFile(b, shortSentences(b))
	for _, preset := range []string{"q8_0", "q4_k_m"} {
		b.Run(preset, func(b *testing.B) {
			model := quantize(b, miniLM, "timed.gguf", "--preset", preset).path
			ours := fastest(2, func() { gqtui(b, "prompt", model, "query", "--passages", file, "--json", "--threads", "2") })
			theirs := fastest(2, func() {
				tunedLlama(b, "llama-embedding", "-m", model, "-f", file, "--embd-output-format", "none", "-c", "512", "-b", "512", "-t", "2", "--no-warmup", "--no-escape")
			})
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours.Seconds(), "s")
			b.ReportMetric(theirs.Seconds()/ours.Seconds(), "times")
		})
	}
}
