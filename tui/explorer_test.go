package tui

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"gqtui/internal/testmodel"
	"gqtui/ioformats/target"
	"gqtui/quant"
	"gqtui/views"
)

const (
	up0   = "model.layers.0.mlp.up_proj.weight"
	up1   = "model.layers.1.mlp.up_proj.weight"
	gate0 = "model.layers.0.mlp.gate_proj.weight"
)

func exploreTiny(t *testing.T) *driver {
	t.Helper()
	return explore(t, testmodel.Tiny().Dir(t))
}

func TestEditsApplyToTheRowTheGroupOrTheMarks(t *testing.T) {
	d := exploreTiny(t)
	d.filterBy("UP_proj")
	d.keys("enter")
	d.choose("q8_0")
	d.wantScheme(up0, "q8_0")
	d.wantScheme(up1, "q8_0")

	d.keys("right down -")
	d.wantScheme(up0, "q6_k")
	d.wantScheme(up1, "q8_0")
	d.see("mixed")

	d.filterBy("layers.0.*gate")
	d.keys("a")
	d.filterBy("1.mlp up")
	d.keys("a esc enter")
	d.see("2 marked")
	d.choose("f16")
	d.wantScheme(gate0, "f16")
	d.wantScheme(up1, "f16")
	d.wantScheme(up0, "q6_k")

	for range 3 {
		d.keys("u")
	}
	if d.unsaved() {
		t.Error("undoing everything did not return to the first plan")
	}
	d.keys("u")
	d.see("Nothing to undo")
	d.keys("U")
	d.wantScheme(up0, "q8_0")
}

func TestSortingPutsTheWorstFirst(t *testing.T) {
	d := exploreTiny(t)
	d.filterBy("1.mlp.up")
	d.keys("enter")
	d.choose("q2_k")
	d.keys("esc v v")
	d.measureAll()
	d.keys("s")
	d.choose("lowest SQNR first")
	if got := d.subject(); got != "layers.1.mlp.up_proj" {
		t.Errorf("the first row is %s:\n%s", got, d.screen())
	}
}

func TestSchemesThatDoNotFitSayWhy(t *testing.T) {
	d := explore(t, testmodel.File(t, nil,
		testmodel.Tensor{Name: "a.weight", Shape: []int{8, 576}}, testmodel.Tensor{Name: "b.weight", Shape: []int{8, 256}}))
	d.keys("enter")
	d.choose("q5_k")
	d.see("576")
	d.wantScheme("a.weight", "q5_0")

	d.keys("esc a enter")
	d.choose("q5_k")
	d.see("Substitutes for 1 of 2 tensors")
	d.see("a → q5_1")
	d.keys("esc p")
	d.see("cannot be run")
}

func TestNonFiniteWeightsAreFlaggedAndNotExported(t *testing.T) {
	model := testmodel.Tiny()
	model.Tensor(up0).Values[7] = float32(math.NaN())
	d := explore(t, model.Dir(t))
	d.filterBy("up_proj")
	d.see("fails")
	d.see("NaN")
	d.keys("e enter")
	d.see("Nothing was written")
	wantFiles(t)

	d.keys("esc enter")
	d.choose("keep")
	d.measureAll()
	if signal := d.figures.of(d.list.selection()).signal(); !signal.Storable {
		t.Errorf("a kept NaN is shown as %+v", signal)
	}
	d.keys("e enter")
	d.see("Exported")
}

func TestTargetMethodAndPresetAreEachOneEdit(t *testing.T) {
	d := exploreTiny(t)
	d.keys("P")
	d.see(" 8.5") // the sizes follow the menu
	d.choose("q8_0")
	d.wantScheme(up0, "q8_0")
	d.keys("m")
	d.choose("nearest")
	d.keys("t")
	d.choose("mlx")
	d.see("→ mlx")
	d.see("aff8_g")
	d.keys("u")
	if d.plan.Target() != target.GGUF || d.plan.Method() != quant.Nearest {
		t.Errorf("one undo gave %s, %s", d.plan.Target(), d.plan.Method())
	}
	d.wantScheme(up0, "q8_0")
}

