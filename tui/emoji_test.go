package tui

import (
	"strings"
	"testing"

	"gqtui/internal/testmodel"
)

func TestACharacterOfFourTokensKeepsThePanesAligned(t *testing.T) {
	d := explore(t, testmodel.Reciting('a', 0xF0, 0x9F, 0x98, 0x80, 'b').Dir(t))
	d.ask("Hi")
	for range 3 { // the views of an answer
		d.see("a😀b")
		if strings.Contains(d.screen(), "\uFFFD") {
			t.Errorf("part of a character is shown:\n%s", d.screen())
		}
		d.sweep("v")
		d.keys("v")
	}
}
