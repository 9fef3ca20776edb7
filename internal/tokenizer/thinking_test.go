package tokenizer

import "testing"

func TestThinkingSwitches(t *testing.T) {
	for template, want := range map[string]map[Thinking]string{
		"{% if enable_thinking is defined %}{{ 'yes' if enable_thinking else 'no' }}{% else %}own{% endif %}": {
			DefaultThinking: "own", ThinkingOn: "yes", ThinkingOff: "no",
		},
		"{% if thinking %}yes{% else %}no{% endif %}":                      {DefaultThinking: "no", ThinkingOn: "yes"},
		"{{ 'no' if '/no_think' in messages[0].content else 'yes' }}":      {DefaultThinking: "yes", ThinkingOn: "yes", ThinkingOff: "no"},
		"{{ reasoning_effort if reasoning_effort is defined else 'own' }}": {DefaultThinking: "own", LowEffort: "low", HighEffort: "high"},
	} {
		tokenizer := withTemplate(TemplateFile, template)
		for kind, text := range want {
			if got := tokenizer.Decode(must(tokenizer.ChatWithThinking(question, kind))); got != text {
				t.Errorf("%s with %q: got %q, want %q", template, kind, got, text)
			}
		}
	}
}

func TestThinkingThatATemplateLacksIsRefused(t *testing.T) {
	for template, want := range map[string]string{
		"{{ messages[0].thinking }} Start thinking.": "no switch",
		"{{ reasoning_effort }}":                     "low, medium or high, not to off",
		"{% if enable_thinking %}":                   "template failed",
	} {
		wantError(t, withTemplate(TemplateFile, template).CheckThinking(ThinkingOff), want)
	}
	wantError(t, withTemplate(settingsFile, "{}").CheckThinking(ThinkingOn), "no chat template")
}
