package tokenizer

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ardanlabs/jinja"

	"gqtui/internal/child"
)

// Limits on a chat template. Its output may also repeat the messages twice.
const (
	maxTemplateBytes  = 1 << 20
	maxTemplateOutput = 1 << 20
	templateTime      = 10 * time.Second
)

// maxTemplateMemory is a variable so that a test need not fill it.
var maxTemplateMemory = 512 << 20

// A Message is one turn of a conversation.
type Message struct {
	Role    string // "system", "user" or "assistant"
	Content string
}

// contentParts spells a message as the templates of multimodal models take it.
func contentParts(text string, images int) []any {
	return append(slices.Repeat([]any{map[string]any{"type": "image"}}, images), map[string]any{"type": "text", "text": text})
}

// HasTemplate reports whether the model has a chat template.
func (t *Tokenizer) HasTemplate() bool { return t.template != "" }

// Chat returns the tokens that ask the model for the next turn. The template
// places BOS itself.
func (t *Tokenizer) Chat(messages []Message) ([]int32, error) {
	return t.ChatWithThinking(messages, DefaultThinking)
}

// ChatWithThinking is Chat with the template's switch for thinking set.
func (t *Tokenizer) ChatWithThinking(messages []Message, thinking Thinking) ([]int32, error) {
	text, err := t.Render(messages, thinking, 0)
	if err != nil {
		return nil, err
	}
	return t.appendText(nil, text)
}

// Render returns the text that asks for the next turn. So many images come before the first user's words.
func (t *Tokenizer) Render(messages []Message, thinking Thinking, images int) (string, error) {
	c := t.conversation(messages)
	if err := t.setThinking(&c, thinking); err != nil {
		return "", err
	}
	if c.Images = images; !t.HasTemplate() {
		return "", errors.New("the model has no chat template; prompt it with --raw")
	}
	go func() { _, _ = t.model() }() // built while the template renders; appendText reports its error
	text, err := c.run()
	if err != nil {
		return "", fmt.Errorf("%w; prompt without it with --raw", err)
	}
	return text, nil
}

func (t *Tokenizer) conversation(messages []Message) conversation {
	c := conversation{Template: t.template, Messages: messages, Variables: map[string]any{}, Memory: maxTemplateMemory}
	for name, text := range t.specialTexts() {
		c.Variables[name] = text
	}
	return c
}

func (c conversation) run() (string, error) {
	text, err := renderJob.Run(c)
	if err != nil {
		return "", fmt.Errorf("the chat template failed: %w", err)
	}
	return text, nil
}

// specialTexts spells the special tokens, under transformers' names for them.
func (t *Tokenizer) specialTexts() map[string]string {
	texts := map[string]string{}
	for name, id := range map[string]int32{"bos_token": t.bos, "eos_token": t.eos, "unk_token": t.unknown, "pad_token": t.padding} {
		if t.has(id) {
			texts[name] = t.tokens[id]
		}
	}
	return texts
}

type conversation struct {
	Template  string
	Messages  []Message
	Images    int
	Variables map[string]any // strings and booleans
	Memory    int
}

// A template is a program from the model's author, and the engine can neither
// be interrupted nor bound its memory, so it runs in a process of its own.
var renderJob = child.Job[conversation, string]{Name: "chat-template", Limit: templateTime, Work: func(c conversation) (string, error) {
	child.LimitMemory(c.Memory)
	return c.render()
}}

func init() { renderJob.Serve() }

// transformers' generation tags mark text for training, and render their body.
var generationTag = regexp.MustCompile(`(\{%-?\s*)(end)?generation(\s*-?%\})`)

func compileTemplate(source string) (*jinja.Template, error) {
	if len(source) > maxTemplateBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxTemplateBytes)
	}
	// Jinja drops a template's final newline.
	source = generationTag.ReplaceAllStringFunc(strings.TrimSuffix(source, "\n"), func(tag string) string {
		return strings.NewReplacer("endgeneration", "endif", "generation", "if true").Replace(tag)
	})
	template, err := jinja.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("%.300q", err.Error())
	}
	return template, nil
}

func renderTemplate(template *jinja.Template, variables map[string]jinja.Value, messageBytes int) (string, error) {
	text, err := template.RenderValues(variables)
	if err != nil {
		return "", fmt.Errorf("%.300q", err.Error())
	}
	if limit := maxTemplateOutput + 2*messageBytes; len(text) > limit {
		return "", fmt.Errorf("it wrote more than %d bytes", limit)
	}
	return text, nil
}

func (c conversation) render() (string, error) {
	template, err := compileTemplate(c.Template)
	if err != nil {
		return "", err
	}
	size := 0
	for _, message := range c.Messages {
		size += len(message.Content)
	}
	return renderTemplate(template, c.variables(c.Images > 0 || c.takesParts(template)), size)
}

// takesParts reports whether a template reads content only as a list of parts, as some multimodal ones do.
func (c conversation) takesParts(template *jinja.Template) bool {
	c.Messages = plainTurns[:1]
	writes := func(asParts bool) bool {
		text, _ := renderTemplate(template, c.variables(asParts), 0)
		return strings.Contains(text, plainTurns[0].Content)
	}
	return !writes(false) && writes(true)
}

func (c conversation) variables(asParts bool) map[string]jinja.Value {
	messages, images := make([]any, len(c.Messages)), c.Images
	for i, message := range c.Messages {
		var content any = message.Content
		if asParts && message.Role == "user" {
			content, images = contentParts(message.Content, images), 0
		} else if asParts {
			content = contentParts(message.Content, 0)
		}
		messages[i] = map[string]any{"role": message.Role, "content": content}
	}
	variables := map[string]any{"messages": messages, "add_generation_prompt": true, "tools": nil, "documents": nil}
	maps.Copy(variables, c.Variables)
	return jinja.FromGoValue(variables).AsDict().Data
}
