//go:build interop

package interop

import (
	"encoding/json"
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gqtui/backend/cpu"
	"gqtui/internal/llm"
	"gqtui/internal/llm/llmtest"
	"gqtui/internal/simd"
	"gqtui/internal/testmodel"
	"gqtui/internal/tokenizer"
	"gqtui/internal/vision"
	"gqtui/ioformats/folder"
)

// checkSight compares the exact logits of what follows the picture in each model's folder.
func checkSight(t *testing.T, models ...string) {
	t.Helper()
	args, ours := []string{"logits"}, [][]float32(nil)
	for _, model := range models {
		c, device := llmtest.Open(t, model), cpu.New(2)
		view := succeed(vision.Look(c, filepath.Join(model, "picture.png"), false))
		tokens, picture, err := view.Ask([]tokenizer.Message{{Role: "user", Content: "What is shown here?"}}, tokenizer.DefaultThinking, true)
		must(t, err)
		session := llmtest.Load(t, device, c).NewSession(device, true, len(tokens))
		must(t, session.Show(t.Context(), picture))
		// The last few are fed one by one, as an answer is.
		logits := slices.Clone(succeed(session.Feed(t.Context(), tokens[:len(tokens)-2])))
		for i := len(tokens) - 2; i < len(tokens); i++ {
			logits = append(logits, succeed(session.Feed(t.Context(), tokens[i:i+1]))...)
		}
		session.Close()
		args, ours = append(args, model, string(succeed(json.Marshal(tokens))), filepath.Join(t.TempDir(), "logits")), append(ours, logits)
	}
	python(t, "vision.py", args...)
	for i, model := range models {
		theirs := simd.Cast[float32](succeed(os.ReadFile(args[3*i+3])))
		distance := farthest(ours[i], theirs[len(theirs)-len(ours[i]):])
		if t.Logf("%s: within %.1e", filepath.Base(model), distance); !(distance < 1e-3) {
			t.Errorf("%s: the logits are off by %g", filepath.Base(model), distance)
		}
	}
}

func projectorOf(model string) string {
	return filepath.Join(filepath.Dir(model), folder.ProjectorName(filepath.Base(model)))
}

func mtmdArgs(model, picture string, more ...string) []string {
	return append([]string{"-m", model, "--mmproj", projectorOf(model), "--image", picture, "-p", "What is this?", "--temp", "0", "--no-warmup", "-t", "2"}, more...)
}

var firstFeatures = regexp.MustCompile(`Token 0 \(first 16 values\): ([^\n]*)`)

func TestGeneratedVisionTowers(t *testing.T) {
	dir := t.TempDir()
	names := decode[[]string](t, python(t, "vision.py", "make", dir, testmodel.Tiny().Dir(t)))
	checkSight(t, filepath.Join(dir, "idefics3"), filepath.Join(dir, "gemma3"), filepath.Join(dir, "qwen3_5"))
	t.Setenv("MTMD_DEBUG_EMBEDDINGS", "1")
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			source, small := filepath.Join(dir, name), []string{"-n", "1", "-c", "1024", "-fa", "off", "--chat-template", "chatml", "--image-min-tokens", "1", "-v", "--no-log-prefix", "--no-log-timestamps"}
			want := decode[[]float32](t, string(succeed(os.ReadFile(filepath.Join(source, "features.txt")))))
			for scheme, limit := range map[string]float64{"f32": 0.01, "q8_0": 0.1} {
				printed := llama(t, "llama-mtmd-cli", mtmdArgs(quantize(t, source, "seeing.gguf", "--scheme", scheme).path, filepath.Join(source, "picture.png"), small...)...)
				got := decode[[]float32](t, "["+strings.Join(strings.Fields(firstFeatures.FindStringSubmatch(printed.stderr + printed.stdout)[1]), ",")+"]")
				switch name {
				case "gemma4": // b9222 normalizes after the last matrix, and not before it
					got, want = llm.Normalized(got), llm.Normalized(want)
					limit *= 2 // its attention is not scaled down, which magnifies rounding
				case "qwen3_5": // this picture needs the positions stretched, which it does without aligning their corners
					limit += 0.05
				}
				distance := farthest(got, want) / farthest(want, make([]float32, len(want)))
				if t.Logf("%s: within %.1e", scheme, distance); !(distance < limit) {
					t.Errorf("in %s llama.cpp's features are\n%v, and not\n%v", scheme, got, want)
				}
			}
		})
	}
}

