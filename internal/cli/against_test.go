package cli

import (
	"math"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gqtui/internal/testmodel"
)

func TestSeveralModelsScoreAsEachDoesAlone(t *testing.T) {
	model, dir := testmodel.Tiny().Dir(t), t.TempDir()
	succeed(t, "quantize", model, "--scheme", "q4_0", "-o", dir)
	succeed(t, "quantize", model, "--preset", "q4_k_m", "-o", dir)
	first, second := filepath.Join(dir, "tiny-Q4_0.gguf"), filepath.Join(dir, "tiny-Q4_K_M.gguf")
	args := []string{"eval", model, "--chunks", "2", "--context", "600"}
	results := query(t, append(args, "--against", first, "--against", second, "--against", first)...).list("results")
	alone := query(t, append(args, "--against", second)...)
	results[1].expect(t, object{"name": second, "bytes": len(content(t, second)), "kl_mean": alone["kl_mean"], "tokens": 2 * 299})
	if gap := results[1].number("kl_mean") - results[0].number("kl_mean"); math.Abs(gap-results[1].number("kl_difference")) > 1e-9 {
		t.Errorf("the difference is %v, and not %g", results[1]["kl_difference"], gap)
	}
	results[2].expect(t, object{"kl_difference": 0, "kl_difference_stderr": 0})
	fail(t, exitFailed, "at most", "eval", model, "--context", "1000000")
}

func TestRecordsAreScoredAsTheirText(t *testing.T) {
	model, words := testmodel.Tiny().Dir(t), strings.Repeat("a few words ", 9)
	records := write(t, "a.jsonl", `{"text": "`+words+`"}`+"\n"+`{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes"}]}`)
	text := write(t, "a.txt", words+"\n\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nYes<|im_end|>\n\n\n")
	query(t, "eval", model, "--text", records).expect(t, object{"perplexity": query(t, "eval", model, "--text", text)["perplexity"]})
}

func TestAFitToAnotherFilesSize(t *testing.T) {
	model, theirs := testmodel.Tiny().Dir(t), temp(t, "theirs.gguf")
	succeed(t, "quantize", model, "--preset", "q3_k_m", "-o", theirs)
	ours := query(t, "quantize", model, "--size", theirs, "--effort", "quick", "-o", temp(t, "new")+"/")
	if share := ours.child("total").number("file_bytes") / float64(len(content(t, theirs))); share > 1 || share < 0.98 {
		t.Errorf("ours is %g of theirs", share)
	}
	contains(t, asJSON(ours["files"]), "/tiny-Q3_K_M.gguf")
}

func TestMetadataAndTheTemplateCanBeSet(t *testing.T) {
	model, template := testmodel.Tiny().Dir(t), write(t, "t.jinja", "Q{{ messages[-1]['content'] }}")
	for _, choice := range [][2]string{{"q8_0", "x.gguf"}, {"affine8_g64", "x"}} {
		out := temp(t, choice[1])
		succeed(t, "quantize", model, "--scheme", choice[0], "--template", template, "--metadata", "general.author=Me=I", "--metadata", "llama.context_length=99", "-o", out)
		query(t, "inspect", out).child("metadata").expect(t, object{"general.author": "Me=I", "llama.context_length": "99"})
		query(t, "prompt", out, "a", "--max-tokens", "1").expect(t, object{"prompt_tokens": []int{'Q', 'a'}})
	}
	args := []string{"quantize", model, "--scheme", "q8_0", "-o", temp(t, "x.gguf")}
	fail(t, exitFailed, "uint32", append(args, "--metadata", "llama.context_length=long")...)
	fail(t, exitFailed, "cannot be set", append(args, "--metadata", "general.alignment=3")...)
	fail(t, exitFailed, "bad.jinja", append(args, "--template", write(t, "bad.jinja", "{% for"))...)
}

func TestAVerdictHoldsWhenMeasured(t *testing.T) {
	model, out := testmodel.Tiny().Dir(t), temp(t, "x.gguf")
	verdict, _ := query(t, "quantize", model, "--bpw", "4.8", "-o", out).child("calibration")["verdict"].(string)
	preset := regexp.MustCompile(`i?q\d_\w+`).FindString(verdict)
	if preset == "" {
		t.Fatalf("the verdict is %q", verdict)
	}
	ours, theirs := query(t, "eval", model, "--against", out, "--chunks", "2"), query(t, "eval", model, "--preset", preset, "--chunks", "2")
	if ours.number("kl_mean") > theirs.number("kl_mean") {
		t.Errorf("it is %s, and has a KL of %v beside %v", verdict, ours["kl_mean"], theirs["kl_mean"])
	}
}
