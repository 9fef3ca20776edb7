package tui

import (
	"strings"
	"testing"
)

func TestEffectsComeUnaskedAndAnEditShowsItsOwn(t *testing.T) {
	d := exploreTiny(t)
	d.until("the effects", func() bool { return d.effects() != nil })
	before := d.effects().KL(d.plan)
	d.keys("P")
	d.choose("q2_k")
	if after := d.effects().KL(d.plan); d.calibrated() != nil || after < 4*before || !strings.Contains(d.screen(), "KL ~+") {
		t.Errorf("q2_k took the effects from %g to %g:\n%s", before, after, d.screen())
	}
}
