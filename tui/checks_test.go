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
