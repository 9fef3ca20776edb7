package cli

import (
	"strings"
	"testing"

	"gqtui/internal/testmodel"
)

func TestAnAnswerEndsAtEachStopTokenOfEitherConfig(t *testing.T) {
	for _, stop := range []int{2, 5, 7} {
		model := testmodel.Reciting('o', 'k', stop, '!')
		model.Config["eos_token_id"], model.Files["generation_config.json"] = []int{2, 5}, `{"eos_token_id": [5, 7]}`
		delete(model.Files, "tokenizer_config.json") // its end token would be a fourth
		dir, exported := model.Dir(t), temp(t, "x.gguf")
		succeed(t, "quantize", dir, "--scheme", "q8_0", "-o", exported)
		for _, path := range []string{dir, exported} {
			query(t, "prompt", path, "Hi").expect(t, object{"text": "ok", "end": "stop"})
		}
	}
}

func TestACharacterOfFourTokensIsShownWhole(t *testing.T) {
	model := testmodel.Reciting('a', 0xF0, 0x9F, 0x98, 0x80, 'b').Dir(t)
	if got := succeed(t, "prompt", model, "Hi").stdout; got != "a😀b\n" {
		t.Errorf("got %+q", got)
	}
	lines := strings.Split(succeed(t, "prompt", model, "Hi", "--scheme", "q8_0", "--compare").stdout, "\n")
	title, _, _ := strings.Cut(lines[0], "│")
	answer, _, _ := strings.Cut(lines[1], "│")
	if strings.Count(lines[1], "a😀b") != 2 || cells(title) != cells(answer) {
		t.Errorf("got\n%s\n%s", lines[0], lines[1])
	}
}
