//go:build interop

package interop

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	calibrationText = flag.String("calibration", "", "the text that both sides calibrate on, by its absolute path")
	qualityTexts    = flag.String("texts", "", "the texts that both sides are scored on, by absolute paths with commas between")
	imatrixChunks   = flag.String("imatrix-chunks", "64", "how many chunks of 512 tokens llama-imatrix reads")
	qualityThreads  = flag.String("threads", "2", "the threads of both sides")
	tunedJudge      = flag.Bool("tuned-judge", false, "score on the tuned ggml, which rounds activations, and not with llama.cpp as installed, whose BLAS does not")
	keptFolder      = flag.String("keep", "", "a folder in which files and scores outlast the run, and are used again")
)

var qualityPresets = []string{"Q4_K_M", "IQ4_XS", "Q3_K_M", "IQ3_S", "Q2_K"}

// A contest makes and scores the files of one model.
type contest struct {
	*testing.B
	id string
}

func eachContest(b *testing.B, run func(c contest)) {
	b.Helper()
	if *calibrationText == "" || *qualityTexts == "" {
		b.Skip("give -calibration and -texts")
	}
	for _, id := range []string{smolLM2, gpt2} {
		contest{b, id}.run(filepath.Base(id), run)
	}
}

func (c contest) run(name string, run func(c contest)) {
	c.Run(name, func(b *testing.B) {
		run(contest{b, c.id})
		b.ReportMetric(0, "ns/op")
	})
}

// file returns a path, and has it written unless it is there.
func (c contest) file(name string, write func(path string)) string {
	path := filepath.Join(scratch, filepath.Base(c.id)+"."+name)
	if *keptFolder != "" {
		path = filepath.Join(*keptFolder, filepath.Base(path))
	}
	if !exists(path) {
		write(path)
	}
	return path
}

func (c contest) floats() string {
	return c.file("gguf", func(path string) { gqtui(c, "quantize", c.id, "--scheme", "keep", "-o", path) })
}

func (c contest) writeImatrix(path string) {
	tunedLlama(c, "llama-imatrix", "-m", c.floats(), "-f", *calibrationText, "-o", path, "-c", "512", "--chunks", *imatrixChunks, "--no-ppl", "-t", *qualityThreads)
}

func (c contest) theirs(preset string) string {
	return c.file(preset+".gguf", func(path string) {
		tunedLlama(c, "llama-quantize", "--imatrix", c.file("imatrix.gguf", c.writeImatrix), c.floats(), path, preset, *qualityThreads)
	})
}

func (c contest) ours(name, source string, plan ...string) string {
	return c.file(name, func(path string) {
		gqtui(c, append([]string{"quantize", source, "-o", path, "--threads", *qualityThreads}, plan...)...)
	})
}

// fitted returns our file for a budget, from the calibration text.
func (c contest) fitted(size int64, effort string) string {
	return c.ours(fmt.Sprintf("%d.%s.gguf", size, effort), c.floats(), "--size", fmt.Sprint(size), "--effort", effort, "--calibration", *calibrationText)
}

