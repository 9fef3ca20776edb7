package tui

import (
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/views"
)

type model struct {
	Session
	ctx      context.Context
	sections []section
	colors   colorprofile.Profile
	theme    views.Theme
	size     views.Size

	plan         plan.Plan
	totals       plan.Totals
	past, future []edit
	kept         []plan.Plan // those that can be had again after quitting
	recipePath   string

	list        *list
	sourceWidth int
	order       order
	filter      *field
	filtering   bool
	picker      picker
	prompt      prompt
	focus       pane
	zoomed      bool
	notice      views.Notice

	dialog, lastForm, exportForm, quitMenu *dialog

	figures   figures
	derived   derived
	watching  watching
	fileSize  fileSize
	damage    damage
	export    *export
	exportDir string   // where the last one went
	written   []string // what became of each export, to be printed on leaving
}

func newModel(ctx context.Context, s Session) *model {
	m := &model{
		Session: s, ctx: ctx, sections: actionTable(),
		colors: detectColors(), theme: views.BasicTheme(),
		kept: []plan.Plan{s.Plan},
		list: newList(s.Checkpoint.Tensors), sourceWidth: sourceWidth(s.Checkpoint),
		filter: newField("", "", ""), prompt: newPrompt(), figures: newFigures(len(s.Checkpoint.Tensors)),
	}
	m.recipePath = m.fileStem() + ".toml"
	m.adopt(s.Plan)
	m.showNotes()
	return m
}

// adopt makes a plan the current one, and everything that was worked out from the last one stale.
func (m *model) adopt(next plan.Plan) {
	m.plan, m.totals = next, next.Totals()
	m.derived = derived{}
	m.figures.follow(next)
	m.picker.stale, m.watching.stale, m.fileSize.stale, m.prompt.stale = true, true, true, true
	m.damage.asked = false
}

func (m *model) Init() tea.Cmd {
	if m.colors < colorprofile.ANSI256 {
		return m.listen
	}
	return tea.Batch(m.listen, tea.RequestBackgroundColor)
}

// listen waits for the worker's next batch of events.
func (m *model) listen() tea.Msg {
	if events, open := <-m.Worker.Events(); open {
		return events
	}
	return nil
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		m.typeText(msg)
	case tea.WindowSizeMsg:
		m.size = views.Size{W: msg.Width, H: msg.Height}
	case tea.BackgroundColorMsg:
		if m.theme = views.LightTheme(); msg.IsDark() {
			m.theme = views.DarkTheme()
		}
	case []backend.Event:
		cmd = tea.Batch(m.receive(msg), m.listen)
	case signalled:
		cmd = m.leave()
	case recipeLoaded:
		m.takeRecipe(msg)
	case picker:
		m.takePicker(msg)
	}
	return m, tea.Batch(cmd, m.follow())
}

func (m *model) View() tea.View {
	view := tea.NewView(m.theme.Render(m.draw()))
	view.AltScreen = true
	return view
}

// follow points the worker at whatever the last message changed.
func (m *model) follow() tea.Cmd {
	cmd := m.followSelection()
	m.watch()
	m.askSize()
	m.askDamage()
	return cmd
}

// receive hands each event to the part of the screen that waits for it.
func (m *model) receive(events []backend.Event) (cmd tea.Cmd) {
	for _, event := range events {
		if m.figures.take(event.Report) {
			continue
		}
		switch {
		case event.Job == m.watching.job:
			m.watchReport(event.Report)
		case event.Job == m.fileSize.job:
			m.sizeReport(event.Report)
		case event.Job == m.damage.job:
			m.damage.take(event.Report)
		case event.Job == m.prompt.job:
			m.prompt.take(event.Report)
		case m.export != nil && event.Job == m.export.id:
			cmd = m.exportReport(event.Report)
		}
	}
	return cmd
}

func (m *model) say(text string)  { m.notice = views.Notice{Text: text} }
func (m *model) warn(text string) { m.notice = views.Notice{Text: text, Problem: true} }

// report shows an error in full, which the footer has no room for.
func (m *model) report(title string, err error) {
	m.dialog = newNote(title, paragraph(views.Bad, err.Error()))
}

func (m *model) focusTensors() { m.focus = tensorsPane }

// sample returns at most n of the tensors, evenly spread, so that a row's cost has a bound.
func sample(tensors []int, n int) []int {
	if len(tensors) <= n {
		return slices.Clone(tensors)
	}
	picked := make([]int, n)
	for i := range picked {
		picked[i] = tensors[i*len(tensors)/n]
	}
	return picked
}
