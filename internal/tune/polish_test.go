package tune

import (
	"reflect"
	"strings"
	"testing"

	"gqtui/internal/testmodel"
	"gqtui/quant"
)

func polish(t *testing.T, tuner *Tuner, calibration *Calibration, schemes []*quant.Scheme, rough shelf) shelf {
	t.Helper()
	polished := shelf{}
	succeed(t, tuner.Polish(t.Context(), calibration, schemes, rough, polished))
	return polished
}

func TestPolishingLowersTheKLOnOtherText(t *testing.T) {
	for _, name := range []string{"qwen3_moe", "gemma2", "phi3"} {
		t.Run(name, func(t *testing.T) {
			tuner := newTuner(t, family(name))
			tuner.Rescale = name != "phi3"
			calibration, schemes := calibrate(t, tuner, prose(1, 4)), everywhere(tuner, quant.Q2_K)
			rough := refine(t, tuner, calibration, schemes)
			calibration.Corpus = prose(2, 48)
			polished := polish(t, tuner, calibration, schemes, rough).sources()
			if changesVectors(tuner, polished) != tuner.Rescale {
				t.Errorf("with Rescale %v, norms changed: %v", tuner.Rescale, !tuner.Rescale)
			}
			before, after := measureKL(t, tuner, rough.sources()), measureKL(t, tuner, polished)
			if t.Log(before, after); after > 0.98*before {
				t.Errorf("polishing took the KL from %g to %g", before, after)
			}
		})
	}
}

func TestPolishingKeepsWhatItCannotBetter(t *testing.T) {
	tuner := newTuner(t, testmodel.Tiny())
	var notices string
	tuner.Notice = func(text string) { notices += text }
	calibration, schemes := calibrate(t, tuner, prose(1, 4)), everywhere(tuner, quant.Q4_0)
	rough := refine(t, tuner, calibration, schemes)
	if err := tuner.Polish(t.Context(), calibration, schemes, rough, shelf{}); err == nil || !strings.Contains(err.Error(), "give more text") {
		t.Errorf("four sequences gave %v", err)
	}

	defer func(was float32) { polishRate = was }(polishRate)
	polishRate, calibration.Corpus = -polishRate, prose(2, 16)
	if !reflect.DeepEqual(polish(t, tuner, calibration, schemes, rough), rough) || !strings.Contains(notices, "did not lower") {
		t.Errorf("going uphill changed the tensors, or the notices are %q", notices)
	}
}
