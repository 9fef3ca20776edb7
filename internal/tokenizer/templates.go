package tokenizer

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// TemplateFolder holds a file NAME.jinja for each chat template but the default.
const TemplateFolder = "additional_chat_templates"

// HoldsTemplate reports whether a file holds nothing but chat templates.
func HoldsTemplate(name string) bool {
	return name == TemplateFile || name == templateJSONFile || strings.HasPrefix(name, TemplateFolder+"/")
}

// HasTemplateIn reports whether a folder has a chat template. Read returns nil for a file that it lacks.
func HasTemplateIn(read func(name string) []byte) bool {
	return read(TemplateFile) != nil || read(templateJSONFile) != nil || gjson.GetBytes(read(settingsFile), "chat_template").String() != ""
}

// readTemplates takes each name's first template. A chat_template member is a string, or a list of named ones.
func (t *Tokenizer) readTemplates(files map[string][]byte, side sideFiles) {
	templates := map[string]string{}
	add := func(name, template string) {
		if template != "" && templates[name] == "" {
			templates[name] = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(template) // as Jinja does
		}
	}
	add("default", string(files[TemplateFile]))
	for path, text := range files {
		if name, ok := strings.CutPrefix(path, TemplateFolder+"/"); ok && name != "default.jinja" {
			add(strings.TrimSuffix(name, ".jinja"), string(text))
		}
	}
	for _, file := range []string{settingsFile, templateJSONFile} {
		member := side[file].Get("chat_template")
		add("default", member.Str)
		for _, named := range member.Array() {
			add(named.Get("name").Str, named.Get("template").Str)
		}
	}
	add("default", t.impliedTemplate)
	t.template, t.namedTemplates = templates["default"], templates
	delete(templates, "default")
}

// templateMember spells the templates as tokenizer_config.json holds them.
func (t *Tokenizer) templateMember() any {
	if len(t.namedTemplates) == 0 {
		return t.template
	}
	list := []object{{"name": "default", "template": t.template}}
	for _, name := range slices.Sorted(maps.Keys(t.namedTemplates)) {
		list = append(list, object{"name": name, "template": t.namedTemplates[name]})
	}
	return list
}

var beyondTurns = regexp.MustCompile(`tools|tool_call|documents|think|reasoning|strftime_now`)

// OnlyFramesTurns reports whether a Frame is all that the templates do. It is not for one with tools, thinking or a date.
func (t *Tokenizer) OnlyFramesTurns() bool {
	return len(t.namedTemplates) == 0 && !beyondTurns.MatchString(t.template)
}
