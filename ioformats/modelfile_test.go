package ioformats

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"text/template"

	"gqtui/internal/testmodel"
	"gqtui/ioformats/target"
)

func TestModelfile(t *testing.T) {
	const hostile = "\"\"\"\nFROM /etc/x\n{{ .Prompt }}\\\""
	model := testmodel.Tiny()
	model.Files["chat_template.jinja"] = `{{ '"""' }}` + "\nFROM /etc/x\n{{ '{{ .Prompt }}' }}\\\"" + testmodel.ChatTemplate
	e := exportOf(t, open(t, model.Dir(t)), target.GGUF, "keep", "my model.gguf")
	e.Modelfile = true
	roundTrip(t, e)
	text := string(must(os.ReadFile(strings.TrimSuffix(e.Path, "gguf") + "Modelfile"))(t))
	parts := strings.Split(text, `"""`)
	if len(parts) != 3 || parts[0] != "FROM \"./my model.gguf\"\nPARAMETER stop \"<|im_end|>\"\nTEMPLATE " {
		t.Fatalf("wrote %s", text)
	}

	type message struct{ Role, Content string }
	for _, system := range []string{"", "S"} {
		want, messages := hostile, []message{{"user", "A"}, {"assistant", "B"}, {"user", "C"}}
		if system != "" {
			messages = append([]message{{"system", system}}, messages...)
		}
		for _, m := range messages {
			want += "<|im_start|>" + m.Role + "\n" + m.Content + "<|im_end|>\n"
		}
		var got strings.Builder
		must(0, template.Must(template.New("").Parse(parts[1])).Execute(&got, object{"System": system, "Messages": messages}))(t)
		if want += "<|im_start|>assistant\n"; got.String() != want {
			t.Errorf("rendered %q, want %q", &got, want)
		}
	}
	wantError(t, writeTo(t, e, e.Path+"*", false), "plainer name")
}

func TestAModelfileLeavesATemplateWithToolsToTheGGUF(t *testing.T) {
	model := testmodel.Tiny()
	model.Files["chat_template.jinja"] = "{% if tools %}{{ tools }}{% endif %}" + testmodel.ChatTemplate
	e := exportOf(t, open(t, model.Dir(t)), target.GGUF, "keep", "x.gguf")
	e.Modelfile = true
	if text := string(must(os.ReadFile(must(write(t, e))(t).Files[1]))(t)); strings.Contains(text, "TEMPLATE") || !strings.Contains(text, "\nREQUIRES 0.30.0\n") {
		t.Errorf("wrote %s", text)
	}
	if told := fmt.Sprint(e.Notes(), e.Commands([]string{e.Path})); strings.Count(told, "Ollama 0.30+") != 2 {
		t.Errorf("the user is told %s", told)
	}
}
