package cli

import (
	"testing"

	"gqtui/internal/testmodel"
)

func TestServedSchemesAreCompensatedAndExportedSo(t *testing.T) {
	model := testmodel.Tiny().Dir(t)
	kl := func(args ...string) float64 {
		return query(t, append([]string{"eval", model, "--chunks", "1", "--exact"}, args...)...).number("kl_mean")
	}
	for _, scheme := range []string{"fp8_channel", "fp8_block", "w4a16_g64_asym", "w4a16_g128"} {
		out := temp(t, "served")
		succeed(t, "quantize", model, "--scheme", scheme, "--method", "calibrated", "-o", out)
		if plain, compensated := kl("--scheme", scheme), kl("--against", out); !(compensated < plain/3) {
			t.Errorf("%s has a KL of %g, and calibrated %g", scheme, plain, compensated)
		}
	}
}

func TestExpertsTakeOnlyWhatVLLMRuns(t *testing.T) {
	model := testmodel.Mixture(1, 2).Dir(t)
	for asked, want := range map[string]string{"fp8_channel": "w8a16_g32", "w4a16_g32_asym": "w4a16_g32"} {
		r := query(t, "quantize", model, "--scheme", asked, "-o", temp(t, "served"))
		r.tensor("model.layers.0.self_attn.o_proj.weight").expect(t, object{"scheme": asked})
		r.tensor("model.layers.0.mlp.experts.down_proj.weight").expect(t, object{"scheme": want})
	}
}
