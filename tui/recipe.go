package tui

import (
	"errors"
	"os"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gqtui/internal/plan"
	"gqtui/views"
)

var errNoPath = errors.New("type a path")

func (m *model) openSaveRecipe() { m.saveRecipeThen(nil) }

// saveRecipeThen asks where to save the plan, and goes on with next once it is saved.
func (m *model) saveRecipeThen(next tea.Cmd) {
	file := newPathField("File", m.recipePath, "")
	save := func() (tea.Cmd, error) {
		if err := m.plan.Recipe().Save(file.path()); err != nil {
			return nil, err
		}
		m.recipePath, m.kept = file.text(), append(m.kept, m.plan)
		m.say("Saved the recipe to " + file.text())
		return next, nil
	}
	m.dialog = newForm("Save the recipe", "A recipe is TOML that you can edit, and it carries over to other models of the family.",
		func() (tea.Cmd, error) {
			if file.text() == "" {
				return nil, errNoPath
			}
			if _, err := os.Lstat(file.path()); err == nil {
				return nil, m.confirmReplacingRecipe(file.path(), save)
			}
			return save()
		}, file)
}

// confirmReplacingRecipe lets only a recipe be replaced, so that a slip cannot cost a model.
func (m *model) confirmReplacingRecipe(path string, save func() (tea.Cmd, error)) error {
	if !strings.HasSuffix(strings.ToLower(path), ".toml") {
		return errors.New(path + " exists and is not a .toml file; choose another path")
	}
	m.confirmReplacing(path, m.lastForm, func() tea.Cmd {
		cmd, err := save()
		if err != nil {
			m.report("The recipe was not saved", err)
		}
		return cmd
	})
	return nil
}

// confirmReplacing asks before a path is replaced. Declining returns to the form.
func (m *model) confirmReplacing(path string, form *dialog, replace func() tea.Cmd) {
	m.dialog = newMenu("Replace it?", path+" already exists.",
		newChoice("Choose another path", "", func() tea.Cmd {
			m.dialog = form
			return nil
		}),
		newChoice("Replace it", "the old one stays until the new one is whole", replace))
}

func (m *model) openLoadRecipe() {
	file := newPathField("From", "", "a recipe, a quantized model or its hub id")
	if _, err := os.Stat(m.recipePath); err == nil {
		file.set(m.recipePath)
	}
	m.dialog = newForm("Open a recipe", m.naming("It replaces the plan as one edit, which {undo} undoes."), func() (tea.Cmd, error) {
		if file.text() == "" {
			return nil, errNoPath
		}
		m.dialog = m.lastForm
		m.say("Reading " + file.text() + "…")
		form, path := m.lastForm, file.path()
		return func() tea.Msg { // it may have to come from the hub
			var loaded plan.Plan
			recipe, err := plan.Load(m.ctx, path)
			if err == nil {
				loaded, err = plan.Resolve(m.Checkpoint, recipe)
			}
			return outcome(func() { m.takeRecipe(form, path, loaded, err) })
		}, nil
	}, file)
}

func (m *model) takeRecipe(form *dialog, path string, loaded plan.Plan, err error) {
	if !m.showing(form) {
		return // it was closed meanwhile
	}
	m.notice = views.Notice{}
	if err != nil {
		form.problem = err.Error()
		return
	}
	m.closeDialog()
	m.kept = append(m.kept, loaded)
	m.change(loaded, "recipe "+path)
	m.tell("How the recipe applied", loaded.Notes())
}