func TestRecipesAreSavedAndOpened(t *testing.T) {
	d := exploreTiny(t)
	d.keys("- w")
	d.fill("mix.toml")
	d.keys("enter")
	saved, text := d.plan, read(t, "mix.toml")
	d.keys("+ + w enter")
	d.see("already exists")
	d.keys("enter esc")
	if read(t, "mix.toml") != text {
		t.Error("the recipe was replaced without consent")
	}

	d.keys("o")
	d.fill("missing.toml")
	d.keys("enter")
	d.see("no such file")
	d.fill("mix.toml")
	d.keys("enter")
	d.until("the saved plan", func() bool { return d.plan.Equal(saved) })
	d.keys("q")
	d.until("the end", func() bool { return d.quit })
}

func TestExportAsksBeforeReplacingAndSplits(t *testing.T) {
	d := exploreTiny(t)
	if err := os.WriteFile("old.gguf", []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	d.keys("e")
	d.fill("old.gguf")
	d.keys("enter")
	d.see("already exists")
	if read(t, "old.gguf") != "old" {
		t.Error("the file was replaced without consent")
	}
	d.choose("Replace it")
	d.see("Wrote old.gguf")

	d.keys("esc e")
	d.fill("parts.gguf")
	d.keys("tab")
	d.fill("lots")
	d.keys("enter")
	d.see("is not a size")
	d.fill("500 kB")
	d.keys("enter")
	d.see("in 2 files")
	wantFiles(t, "old.gguf", "parts-00001-of-00002.gguf", "parts-00002-of-00002.gguf")
}

func TestAnExportCanHaveAModelfile(t *testing.T) {
	d := exploreTiny(t)
	d.keys("e")
	d.fill("out.gguf")
	d.keys("down down")
	d.keys("right")
	d.see("--modelfile")
	d.keys("enter")
	d.see("ollama create my-model -f out.Modelfile")
	d.see("llama-cli -m out.gguf")
	wantFiles(t, "out.Modelfile", "out.gguf")
}

func TestQuittingLosesNothingSilently(t *testing.T) {
	d := exploreTiny(t)
	d.keys("- e")
	d.fill("out.gguf")
	d.keys("enter q")
	d.see("An export is running")
	d.keys("q")
	d.until("the end", func() bool { return d.quit })
	wantFiles(t, "out.gguf")
}

func TestAnAbandonedExportLeavesNothing(t *testing.T) {
	dims := testmodel.Small()
	dims.Vocab = 20_000
	model := testmodel.Llama(dims).Dir(t)
	for keys, quits := range map[string]bool{"x": false, "q down enter": true, "ctrl+c esc q ctrl+c": true} {
		d := explore(t, model)
		d.keys("e")
		d.fill("out.gguf")
		d.keys("enter " + keys)
		d.until("the export's end", func() bool { return d.export == nil && d.quit == quits })
		if strings.Contains(d.farewell(), "Wrote") {
			wantFiles(t, "out.gguf") // it won the race
			continue
		}
		wantFiles(t)
		if told := d.farewell() + d.screen(); !strings.Contains(told, "was cancelled") {
			t.Errorf("after %s, the export vanished without a word:\n%s", keys, told)
		}
	}
}

func wantFiles(t *testing.T, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(".")
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the folder holds %v (%v), want %v", got, err, want)
	}
}

// ask prompts for a short answer, and waits for it.
func (d *driver) ask(text string) {
	d.t.Helper()
	d.prompt.settings.MaxTokens = 12
	d.keys("p")
	d.fill(text)
	d.keys("enter")
	d.see("same for")
}

