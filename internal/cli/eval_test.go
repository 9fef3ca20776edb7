package cli

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"gqtui/internal/plan"
	"gqtui/internal/testmodel"
)

func TestEval(t *testing.T) {
	model, out := testmodel.Tiny().Dir(t), temp(t, "x.gguf")
	score := func(args ...string) object {
		return query(t, append([]string{"eval", model, "--chunks", "1", "--exact"}, args...)...)
	}
	stored, fine, coarse := score(), score("--scheme", "q8_0"), score("--scheme", "q4_0")
	stored.expect(t, object{"kl_mean": 0, "kl_p99": 0, "top1_agreement": 1, "perplexity": coarse["reference_perplexity"], "activations": "f32"})
	if fine.number("kl_mean") <= 0 || coarse.number("kl_mean") < 10*fine.number("kl_mean") || coarse.number("kl_p99") <= coarse.number("kl_mean") {
		t.Errorf("q8_0 scores %v and q4_0 %v", fine, coarse)
	}
	succeed(t, "quantize", model, "--scheme", "q4_0", "-o", out)
	coarse["name"] = out
	score("--against", out).expect(t, coarse)
	contains(t, succeed(t, "eval", model, "--against", out, "--chunks", "1").stdout, "255 tokens", "top-1 agreement", "±")
	fail(t, exitFailed, "tokens", "eval", model, "--text", write(t, "short.txt", "Too short."))
}

func TestTextAsPeopleSaveIt(t *testing.T) {
	const want = "naïve\ntext\n"
	windows := strings.ReplaceAll(want, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for _, saved := range []string{want, "\ufeff" + windows, utf16} {
		if got, err := plan.ReadText(write(t, "a.txt", saved)); got.Content() != want {
			t.Errorf("%q reads as %q, %v", saved, got.Content(), err)
		}
	}
	for _, saved := range []string{"", " \n", "na\xefve", "a\x00b\x00"} {
		if _, err := plan.ReadText(write(t, "a.txt", saved)); err == nil || !strings.Contains(err.Error(), "a.txt") {
			t.Errorf("%q gives %v", saved, err)
		}
	}
}
