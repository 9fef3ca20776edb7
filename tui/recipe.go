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

// recipeLoaded is the outcome of reading a recipe, which may have come from the hub.
type recipeLoaded struct {
	form *dialog
	path string
	plan plan.Plan
	err  error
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
		loaded := recipeLoaded{form: m.lastForm, path: file.path()}
		return func() tea.Msg {
			recipe, err := plan.Load(m.ctx, loaded.path)
			if loaded.err = err; err == nil {
				loaded.plan, loaded.err = plan.Resolve(m.Checkpoint, recipe)
			}
			return loaded
		}, nil
	}, file)
}

func (m *model) takeRecipe(loaded recipeLoaded) {
	if !m.showing(loaded.form) {
		return // the form was closed meanwhile
	}
	m.notice = views.Notice{}
	if loaded.err != nil {
		m.dialog.problem = loaded.err.Error()
		return
	}
	m.closeDialog()
	m.kept = append(m.kept, loaded.plan)
	m.change(loaded.plan, "recipe "+loaded.path)
	m.tell("How the recipe applied", loaded.plan.Notes())
}
