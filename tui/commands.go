package tui

import (
	"fmt"
	"path/filepath"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/ioformats"
	"gqtui/views"
)

// command returns the one that writes an export again.
func (m *model) command(job backend.Export) string {
	command := job.Plan.Command(m.Model, job.Path)
	if job.SplitBytes > 0 {
		command += fmt.Sprintf(" --split %d", job.SplitBytes)
	}
	return command
}

func (m *model) commandBlock(command string, width int) views.Block {
	const mostLines = 4
	block := labelled("Command", views.Faint, command[:min(len(command), (mostLines+1)*width*utf8.UTFMax)], width)
	if len(block) > mostLines {
		block = append(block[:mostLines-1], labelled("", views.Faint, "… the whole is printed when you quit", width)...)
	}
	return block
}

// copyCommand uses OSC 52, which reaches the user's own machine through SSH.
func (m *model) copyCommand() tea.Cmd {
	command := m.command(backend.Export{Plan: m.plan, Path: m.defaultExportPath()})
	if m.dialog != nil {
		command = m.dialog.command
	}
	m.say("Sent the command to your terminal's clipboard")
	return tea.SetClipboard(views.Safe(command))
}

// A use is how a runtime runs an export.
type use struct{ runtime, command string }

// uses is empty for an export that no runtime takes as it is.
func uses(job backend.Export, written backend.Exported) []use {
	path, isModel := plan.ShellWord(job.Path), job.Plan.Checkpoint().Config != nil
	isFolder := filepath.Ext(job.Path) != ".safetensors"
	switch target := job.Plan.Target(); {
	case !isModel:
	case target == ioformats.GGUF && len(written.Files) > 1:
		return []use{{"llama.cpp", "llama-cli -m " + plan.ShellWord(written.Files[0])}}
	case target == ioformats.GGUF:
		return []use{
			{"llama.cpp", "llama-cli -m " + path},
			{"Ollama", "echo " + plan.ShellWord("FROM "+absolute(job.Path)) + " > gqtui.Modelfile && ollama create my-model -f gqtui.Modelfile && ollama run my-model"},
		}
	case target == ioformats.MLX && isFolder:
		return []use{{"mlx-lm", "mlx_lm.generate --model " + path + " --prompt Hello"}}
	case target == ioformats.CompressedTensors && isFolder:
		return []use{{"vLLM", "vllm serve " + path}}
	}
	return nil
}
