//go:build interop

package interop

import (
	"flag"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
)

var (
	scoredText   = flag.String("text", "../internal/llm/evaltext.txt", "the text that models are scored on, by its absolute path")
	scoredChunks = flag.Int("chunks", 2, "how many chunks of 512 tokens are scored")
)

// A score is the JSON of eval, or the same figures from llama-perplexity.
type score struct {
	KL                  float64 `json:"kl_mean"`
	Perplexity          float64
	ReferencePerplexity float64 `json:"reference_perplexity"`
}

// referenceRuns holds what llama-perplexity printed as it saved each file of logits.
var referenceRuns = map[string]string{}

// llamaScore has llama-perplexity score a GGUF file against a reference, on the
// text and chunks of the flags. The reference's logits are computed once.
func llamaScore(tb testing.TB, reference, model string) score {
	tb.Helper()
	logits := filepath.Join(scratch, filepath.Base(reference)+".logits")
	run := func(model string, more ...string) string {
		printed := llama(tb, "llama-perplexity", append(perplexityArgs(model, *scoredText, logits), more...)...)
		return printed.stdout + printed.stderr
	}
	if !exists(logits) {
		referenceRuns[logits] = run(reference)
	}
	// The second run's PPL(base) is too low: the saved logits stop 16 nats under the top.
	printed := referenceRuns[logits] + run(model, "--kl-divergence")
	return score{figure(tb, printed, `Mean\s+KLD`), figure(tb, printed, `Mean PPL\(Q\)`), figure(tb, printed, `Final estimate: PPL`)}
}

func perplexityArgs(model, text, logits string) []string {
	return []string{"-m", model, "-f", text, "--chunks", fmt.Sprint(*scoredChunks), "-c", "512", "--no-escape", "--no-warmup", "--kl-divergence-base", logits}
}

// figure reads the number that llama-perplexity printed after a label, which is a regular expression.
func figure(tb testing.TB, printed, label string) float64 {
	tb.Helper()
	match := regexp.MustCompile(label + `\s*[:=]\s*(\S+)`).FindStringSubmatch(printed)
	if match == nil {
		tb.Fatalf("no %s in\n%s", label, tail(printed))
	}
	value, err := strconv.ParseFloat(match[1], 64)
	must(tb, err)
	return value
}
