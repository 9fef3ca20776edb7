package cli

import (
	"os"
	"strings"
	"testing"

	"gqtui/internal/testmodel"
)

func TestOnlyABrokenCheckFailsTheCommand(t *testing.T) {
	model, theirs := testmodel.Tiny().Dir(t), temp(t, "theirs.gguf")
	file := write(t, "c.toml", "\ufeff[[check]]\r\nprompt = 'a'\r\n[[check]]\r\nprompt = 'b'\r\nsystem = 'c'\r\ncontains = 'no random model says this'\r\n")
	passed := query(t, "check", model, "--checks", file, "--scheme", "keep").list("checks")
	passed[0].expect(t, object{"passed": true, "broken": false})
	passed[1].expect(t, object{"passed": false, "broken": false})
	succeed(t, "quantize", model, "--scheme", "tq2_0", "-o", theirs)
	if r := execute(t, "check", model, "--checks", file, "--against", theirs); r.status != exitBroken || !strings.Contains(r.stdout, "differs from the original's") {
		t.Errorf("got %+v", r)
	}
	fail(t, exitFailed, "bad.toml: check 1", "check", model, "--checks", write(t, "bad.toml", "[[check]]"))
}

func TestASystemMessageAndStandardInput(t *testing.T) {
	model := testmodel.Tiny().Dir(t)
	want := query(t, "prompt", model, "<|im_start|>system\nS<|im_end|>\n<|im_start|>user\na\n\tb<|im_end|>\n<|im_start|>assistant\n", "--raw", "--max-tokens", "1")
	input, err := os.Open(write(t, "input", "a\r\n\tb\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	defer func(own *os.File) { os.Stdin = own }(os.Stdin)
	os.Stdin = input
	query(t, "prompt", model, "-", "--system", "S", "--max-tokens", "1").expect(t, object{"prompt_tokens": want["prompt_tokens"]})
}

func TestAnotherFileAnswersAsItsPlan(t *testing.T) {
	model, theirs := testmodel.Tiny().Dir(t), temp(t, "theirs.gguf")
	succeed(t, "quantize", model, "--scheme", "q2_k", "-o", theirs)
	args := []string{"prompt", model, "Hi", "--max-tokens", "6", "--exact"}
	planned := query(t, append(args, "--scheme", "q2_k", "--compare")...)
	query(t, append(args, "--against", theirs)...).expect(t, object{"tokens": planned["tokens"], "same_tokens": planned["same_tokens"]})
}
