package tui

import (
	"fmt"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
	"gqtui/views"
)

// command returns the one that writes an export again.
func (m *model) command(job backend.Export) string {
	if fit := m.lastFit; fit != nil && fit.Plan.Equal(job.Plan) && job.SplitBytes == 0 && !job.Modelfile { // those two would count towards the budget
		return job.Plan.FitCommand(m.Model, job.Path, fit.Budget, nil)
	}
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
		menu.choices = append(menu.choices, newChoice(c.Runtime, c.Line, func() tea.Cmd { return m.copy(c.Line) }))
	}
	m.dialog, menu.back = menu, m.dialog
}
