package tui

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestTheExplorerMakesARelease(t *testing.T) {
	d, dir := exploreTiny(t), filepath.Join(t.TempDir(), "out")
	d.keys("E")
	d.fill(dir)
	d.keys("tab")
	d.fill("q4_0,nonsense")
	d.keys("enter")
	d.see("is no size")
	d.fill("q4_0")
	d.keys("enter")
	d.see("hf upload")
	if !strings.Contains(read(t, filepath.Join(dir, "README.md")), "tiny-Q4_0.gguf") {
		t.Error("the card does not name the model")
	}
}