func TestPromptsCompareRerunAndRecall(t *testing.T) {
	d := exploreTiny(t)
	d.keys("a enter")
	d.choose("keep")
	d.ask("first")
	if _, parted := d.prompt.parting(); parted || d.prompt.comparison.Same != len(d.prompt.quantized.answer.Tokens) {
		t.Errorf("a plan that keeps everything answered differently:\n%s", d.screen())
	}

	d.keys("P")
	d.choose("q2_k")
	d.see("the plan has changed since")
	d.keys("r")
	d.see("same for")
	d.keys("v")
	d.see("token ")
	d.see("%")

	d.ask("second")
	d.keys("p up")
	d.keys("up")
	if got := d.prompt.input.text(); got != "first" {
		t.Errorf("history gave %q", got)
	}
}

func TestSamplingIsCheckedAndShown(t *testing.T) {
	d := exploreTiny(t)
	d.keys("p ctrl+s")
	d.fill("NaN")
	d.keys("enter")
	d.see("the temperature is a number")
	d.fill("0.7")
	d.keys("enter")
	d.see("temperature 0.7, top-p 1, seed 0")
}

func TestThinkingReachesTheTemplate(t *testing.T) {
	d := exploreTiny(t)
	d.keys("p ctrl+s down down down down down")
	d.keys("right enter")
	d.see("greedy, thinking off")
	d.fill("Hi")
	d.keys("enter")
	d.until("the refusal", func() bool { return d.prompt.problem != "" })
	d.see("no switch for thinking")
}

func TestLiveKLFollowsThePlan(t *testing.T) {
	d := exploreTiny(t)
	settled := func() float64 {
		d.until("KL", func() bool { return d.damage.asked && !d.damage.Stale })
		return d.damage.KL
	}
	before := settled()
	d.keys("P")
	d.choose("q2_k")
	if after := settled(); after <= before {
		t.Errorf("KL went from %g to %g with fewer bits", before, after)
	}
	d.keys("shift+tab")
	d.keys("shift+tab")
	d.see("most from layer")
}

func TestNoScreenOverflows(t *testing.T) {
	model := testmodel.Tiny()
	for _, name := range []string{"视觉.模块.非常长的名字" + strings.Repeat("長", 60), "e\x1b[2J\r\n\u202e\t👩‍👩‍👧❤️🇫🇷e\u0301"} {
		model.Add(name+".weight", 4, 256)
	}
	d := explore(t, model.Dir(t))
	d.ask("日本語👩‍👩‍👧 " + strings.Repeat("word ", 80))
	d.measureAll()
	for _, keys := range []string{"", "v", "v", "x G", "up enter", "tab", "tab", "z", "z ?", "G", "esc P", "esc e", "esc /", "長", "é", "esc -",
		"M", "v", "space g", "d", "G", "esc i", "enter", "esc esc :", "esc S enter enter", "+ S down enter", "enter", "esc f"} {
		if d.keys(keys); keys == "d" {
			d.see("Input channels")
		}
		d.sweep(keys)
	}
}

// sweep draws the screen at many sizes, and ends at the usual one.
func (d *driver) sweep(after string) {
	d.t.Helper()
	for _, width := range []int{20, 39, 40, 41, 75, 76, 101, 160, 300, 80} {
		for _, height := range []int{5, 10, 11, 18, 29, 48, 80, 24} {
			d.send(tea.WindowSizeMsg{Width: width, Height: height})
			wantFullScreen(d.t, after, d.screen(), d.size)
		}
	}
}

func wantFullScreen(t *testing.T, after, screen string, size views.Size) {
	t.Helper()
	lines := strings.Split(screen, "\n")
	for _, line := range lines {
		if len(lines) != size.H || ansi.StringWidthWc(line) != size.W || strings.ContainsAny(line, "\x1b\r\t\u202e") {
			t.Fatalf("after %q at %v, in %d lines: %q\n%s", after, size, len(lines), line, screen)
		}
	}
}