func (c contest) size(path string) (size int64) {
	must(c, filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := os.Stat(path)
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	return size
}

// kl scores a GGUF file by llama-perplexity, and an MLX folder by our own eval.
func (c contest) kl(model, text string) float64 {
	scored, judge := fmt.Sprintf("%s.%d", filepath.Base(text), *scoredChunks), llama
	if *tunedJudge {
		scored, judge = scored+".tuned", tunedLlama
	}
	path := c.file(strings.TrimPrefix(filepath.Base(model), filepath.Base(c.id)+".")+"."+scored+".kl", func(path string) {
		var kl float64
		if filepath.Ext(model) == ".gguf" {
			perplexity := func(model, logits string, more ...string) output {
				return judge(c, "llama-perplexity", append(perplexityArgs(model, text, logits), append(more, "-t", *qualityThreads)...)...)
			}
			logits := c.file(scored+".logits", func(path string) { perplexity(c.floats(), path) })
			printed := perplexity(model, logits, "--kl-divergence")
			kl = figure(c, printed.stdout+printed.stderr, `Mean\s+KLD`)
		} else {
			kl = decode[score](c, gqtui(c, "eval", c.id, "--against", model, "--text", text, "--chunks", strconv.Itoa(*scoredChunks), "--json")).KL
		}
		must(c, os.WriteFile(path, fmt.Append(nil, kl), 0o600))
	})
	return decode[float64](c, string(succeed(os.ReadFile(path))))
}

func (c contest) compare(ours, theirs string) {
	c.ReportMetric(float64(c.size(theirs))/1e6, "their-MB")
	c.ReportMetric(float64(c.size(ours))/float64(c.size(theirs)), "size-ratio")
	for text := range strings.SplitSeq(*qualityTexts, ",") {
		name := filepath.Base(text)
		c.ReportMetric(c.kl(ours, text), name+"-KL")
		c.ReportMetric(c.kl(theirs, text), name+"-their-KL")
		c.ReportMetric(c.kl(ours, text)/c.kl(theirs, text), name+"-ratio")
	}
}

func BenchmarkQualityBesidePresets(b *testing.B) {
	eachContest(b, func(c contest) {
		for _, preset := range qualityPresets {
			c.run(preset, func(c contest) { c.compare(c.fitted(c.size(c.theirs(preset)), "normal"), c.theirs(preset)) })
		}
	})
}

func BenchmarkQualityBesideMLX(b *testing.B) {
	eachContest(b, func(c contest) {
		for _, bits := range []string{"3", "4"} {
			c.run(bits, func(c contest) {
				theirs := c.file("their-mlx"+bits, func(path string) {
					execute(c, setting(c, "GQTUI_PYTHON"), "-m", "mlx_lm", "convert", "--hf-path", snapshot(c, c.id), "--mlx-path", path, "-q", "--q-bits", bits)
				})
				c.compare(c.ours("mlx"+bits, c.id, "--target", "mlx", "--size", fmt.Sprint(c.size(theirs)), "--calibration", *calibrationText), theirs)
			})
		}
	})
}

// BenchmarkQualityByStage adds a stage at a time, at the size of Q3_K_M.
func BenchmarkQualityByStage(b *testing.B) {
	eachContest(b, func(c contest) {
		theirs := c.theirs("Q3_K_M")
		size, preset := c.size(theirs), []string{"--preset", "q3_k_m"}
		c.run("search", func(c contest) { c.compare(c.ours("search.gguf", c.floats(), preset...), theirs) })
		c.run("importance", func(c contest) {
			c.compare(c.ours("importance.gguf", c.floats(), append(preset, "--effort", "quick", "--calibration", *calibrationText)...), theirs)
		})
		c.run("allocation", func(c contest) { c.compare(c.fitted(size, "quick"), theirs) })
		c.run("refining", func(c contest) { c.compare(c.fitted(size, "normal"), theirs) })
		c.run("self-sampled", func(c contest) { c.compare(c.ours("sampled.gguf", c.floats(), "--size", fmt.Sprint(size)), theirs) })
	})
}

// BenchmarkQualityOfTenBudgets goes from just under Q2_K's size to well over Q4_K_M's.
func BenchmarkQualityOfTenBudgets(b *testing.B) {
	eachContest(b, func(c contest) {
		low, high := c.size(c.theirs("Q2_K"))*9/10, c.size(c.theirs("Q4_K_M"))*12/10
		for i := range int64(10) {
			budget := (low + (high-low)*i/9) / 1e6
			c.run(fmt.Sprint(budget, "MB"), func(c contest) {
				ours := c.fitted(budget*1e6, "normal")
				c.ReportMetric(float64(c.size(ours))/1e6/float64(budget), "used")
				c.ReportMetric(c.kl(ours, strings.Split(*qualityTexts, ",")[0]), "KL")
			})
		}
	})
}

// BenchmarkQuickEffort times both sides' whole jobs, from an empty cache.
func BenchmarkQuickEffort(b *testing.B) {
	eachContest(b, func(c contest) {
		size, folder := c.size(c.theirs("Q3_K_M")), c.TempDir()
		c.Setenv("GQTUI_CACHE_HOME", folder)
		binary(c)
		start := time.Now()
		gqtui(c, "quantize", c.floats(), "-o", filepath.Join(folder, "ours.gguf"), "--size", fmt.Sprint(size), "--effort", "quick", "--calibration", *calibrationText, "--threads", *qualityThreads)
		ours := time.Since(start)
		imatrix := filepath.Join(folder, "imatrix.gguf")
		c.writeImatrix(imatrix)
		tunedLlama(c, "llama-quantize", "--imatrix", imatrix, c.floats(), filepath.Join(folder, "theirs.gguf"), "Q3_K_M", *qualityThreads)
		c.ReportMetric(ours.Seconds(), "s")
		c.ReportMetric((time.Since(start) - ours).Seconds(), "their-s")
	})
}
