package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
	"github.com/tidwall/gjson"

	"gqtui/internal/child"
)

// A Dialogue is a finished conversation, as a data set holds it.
type Dialogue struct {
	Turns []Turn
	Tools json.RawMessage `json:",omitempty"`
}

// A Turn is a message with whatever else a template may read, such as tool_calls.
type Turn struct {
	Message
	Extra map[string]json.RawMessage `json:",omitempty"`
}

// Size returns about how many bytes the dialogue has.
func (d Dialogue) Size() int {
	size := len(d.Tools)
	for _, turn := range d.Turns {
		size += len(turn.Role) + len(turn.Content)
		for _, value := range turn.Extra {
			size += len(value)
		}
	}
	return size
}

// A Transcript is a dialogue as the model would read it, or else why its template refuses that one.
type Transcript struct{ Text, Refusal string }

// Transcribe puts dialogues through the chat template, all in one child process.
// With no template, each turn is a paragraph that begins with its role.
func (t *Tokenizer) Transcribe(dialogues []Dialogue) ([]Transcript, error) {
	if !t.HasTemplate() || len(dialogues) == 0 {
		transcripts := make([]Transcript, len(dialogues))
		for i, d := range dialogues {
			transcripts[i].Text = d.plain()
		}
		return transcripts, nil
	}
	transcripts, err := transcribeJob.Run(transcription{t.conversation(nil), t.namedTemplates["tool_use"], dialogues})
	if err != nil {
		return nil, fmt.Errorf("the chat template failed: %w", err)
	}
	for i, transcript := range transcripts {
		if t.addBOS && transcript.Refusal == "" && !strings.HasPrefix(transcript.Text, t.tokens[t.bos]) {
			transcripts[i].Text = t.tokens[t.bos] + transcript.Text
		}
	}
	return transcripts, nil
}

func (d Dialogue) plain() string {
	var text strings.Builder
	for _, turn := range d.Turns {
		fmt.Fprintf(&text, "%s: %s%s\n\n", turn.Role, turn.Content, turn.Extra["tool_calls"])
	}
	return text.String()
}

type transcription struct {
	Setting      conversation // with no messages
	ToolTemplate string       // for dialogues with tools, if the model has one
	Dialogues    []Dialogue
}

var transcribeJob = child.Job[transcription, []Transcript]{Name: "chat-transcripts", Limit: templateTime, Work: transcription.work}

func init() { transcribeJob.Serve() }

func (job transcription) work() ([]Transcript, error) {
	child.LimitMemory(job.Setting.Memory)
	usual, err := newScribe(job.Setting.Template, job.Setting)
	if err != nil {
		return nil, err
	}
	forTools := usual
	if job.ToolTemplate != "" {
		if forTools, err = newScribe(job.ToolTemplate, job.Setting); err != nil {
			return nil, err
		}
	}
	transcripts := make([]Transcript, len(job.Dialogues))
	for i, d := range job.Dialogues {
		s := usual
		if d.Tools != nil {
			s = forTools
		}
		text, err := s.write(d)
		if err != nil && len(d.Turns) > 1 && d.Turns[0].Role == "system" {
			text, err = s.write(d.withoutSystem())
		}
		if transcripts[i].Text = text; err != nil {
			transcripts[i].Refusal = err.Error()
		}
	}
	return transcripts, nil
}

// withoutSystem has the system message lead the first turn, for a template that has no place for it.
func (d Dialogue) withoutSystem() Dialogue {
	system := d.Turns[0].Content
	d.Turns = slices.Clone(d.Turns[1:])
	d.Turns[0].Content = system + "\n\n" + d.Turns[0].Content
	return d
}

// A scribe writes dialogues with one template.
type scribe struct {
	template   *jinja.Template
	variables  map[string]jinja.Value
	takesParts bool
}

func newScribe(source string, setting conversation) (*scribe, error) {
	template, err := compileTemplate(source)
	if err != nil {
		return nil, err
	}
	s := &scribe{template: template, variables: setting.variables(false), takesParts: setting.takesParts(template)}
	s.variables["add_generation_prompt"] = jinja.NewBool(false)
	s.variables["strftime_now"] = jinja.NewCallable("strftime_now", fixedDate)
	return s, nil
}

// fixedDate stands in for today, so that a recipe gives the same bytes tomorrow. It is Llama 3.1's default.
func fixedDate(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	if len(args) != 1 || !args[0].IsString() {
		return jinja.Undefined(), errors.New("strftime_now takes a format")
	}
	return jinja.NewString(strings.NewReplacer(
		"%Y", "2024", "%y", "24", "%m", "07", "%B", "July", "%b", "Jul", "%d", "26", "%-d", "26", "%A", "Friday", "%a", "Fri",
		"%H", "12", "%M", "00", "%S", "00",
	).Replace(args[0].AsString())), nil
}

var usualRoles = []string{"system", "user", "assistant", "tool"}

func (s *scribe) write(d Dialogue) (string, error) {
	messages := make([]jinja.Value, len(d.Turns))
	for i, turn := range d.Turns {
		var content any = turn.Content
		if s.takesParts {
			content = contentParts(turn.Content, 0)
		}
		messages[i] = jinja.FromGoValue(map[string]any{"role": turn.Role, "content": content})
		for _, key := range slices.Sorted(maps.Keys(turn.Extra)) {
			messages[i].AsDict().Set(key, orderedValue(gjson.ParseBytes(turn.Extra[key])))
		}
	}
	variables := maps.Clone(s.variables)
	variables["messages"], variables["tools"] = jinja.NewList(messages), orderedValue(gjson.ParseBytes(d.Tools))
	text, err := renderTemplate(s.template, variables, d.Size())
	if err != nil {
		return "", err
	}
	for _, turn := range d.Turns { // many templates pass over a role that they do not know
		if !slices.Contains(usualRoles, turn.Role) && !strings.Contains(text, strings.TrimSpace(turn.Content)) {
			return "", fmt.Errorf("it has no place for the role %.40q", turn.Role)
		}
	}
	return text, nil
}

// orderedValue keeps the order of keys, which shows where a template prints a tool as JSON.
func orderedValue(value gjson.Result) jinja.Value {
	switch {
	case value.IsObject():
		dict := jinja.NewDict()
		for key, member := range value.ForEach {
			dict.AsDict().Set(key.Str, orderedValue(member))
		}
		return dict
	case value.IsArray():
		list := jinja.NewList(nil)
		for _, item := range value.ForEach {
			list.AsList().Append(orderedValue(item))
		}
		return list
	case value.Type == gjson.Number:
		return jinja.FromGoValue(json.Number(value.Raw))
	}
	return jinja.FromGoValue(value.Value())
}
