package tui

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
)

func TestChecksShowWhatAnEditBroke(t *testing.T) {
	d, file := exploreTiny(t), filepath.Join(t.TempDir(), "mine.toml")
	if err := os.WriteFile(file, []byte("[[check]]\nprompt = 'as before'"), 0o600); err != nil {
		t.Fatal(err)
	}
	d.keys("a enter")
	d.choose("keep")
	d.keys("ctrl+o")
	d.fill(file)
	d.keys("enter")
	d.see("passes every check")
	d.keys("esc P")
	d.choose("q2_k")
	d.keys("C")
	d.see("breaks 1 of 1")
	d.see("new since the last run")
}

func TestPastedLinesAndRepliesReachTheModel(t *testing.T) {
	d := exploreTiny(t)
	asked := func() string {
		d.keys("enter")
		d.until("the answer", func() bool { return !d.prompt.running })
		vocabulary, _ := d.Checkpoint.Tokenizer()
		return vocabulary.Decode(d.prompt.quantized.answer.PromptTokens)
	}
	d.keys("p")
	d.send(tea.PasteMsg{Content: "if x:\r\n\ty"})
	if got := asked(); !strings.Contains(got, "if x:\n\ty") {
		t.Errorf("the model read %q", got)
	}
	d.keys("n")
	d.fill("and?")
	if got := asked(); !strings.Contains(got, "if x:\n\ty") || !strings.Contains(got, "and?") {
		t.Errorf("in the second turn the model read %q", got)
	}
	d.see("turn 2")
}

func TestSomebodysFileStandsBesideThePlan(t *testing.T) {
	d := exploreTiny(t)
	d.keys("e")
	d.fill("theirs.gguf")
	d.keys("enter")
	d.see("Wrote")
	d.keys("esc P")
	d.choose("q8_0")
	d.keys("A")
	d.fill("theirs.gguf")
	d.keys("enter")
	d.see("gguf, as stored")
	d.until("both figures", func() bool { return d.comparison.scored == 2 })
	if sides := d.comparison.sides; sides[0].Damage.KL < 10*sides[1].Damage.KL || !strings.Contains(d.screen(), "q4_k") {
		t.Errorf("q4_k_m beside q8_0 is\n%s", d.screen())
	}
	d.keys("esc C")
	d.see("theirs: ")
}
