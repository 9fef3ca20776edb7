//go:build interop

package interop

import (
	"strings"
	"testing"

	"gqtui/internal/llm"
	"gqtui/internal/testmodel"
)

// grow runs a job and one ten times its size, each from an empty cache. It reports the larger one's
// processor time and memory, the mapped file aside, and how many times the smaller one's those are.
func grow(b *testing.B, name string, args func(size int) []string) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		var used [2]usage
		for size := range used {
			line := args(size)
			b.Setenv("GQTUI_CACHE_HOME", b.TempDir())
			used[size] = watch(b, line...)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(used[1].processor.Seconds(), "cpu-s")
		b.ReportMetric(used[1].processor.Seconds()/used[0].processor.Seconds(), "time×")
		b.ReportMetric(used[1].peaks["RssAnon"]/1e6, "MB")
		b.ReportMetric(used[1].peaks["RssAnon"]/used[0].peaks["RssAnon"], "memory×")
	})
}

func growModel(b *testing.B, commands []string, smaller, larger *testmodel.Model) {
	b.Helper()
	models := []string{smaller.Repeat().Dir(b), larger.Repeat().Dir(b)}
	for _, command := range commands {
		grow(b, strings.Fields(command)[0], func(size int) []string { return commandLine(b, command, models[size], b.TempDir(), llm.EvalText) })
	}
}

func llamaOf(layers, width, vocab int) *testmodel.Model {
	return testmodel.Llama(testmodel.Dims{Layers: layers, Hidden: width, FFN: 3 * width, Heads: width / 64, KVHeads: width / 128, HeadDim: 64, Vocab: vocab, Tied: true})
}

// BenchmarkGrowthInWeights goes from 34 M to 336 M, in depth and in width.
func BenchmarkGrowthInWeights(b *testing.B) {
	growModel(b, everyCommand, llamaOf(10, 512, 4096), llamaOf(25, 1024, 20480))
}

// BenchmarkGrowthOfRefining goes from 3.4 M weights to 34 M, at the default effort.
func BenchmarkGrowthOfRefining(b *testing.B) {
	growModel(b, []string{"quantize --bpw 5.5 -o OUT"}, llamaOf(4, 256, 820), llamaOf(10, 512, 4096))
}

// BenchmarkGrowthInExperts goes from 10,000 tensors in the file to 100,000, which are stacked on opening.
func BenchmarkGrowthInExperts(b *testing.B) {
	growModel(b, everyCommand, testmodel.Mixture(20, 167), testmodel.Mixture(20, 1670))
}

// BenchmarkGrowthInTensors does the same with no config, so that each tensor stays apart and nothing can be run.
func BenchmarkGrowthInTensors(b *testing.B) {
	smaller, larger := testmodel.Mixture(6, 556), testmodel.Mixture(60, 556)
	smaller.Config, larger.Config = nil, nil
	growModel(b, everyCommand[:3], smaller, larger)
}

// BenchmarkGrowthInText lengthens a prompt, an answer, a text to score and a text to calibrate on.
func BenchmarkGrowthInText(b *testing.B) {
	digits := func(tokens, size int) string { return strings.Repeat("1,2,3,4,5,", tokens/10*(1+9*size)) }
	endless := testmodel.Llama(testmodel.Dims{Layers: 8, Hidden: 512, FFN: 1536, Heads: 8, KVHeads: 4, HeadDim: 64, Vocab: 4096}).Repeat()
	head := endless.Tensor("lm_head.weight")
	head.Raw = nil
	clear(head.Values[testmodel.PadToken*512 : (testmodel.EndToken+1)*512]) // so that no stop token is ever the likeliest
	model := endless.Dir(b)
	file := quantize(b, model, "q8_0.gguf", "--scheme", "q8_0").path
	grow(b, "prompt", func(size int) []string {
		return []string{"prompt", file, "--raw", "--max-tokens", "1", digits(200, size)}
	})
	grow(b, "answer", func(size int) []string {
		return []string{"prompt", file, "--raw", "--max-tokens", []string{"200", "2000"}[size], "1"}
	})
	grow(b, "eval", func(size int) []string { return commandLine(b, "eval --text TEXT", file, "", digits(2050, size)) })
	for _, command := range everyCommand[5:] {
		grow(b, strings.Fields(command)[0], func(size int) []string {
			return commandLine(b, command, model, b.TempDir(), strings.Repeat(llm.EvalText, 100*(1+9*size)))
		})
	}
}