// redDisc draws one on white.
func redDisc(tb testing.TB, path string, width, height int) string {
	tb.Helper()
	canvas := image.NewRGBA(image.Rect(0, 0, width, height))
	for i := range width * height {
		x, y, shade := i%width-width/2, i/width-height/2, uint8(255)
		if x*x+y*y < height*height/9 {
			shade = 0
		}
		canvas.SetRGBA(i%width, i/width, color.RGBA{255, shade, shade, 255})
	}
	file := succeed(os.Create(path))
	defer file.Close()
	must(tb, png.Encode(file, canvas))
	return path
}

// unsplitSmolVLM returns a copy that takes a picture as one tile, with a picture of that size.
func unsplitSmolVLM(tb testing.TB) string {
	tb.Helper()
	dir := quantize(tb, smolVLM, "unsplit", "--scheme", "keep", "--target", "safetensors").path
	settings := filepath.Join(dir, "preprocessor_config.json")
	must(tb, os.WriteFile(settings, []byte(strings.Replace(string(succeed(os.ReadFile(settings))), "2048", "512", 1)), 0o600))
	redDisc(tb, filepath.Join(dir, "picture.png"), 512, 512)
	return dir
}

func TestSmolVLMSees(t *testing.T) {
	slow(t)
	const question = "What colour is the circle?"
	source := unsplitSmolVLM(t)
	checkSight(t, source)
	picture, wide := filepath.Join(source, "picture.png"), redDisc(t, filepath.Join(t.TempDir(), "wide.png"), 900, 200)
	ours := decode[struct {
		Text   string
		Tokens []int32 `json:"prompt_tokens"`
	}](t, gqtui(t, "prompt", smolVLM, "--preset", "q4_k_m", "--image", wide, "--max-tokens", "16", "--json", question))
	if theirs := decode[[]int32](t, python(t, "vision.py", "tokens", smolVLM, wide, question)); !slices.Equal(ours.Tokens, theirs) {
		t.Errorf("a split picture gives %d tokens, and %d in transformers", len(ours.Tokens), len(theirs))
	}
	mixed := quantize(t, source, "seeing-mlx", "--scheme", "affine4_g64", "--set", "*vision_model.encoder.layers.0.*.weight=affine8_g64").path
	for runtime, answer := range map[string]string{
		"gqtui":     ours.Text,
		"llama.cpp": llama(t, "llama-mtmd-cli", mtmdArgs(quantize(t, source, "seeing.gguf", "--preset", "q4_k_m").path, picture, "-n", "24", "-p", question)...).stdout,
		"mlx-vlm":   python(t, "-m", "mlx_vlm.generate", "--model", mixed, "--image", picture, "--prompt", question, "--max-tokens", "12", "--temperature", "0"),
	} {
		if t.Logf("%s: %s", runtime, answer); !regexp.MustCompile(`(?i)\bred\b`).MatchString(answer) {
			t.Errorf("%s does not see a red circle", runtime)
		}
	}
}

// BenchmarkImage times one tile through the tower and the language model, by each side's own report. Ours includes the question.
func BenchmarkImage(b *testing.B) {
	source := unsplitSmolVLM(b)
	picture, ours, theirs := filepath.Join(source, "picture.png"), 1e9, 1e9
	for range 3 {
		answer := decode[struct {
			Tokens []int32 `json:"prompt_tokens"`
			Rate   float64 `json:"prompt_tokens_per_s"`
		}](b, gqtui(b, "prompt", source, "--preset", "q8_0", "--image", picture, "--max-tokens", "1", "--threads", "2", "--json", "What is this?"))
		printed := tunedLlama(b, "llama-mtmd-cli", mtmdArgs(quantize(b, source, "timed.gguf", "--preset", "q8_0").path, picture, "-n", "1", "-v")...)
		log := strings.NewReplacer("encoded in", "encoded:", "decoded (batch 1/1) in", "decoded:").Replace(printed.stdout + printed.stderr)
		ours, theirs = min(ours, float64(len(answer.Tokens))/answer.Rate), min(theirs, (figure(b, log, "encoded")+figure(b, log, "decoded"))/1000)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, "s")
	b.ReportMetric(theirs/ours, "times")
}
