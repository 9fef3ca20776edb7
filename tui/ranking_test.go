package tui

import (
	"testing"

	"gqtui/internal/testmodel"
)

func TestAnEmbedderRanksInThePromptPane(t *testing.T) {
	d := explore(t, testmodel.Resized("bert", "").Dir(t))
	d.see("1−cos")
	d.keys("p")
	d.fill("which | the first passage | which")
	d.keys("enter")
	d.see("1.000")
}

func TestATowerIsListedByRole(t *testing.T) {
	d := explore(t, testmodel.Seeing().Dir(t))
	d.filterBy("fc1.weight")
	d.see("fc1 ×2")
}
