package tui

import (
	"context"
	"slices"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/internal/saved"
	"gqtui/ioformats/target"
	"gqtui/views"
)

// manyTensors is the count beyond which whatever is not asked for must not go over them all.
const manyTensors = 10_000

type model struct {
	Session
	ctx       context.Context
	size      views.Size
	alone     bool        // the terminal has gone
	collector *time.Timer // nil unless there are very many tensors

	plan          plan.Plan
	shares        []plan.Share // of every tensor
	totals        plan.Totals
	work          *saved.Journal
	plans         []*plan.Plan // of the work's steps, once they have been needed
	kept          []plan.Plan  // those that a recipe or an export holds
	warnedUnsaved bool
	elsewhere     []string // the long jobs of other explorers
	recipePath    string

	list        *list
	sourceWidth int
	order       order
	shade       views.Shade
	filter      *field
	filtering   bool
	picker      picker
	side        sidePanes
	prompt      prompt
	focus       pane
	zoomed      bool
	notice      views.Notice

	dialog, lastForm, exportForm, quitMenu, waitingNote *dialog

	figures    figures
	derived    derived
	watching   watching
	fileSize   fileSize
	damage     damage
	closeup    closeup
	comparison comparison
	rival      *rival
	checklist  checklist
	export     *runningExport
	exportDir  string   // where the last one went
	written    []string // what became of each export, to be printed on leaving

	calibrations map[calibrationKey]backend.Calibrated
	calibration  calibrationKey // the plan's
	declined     calibrationKey // stopped or failed, so not to be started unasked
	tuning       *tuning
	sensitivity  sensitivity
	fitForm      *fitForm
	lastFit      *backend.Fit // with the plan that it gave
	forecast     forecast
	curve        curve
}

func newModel(ctx context.Context, s Session) *model {
	m := &model{
		Session: s, ctx: ctx, filter: newField("", "", ""), prompt: newPrompt(), figures: newFigures(len(s.Checkpoint.Tensors)),
		calibrations: map[calibrationKey]backend.Calibrated{}, sensitivity: sensitivity{effects: map[*target.Target]plan.Effects{}},
	}
	if views.Measure = s.Checkpoint.Measure(); s.Checkpoint.Retrieval() != nil {
		m.prompt.input.hint = "a query " + passageMark + " a passage " + passageMark + " another passage"
	}
	var listing sync.WaitGroup
	listing.Go(func() { m.list, m.sourceWidth = newList(s.Checkpoint.Tensors), sourceWidth(s.Checkpoint) })
	m.work, m.recipePath = saved.Open(s.Model, plan.Opening(s.Checkpoint)), plan.Stem(m.Checkpoint)+".toml"
	listing.Wait()
	if m.restore(); s.Against != nil {
		m.rival = &rival{path: s.AgainstName, Checkpoint: s.Against}
		if m.dialog == nil {
			m.compareWithRival()
		}
	}
	return m
}

// An outcome is what a command leaves to be done, once it has worked beside the keys.
type outcome func()

// adopt makes a plan the current one, and everything that was worked out from the last one stale.
func (m *model) adopt(next plan.Plan) {
	m.figures.follow(next, next.ChangedFrom(m.plan))
	m.plan, m.shares, m.calibration = next, next.Shares(m.list.all), calibrationOf(next)
	m.totals, m.derived = sum(m.shares), derived{}
	m.picker.stale, m.watching.stale, m.fileSize.stale, m.prompt.stale = true, true, true, true
	m.damage.asked = false
}

func (m *model) Init() tea.Cmd {
	m.makeWay()
	return tea.Batch(m.askBackground(), m.lookLater())
}

// makeWay holds the worker back for as long as it takes to answer, await the next frame and draw it.
func (m *model) makeWay() {
	m.Worker.MakeWay(12 * time.Millisecond)
	m.collectInAPause()
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		m.typeText(msg)
	case tea.MouseWheelMsg:
		m.scroll(msg)
	case tea.MouseClickMsg:
		cmd = m.click(msg.Mouse())
	case tea.WindowSizeMsg:
		m.size = views.Size{W: msg.Width, H: msg.Height}
	case tea.BackgroundColorMsg:
		m.suitBackground(msg)
	case []backend.Event:
		cmd = m.receive(msg)
	case signalled:
		cmd = m.leave()
	case hungUp:
		m.alone, cmd = true, tea.Quit
	case timeToLook:
		cmd = m.look()
	case outcome:
		msg()
	}
	return m, tea.Batch(cmd, m.follow())
}

func (m *model) View() tea.View { return m.view(m.draw()) }

// follow points the worker at whatever the last message changed.
func (m *model) follow() tea.Cmd {
	cmd := m.followSelection()
	m.askCalibration()
	m.watch()
	m.askDamage()
	m.askSensitivity()
	m.askForecast()
	m.dropComparison()
	m.askSize()
	return tea.Batch(cmd, m.dialog.fillIn())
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
		case event.Job == m.checklist.theirJob:
			m.checklist.takeTheirs(event.Report)
		case event.Job == m.checklist.job:
			m.checklist.take(event.Report)
		case event.Job == m.sensitivity.job:
			if m.sensitivity.take(event.Report) {
				m.derived, m.picker.stale = derived{}, true
			}
		case event.Job == m.closeup.job:
			m.closeup.take(event.Report)
		case event.Job == m.comparison.job:
			m.comparisonReport(event.Report)
		case event.Job == m.forecast.job:
			m.forecast.take(event.Report)
		case event.Job == m.curve.job:
			m.curveReport(event.Report)
		case m.tuning != nil && event.Job == m.tuning.id:
			m.tuningReport(event.Report)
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
