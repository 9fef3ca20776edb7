//go:build interop

package interop

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

type released struct {
	Files []struct {
		Path, Target string
		KL           float64 `json:"kl_mean"`
	}
}

var cardCommand = regexp.MustCompile("(?m)^([^,\n]+), in this folder:\n\n```sh\n(.*)\n```")

// runCard does what a repository's card says for a runtime, with some words more.
func runCard(t *testing.T, dir, runtime, more string) string {
	t.Helper()
	for _, match := range cardCommand.FindAllStringSubmatch(string(succeed(os.ReadFile(filepath.Join(dir, "README.md")))), -1) {
		if strings.HasPrefix(match[1], runtime) {
			return execute(t, "sh", "-c", `cd "$0" && `+match[2]+" "+more, dir).stdout
		}
	}
	t.Fatalf("the card of %s has no command for %s", dir, runtime)
	return ""
}

func TestAReleaseRunsByItsCard(t *testing.T) {
	slow(t)
	const question, text = `"What is the capital of France?"`, "../internal/llm/evaltext.txt"
	dir, logits := t.TempDir(), filepath.Join(t.TempDir(), "logits")
	r := decode[released](t, gqtui(t, "release", smolLM2, "-o", dir, "--target", "gguf,mlx", "--sizes", "q5_0,affine8_g64", "--effort", "quick", "--chunks", "6", "--json"))
	for _, folder := range []string{setting(t, "GQTUI_LLAMA_BIN"), filepath.Dir(setting(t, "GQTUI_PYTHON")), filepath.Dir(os.Getenv("GQTUI_OLLAMA"))} {
		t.Setenv("PATH", os.Getenv("PATH")+":"+folder)
	}
	answers := map[string]string{}
	for _, file := range r.Files {
		repository := filepath.Join(dir, filepath.Dir(file.Path))
		switch file.Target {
		case "mlx":
			answers["mlx-lm"] = runCard(t, repository, "mlx-lm", "--max-tokens 8 --prompt "+question)
		case "gguf":
			answers["llama.cpp"] = runCard(t, repository, "llama.cpp", "-st -n 8 --temp 0 -c 256 -p "+question)
			if os.Getenv("GQTUI_OLLAMA") != "" {
				startOllama(t)
				answers["Ollama"] = runCard(t, repository, "Ollama", question)
			}
			args := []string{"-f", text, "--chunks", "6", "-c", "512", "--no-escape", "--kl-divergence-base", logits, "-m"}
			llama(t, "llama-perplexity", append(args, quantize(t, smolLM2, "f32.gguf", "--scheme", "f32").path)...)
			printed := llama(t, "llama-perplexity", append(args, filepath.Join(dir, file.Path), "--kl-divergence")...)
			if theirs := figure(t, printed.stdout+printed.stderr, `Mean\s+KLD`); math.Abs(file.KL/theirs-1) > 0.05 {
				t.Errorf("the card has a KL of %g, and llama-perplexity %g", file.KL, theirs)
			}
		default:
			continue
		}
		python(t, "-c", "import sys, huggingface_hub as h; assert h.ModelCard.load(sys.argv[1]).data.base_model == sys.argv[2]", filepath.Join(repository, "README.md"), smolLM2)
	}
	for runtime, answer := range answers {
		if !strings.Contains(answer, "Paris") {
			t.Errorf("%s answers %s", runtime, answer)
		}
	}
}

// BenchmarkRelease times six sizes, scored, beside llama.cpp's three programs.
func BenchmarkRelease(b *testing.B) {
	eachContest(b, []string{headlineModel}, func(c contest) {
		text, _, _ := strings.Cut(*qualityTexts, ",")
		scoring := []string{"--text", text, "--chunks", strconv.Itoa(*scoredChunks)}
		floats, work := c.floats(), c.TempDir()
		imatrix, logits := filepath.Join(work, "imatrix.gguf"), filepath.Join(work, "logits")
		var sizes, against []string
		theirs := fastest(1, func() { c.writeImatrix(imatrix) })
		theirScoring := fastest(1, func() { tunedLlama(c, "llama-perplexity", perplexityArgs(floats, text, logits)...) })
		for _, preset := range []string{"IQ2_M", "IQ3_M", "Q4_K_M", "Q5_K_M", "Q6_K", "Q8_0"} {
			path := filepath.Join(work, preset+".gguf")
			theirs += fastest(1, func() { tunedLlama(c, "llama-quantize", "--imatrix", imatrix, floats, path, preset) })
			theirScoring += fastest(1, func() {
				tunedLlama(c, "llama-perplexity", append(perplexityArgs(path, text, logits), "--kl-divergence")...)
			})
			sizes, against = append(sizes, fmt.Sprint(c.size(path), "B")), append(against, "--against", path)
		}
		ourScoring := fastest(1, func() { gqtui(c, append(append([]string{"eval", c.id}, scoring...), against...)...) })
		c.ReportMetric(theirScoring.Seconds()/ourScoring.Seconds(), "scoring-times")
		for _, effort := range []string{"quick", "normal"} {
			c.Setenv("GQTUI_CACHE_HOME", c.TempDir())
			ours := fastest(1, func() {
				gqtui(c, append([]string{"release", c.id, "-o", c.TempDir(), "--sizes", strings.Join(sizes, ","), "--effort", effort}, scoring...)...)
			})
			c.ReportMetric(ours.Seconds(), effort+"-s")
			c.ReportMetric((theirs+theirScoring).Seconds()/ours.Seconds(), effort+"-times")
		}
	})
}
