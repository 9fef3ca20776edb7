package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
)

// unsaved reports whether the plan is in no recipe and no export, and is not the one opened with.
func (m *model) unsaved() bool { return !slices.ContainsFunc(m.kept, m.plan.Equal) }

// quit leaves, but asks first where that would lose something.
func (m *model) quit() tea.Cmd {
	stay := newChoice("Stay", "", func() tea.Cmd { return nil })
	leave := func() tea.Cmd { return tea.Quit }
	switch {
	case m.export != nil:
		m.dialog = newMenu("Quit?", "An export is running.",
			newChoice("Finish it, then quit", "", m.quitAfterExport),
			newChoice("Cancel it and quit", "nothing is left of it", leave), stay)
	case m.unsaved():
		m.dialog = newMenu("Quit?", "Your edits are in no export and no recipe.",
			newChoice("Quit", "prints the command that reproduces the plan", leave),
			newChoice("Save a recipe and quit", "", func() tea.Cmd {
				m.saveRecipeThen(tea.Quit)
				return nil
			}), stay)
	default:
		return tea.Quit
	}
	m.quitMenu = m.dialog
	return nil
}

func (m *model) askingToQuit() bool { return m.dialog != nil && m.dialog == m.quitMenu }

func (m *model) quitOrClose() tea.Cmd {
	if !m.askingToQuit() {
		m.closeDialog()
		return nil
	}
	m.dialog.cursor = 0
	return m.takeChoice()
}

func (m *model) interrupt() tea.Cmd {
	if m.tooSmall() || m.askingToQuit() {
		return tea.Quit
	}
	return m.quit()
}

func (m *model) quitAfterExport() tea.Cmd {
	if m.export == nil {
		return m.quit()
	}
	m.export.thenQuit = true
	m.openExport()
	return nil
}

// farewell is what stays in the terminal afterwards, so that no way out loses work silently.
func (m *model) farewell() string {
	text := strings.Join(m.written, "")
	if m.export != nil {
		text += "The export to " + m.export.job.Path + " was stopped before its end.\n"
	}
	if m.unsaved() {
		text += "The plan was not saved. This command exports it:\n" +
			m.plan.Command(m.Model, m.defaultExportPath()) + "\n"
	}
	return text
}
