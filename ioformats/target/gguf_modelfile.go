package target

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"gqtui/internal/tokenizer"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/export"
	"gqtui/ioformats/folder"
)

// TakesModelfile reports whether an export of the target can have a Modelfile for Ollama.
func (g *Target) TakesModelfile() bool { return g == GGUF }

// addModelfile adds the file from which Ollama creates a model of the export, named after it.
func addModelfile(l *export.Layout, e Contents) error {
	if !e.Target.TakesModelfile() || e.SplitBytes > 0 && l.Files[0].Name != e.fileName() {
		return errors.New("a Modelfile goes only with a GGUF that is one file")
	}
	name := e.fileName()
	// Ollama takes FROM as a pattern, and has no escapes.
	if strings.ContainsAny(name, `*?[\`) || !isPlain(name) {
		return fmt.Errorf("a Modelfile cannot name %q; choose a plainer name", name)
	}
	settings, err := checkpoint.Derive(e.Checkpoint, "modelfile", func() (string, error) { return describeForOllama(e.Checkpoint) })
	if err != nil {
		return fmt.Errorf("cannot write a Modelfile: %w", err)
	}
	var text []byte
	for _, file := range l.Files { // the model, and any projector
		text = fmt.Appendf(text, "FROM \"./%s\"\n", file.Name)
	}
	text = append(text, settings...)
	l.AddFile(strings.TrimSuffix(name, folder.GGUFSuffix)+".Modelfile", int64(len(text)), [][]byte{text}, nil, nil)
	return nil
}

// isPlain reports whether a text can stand between a Modelfile's quotes.
func isPlain(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r == '"' || !unicode.IsPrint(r) })
}

// requiresJinja is the line of a Modelfile that asks for an Ollama that runs the GGUF's own chat template.
const requiresJinja = "REQUIRES 0.30.0"

// describeForOllama returns the lines of a Modelfile that give the stop tokens and the template.
func describeForOllama(c *checkpoint.Checkpoint) (string, error) {
	t, err := c.ExportedTokenizer()
	if err != nil || c.Retrieval() != nil {
		return "", err
	}
	var lines strings.Builder
	for _, id := range t.Stops() {
		if stop := t.Piece(id); isPlain(stop) {
			fmt.Fprintf(&lines, "PARAMETER stop \"%s\"\n", stop)
		}
	}
	if !t.HasTemplate() {
		return lines.String(), nil
	}
	if !t.OnlyFramesTurns() {
		return lines.String() + requiresJinja + "\n", nil
	}
	frame, err := t.Frame()
	return lines.String() + ollamaTemplate(frame), err
}

// ollamaTemplate spells a frame in Go's template language, which every Ollama
// runs. The model's text goes into string constants, so it stays text.
func ollamaTemplate(f tokenizer.Frame) string {
	var constants []any
	for _, text := range []string{f.BeforeSystem, f.AfterSystem, f.Opening, f.AfterAnswer, f.BeforeAnswer, f.Closing} {
		constants = append(constants, quotedForOllama(text))
	}
	return fmt.Sprintf(`TEMPLATE """
{{- if .System }}{{ %s }}{{ .System }}{{ %s }}
{{- else }}{{ %s }}{{ end }}
{{- $answered := false }}
{{- range .Messages }}
{{- if eq .Role "user" }}{{ if $answered }}{{ %s }}{{ end }}{{ .Content }}{{ $answered = false }}
{{- else if eq .Role "assistant" }}{{ %s }}{{ .Content }}{{ $answered = true }}{{ end }}
{{- end }}
{{- if not $answered }}{{ %s }}{{ end }}"""
`, constants...)
}

// quotedForOllama spells quotes by their code, as three in a row would end the template.
func quotedForOllama(text string) string {
	pieces := strings.Split(text, `"`)
	for i, piece := range pieces {
		pieces[i] = strings.Trim(strconv.Quote(piece), `"`)
	}
	return `"` + strings.Join(pieces, `\x22`) + `"`
}
