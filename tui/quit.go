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
	stay := doing("Stay", "", func() {})
	switch {
	case m.export != nil:
		m.dialog = newMenu("Quit?", "An export is running.",
			newChoice("Finish it, then quit", "", m.quitAfterExport),
			newChoice("Cancel it and quit", "nothing is left of it", m.leave), stay)
	case m.tuning != nil && m.tuning.errand != nil:
		m.dialog = newMenu("Quit?", m.tuning.name+" is running.", newChoice("Stop it and quit", "it resumes when you ask again", m.leave), stay)
	case m.unsaved() && m.work.Err != nil:
		m.dialog = newMenu("Quit?", "Your edits could not be saved, and are in no export and no recipe.",
			newChoice("Quit", "prints the command that reproduces the plan", m.leave),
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

// signalled says that the process was told to end.
type signalled struct{}

// hungUp says that the terminal has gone.
type hungUp struct{}

// leave quits without a question, once a running export has been cleared away.
func (m *model) leave() tea.Cmd {
	if m.export == nil {
		return tea.Quit
	}
	m.export.leaving = true
	m.Worker.Cancel(m.export.id)
	return nil
}

func (m *model) quitOrClose() tea.Cmd {
	if !m.showing(m.quitMenu) {
		m.closeDialog()
		return nil
	}
	m.dialog.cursor = 0
	return m.takeChoice()
}

func (m *model) interrupt() tea.Cmd {
	if m.tooSmall() || m.showing(m.quitMenu) {
		return m.leave()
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
	if !m.unsaved() {
		return text
	}
	if m.work.Err == nil {
		text += "Your work is saved for the next start."
	} else {
		text += "The plan was not saved."
	}
	return text + " This command exports it:\n" + m.plan.Command(m.Model, m.defaultExportPath()) + "\n"
}
