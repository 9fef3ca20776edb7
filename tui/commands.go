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
	return command + when(job.Modelfile, " --modelfile")
}

func (m *model) commandBlock(command string, width int) views.Block {
	const mostLines = 4
	block := labelled("Command", views.Faint, command[:min(len(command), (mostLines+1)*width*utf8.UTFMax)], width)
	if len(block) > mostLines {
		block = append(block[:mostLines-1], labelled("", views.Faint, "… the whole is printed when you quit", width)...)
	}
	return block
}

func (m *model) copyCommand() tea.Cmd {
	return m.copy(m.command(backend.Export{Plan: m.plan, Path: m.defaultExportPath()}))
}

// copy uses OSC 52, which reaches the user's own machine through SSH.
func (m *model) copy(command string) tea.Cmd {
	m.say("Sent the command to your terminal's clipboard")
	return tea.SetClipboard(views.Safe(command))
}

func (m *model) openCopying() {
	menu := newMenu("Copy which command?", "")
	for _, c := range m.dialog.commands {
		menu.choices = append(menu.choices, newChoice(c.runtime, c.command, func() tea.Cmd { return m.copy(c.command) }))
	}
	m.dialog, menu.back = menu, m.dialog
}

// A use is how a runtime runs an export.
type use struct{ runtime, command string }

// uses is empty for an export that no runtime takes as it is.
func uses(job backend.Export, written backend.Exported) []use {
	path, isModel := plan.ShellWord(job.Path), job.Plan.Checkpoint().Config != nil
	isFolder := filepath.Ext(job.Path) != ".safetensors"
	switch target := job.Plan.Target(); {
	case !isModel:
	case target == ioformats.GGUF && len(written.Files) > 1 && !job.Modelfile:
		return []use{{"llama.cpp", "llama-cli -m " + plan.ShellWord(written.Files[0])}}
	case target == ioformats.GGUF:
		return []use{{"llama.cpp", "llama-cli -m " + path}, {"Ollama", ollamaCommand(job, written)}}
	case target == ioformats.MLX && isFolder:
		return []use{{"mlx-lm", "mlx_lm.generate --model " + path + " --prompt Hello"}}
	case target == ioformats.CompressedTensors && isFolder:
		return []use{{"vLLM", "vllm serve " + path}}
	}
	return nil
}

// ollamaCommand makes do with a bare Modelfile where the export has none. Ollama then guesses the chat template.
func ollamaCommand(job backend.Export, written backend.Exported) string {
	const bare, create = "gqtui.Modelfile", "ollama create my-model -f %s && ollama run my-model"
	if job.Modelfile {
		return fmt.Sprintf(create, plan.ShellWord(written.Files[len(written.Files)-1]))
	}
	return "echo " + plan.ShellWord("FROM "+when(filepath.IsLocal(job.Path), "./")+job.Path) + " > " + bare + " && " + fmt.Sprintf(create, bare)
}
