package tokenizer

import (
	"strings"
	"testing"
)

var question = []Message{{Role: "user", Content: "the"}}

func withTemplate(file, content string) *Tokenizer {
	files := byteLevelFiles(nil)
	files[file] = []byte(content)
	return must(Parse(files))
}

func TestTemplateIsFoundInEachOfItsPlaces(t *testing.T) {
	const template = `{% for m in messages %}\n{{ m.role }}\n{% generation %}{{ m.content }}{% endgeneration %}{% endfor %}` +
		`{% if add_generation_prompt %}</s>{% endif %}.`
	for _, tokenizer := range []*Tokenizer{
		withTemplate(TemplateFile, strings.ReplaceAll(template+`\n`, `\n`, "\r\n")),
		withTemplate(TemplateFile, strings.ReplaceAll(template, `\n`, "\r")),
		withTemplate(templateJSONFile, `{"chat_template": "`+template+`"}`),
		withTemplate(settingsFile, `{"chat_template": "`+template+`"}`),
		withTemplate(settingsFile, `{"chat_template": [{"name": "tools", "template": "no"}, {"name": "default", "template": "`+template+`"}]}`),
	} {
		exported := must(FromVocabulary(must(tokenizer.Vocabulary("llama", 300))))
		for _, each := range []*Tokenizer{tokenizer, exported} {
			if got := each.Decode(must(each.Chat(question))); got != "user\nthe</s>." {
				t.Errorf("got %q", got)
			}
		}
	}
}

func TestTheTemplateForToolsReachesGGUF(t *testing.T) {
	tokenizer := withTemplate(settingsFile, `{"chat_template": [{"name": "default", "template": "a"}, {"name": "tool_use", "template": "b"}]}`)
	if v := must(tokenizer.Vocabulary("llama", 300)); v.Template != "a" || v.NamedTemplates["tool_use"] != "b" {
		t.Errorf("got %q and %q", v.Template, v.NamedTemplates["tool_use"])
	}
}

func TestTemplateSeesSpecialTokensAndAddsBOSOnce(t *testing.T) {
	v := sentencePiece()
	v.Template = "{{ bos_token }}{{ eos_token }}"
	if ids := must(must(FromVocabulary(v)).Chat(question)); len(ids) != 2 || ids[0] != 1 || ids[1] != 2 {
		t.Errorf("got %v", ids)
	}
}

func TestRunawayTemplatesAreErrors(t *testing.T) {
	defer func(usual int) { maxTemplateMemory = usual }(maxTemplateMemory)
	maxTemplateMemory = 32 << 20
	for want, template := range map[string]string{
		"no chat template": "",
		`"jinja`:           "{% if %}",
		`\x1b[2J`:          "{{ raise_exception('\x1b[2J') }}",
		"wrote more":       "{{ 'x' * 2000000 }}",
		"stack":            "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
		"memory":           "{% set n = namespace(s='xx') %}{% for i in range(29) %}{% set n.s = n.s + n.s %}{% endfor %}",
	} {
		tokenizer := withTemplate(settingsFile, "{}")
		tokenizer.template = template
		_, err := tokenizer.Chat(question)
		wantError(t, err, want, "--raw")
	}
}
