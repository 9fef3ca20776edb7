package tokenizer

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestTranscripts(t *testing.T) {
	dialogue := Dialogue{
		Turns: []Turn{
			{Message: Message{"system", "s"}},
			{Message: Message{"user", "q"}},
			{Message{"assistant", "a"}, map[string]json.RawMessage{"tool_calls": []byte(`[{"z":1,"a":2.5}]`)}},
		},
		Tools: []byte(`[{"name":"f"}]`),
	}
	each := func(body string) string { return "{% for m in messages %}" + body + "{% endfor %}" }
	for template, want := range map[string]string{
		"": "system: s\n\nuser: q\n\nassistant: a" + `[{"z":1,"a":2.5}]` + "\n\n",
		each("{{ m.content }}</s>") + "{% if add_generation_prompt %}no{% endif %}":                       "s</s>q</s>a</s>",
		"{{ tools | tojson }}" + each("{% if 'tool_calls' in m %}{{ m.tool_calls | tojson }}{% endif %}"): `[{"name": "f"}][{"z": 1, "a": 2.5}]`,
		each("{% for part in m.content %}{{ part.text }}{% endfor %}."):                                   "s.q.a.",
		each("{% if m.role == 'system' %}{{ raise_exception('no system') }}{% endif %}[{{ m.content }}]"): "[s\n\nq][a]",
		"{{ strftime_now('%d %b %Y') }}": "26 Jul 2024",
	} {
		tokenizer := withTemplate(settingsFile, "{}")
		tokenizer.template = template
		if got := must(tokenizer.Transcribe([]Dialogue{dialogue})); got[0] != (Transcript{Text: want}) {
			t.Errorf("%s: got %+q, want %q", template, got, want)
		}
	}
	named := withTemplate(settingsFile, `{"chat_template": [{"name": "default", "template": "a"}, {"name": "tool_use", "template": "b"}]}`)
	if got := must(named.Transcribe([]Dialogue{{Turns: dialogue.Turns}, dialogue})); got[0].Text != "a" || got[1].Text != "b" {
		t.Errorf("without tools and with them: got %+q", got)
	}
}

func TestOneRefusalSparesTheOtherTranscripts(t *testing.T) {
	v := sentencePiece()
	v.Template = "{% if messages[0].role != 'user' %}{{ raise_exception('users first') }}{% endif %}{{ messages[0].content }}"
	dialogue := func(role, content string) Dialogue { return Dialogue{Turns: []Turn{{Message: Message{role, content}}}} }
	tokenizer := must(FromVocabulary(v))
	tokenizer.addBOS = true
	got := must(tokenizer.Transcribe([]Dialogue{dialogue("assistant", "a"), dialogue("user", "q"), dialogue("user", "<s>q")}))
	if !strings.Contains(got[0].Refusal, "users first") || got[0].Text != "" || got[1].Text != "<s>q" || got[2].Text != "<s>q" {
		t.Errorf("got %+q", got)
	}
}

func TestARoleThatTheTemplateDropsIsRefused(t *testing.T) {
	tokenizer := withTemplate(TemplateFile, "{% for m in messages %}{% if m.role == 'ipython' %}{{ m.content }}{% endif %}{% endfor %}")
	got := must(tokenizer.Transcribe([]Dialogue{{Turns: []Turn{{Message: Message{"ipython", "a"}}}}, {Turns: []Turn{{Message: Message{"bob", "a"}}}}}))
	if got[0].Text != "a" || !strings.Contains(got[1].Refusal, `"bob"`) {
		t.Errorf("got %+q", got)
	}
}
