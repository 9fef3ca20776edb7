package target

import (
	"fmt"
	"path/filepath"

	"gqtui/internal/shell"
	"gqtui/internal/simd"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/folder"
)

func (ggufRules) commands(e Contents, files []string) []Command {
	words := []string{"llama-cli", "-m", files[0]}
	switch r := e.Checkpoint.Retrieval(); {
	case r.Ranks(): // Ollama has no rerankers
		return []Command{{"llama.cpp", shell.Line("llama-server", "-m", files[0], "--reranking")}}
	case r != nil:
		words = []string{"llama-embedding", "-m", files[0], "-p", r.QueryPrompt + "Hello"}
	case e.hasProjector():
		words = []string{"llama-mtmd-cli", "-m", files[0], "--mmproj", e.projectorPath(), "--image", anyImage, "-p", describeIt}
	}
	commands := []Command{{"llama.cpp", shell.Line(words...)}}
	if filepath.Base(files[0]) != e.fileName() { // Ollama takes no splits
		return commands
	}
	return append(commands, ollamaCommand(e, files))
}

func (e Contents) projectorPath() string {
	dir, name := filepath.Split(e.Path)
	return dir + folder.ProjectorName(name)
}

const ollamaWithJinja = "Ollama 0.30+"

// ollamaFor names the versions that run an export with its chat template. An older one
// must be told: it heeds a Modelfile's REQUIRES only when it downloads a model.
func ollamaFor(e Contents) string {
	if t, err := e.Checkpoint.ExportedTokenizer(); err == nil && t.HasTemplate() && (!e.Modelfile || !t.OnlyFramesTurns()) {
		return ollamaWithJinja
	}
	return "Ollama"
}

// ollamaCommand makes do with a bare Modelfile where the export has none.
func ollamaCommand(e Contents, files []string) Command {
	const bare = "gqtui.Modelfile"
	create := "ollama create my-model -f %s && ollama run my-model"
	if e.Checkpoint.Retrieval() != nil {
		create += " Hello"
	}
	if e.Modelfile {
		return Command{ollamaFor(e), fmt.Sprintf(create, shell.Line(files[len(files)-1]))}
	}
	from := func(path string) string {
		if filepath.IsLocal(path) {
			path = "./" + path
		}
		return "FROM " + path
	}
	words := []string{"echo", from(e.Path)}
	if e.hasProjector() {
		words = []string{"printf", `%s\n`, from(e.Path), from(e.projectorPath())}
	}
	return Command{ollamaFor(e), shell.Line(words...) + " > " + bare + " && " + fmt.Sprintf(create, bare)}
}

func (ggufRules) notes(e Contents) (notes []string) {
	c := e.Checkpoint
	if e.Modelfile && ollamaFor(e) == ollamaWithJinja {
		notes = append(notes, "The chat template does more than a Modelfile can say, so the model needs "+ollamaWithJinja+", which runs the GGUF's own.")
	}
	if c.Config != nil && c.GGUF == nil {
		notes = append(notes, windowNotes(c.Config, "llama.cpp", c.Config.WindowsInGGUF())...)
	}
	if c.Retrieval().Ranks() && c.Config.Tower.Embedding.Types != nil && c.Config.Tower.Embedding.Types.Rows() > 1 {
		notes = append(notes, "llama.cpp gives a passage the same token type as its query, so its scores differ from the original's, in any GGUF.")
	}
	return notes
}

// cacheBytes counts 16 bits a value.
func (ggufRules) cacheBytes(c *checkpoint.Checkpoint, context int) int64 {
	const batch = 512 // kept beyond a window
	return stateBytes(c.Config, 2, func(window int) int {
		if window > 0 && c.Config.WindowsInGGUF() {
			return simd.RoundUp(min(context, window+batch), cachePage)
		}
		return simd.RoundUp(context, cachePage)
	})
}
