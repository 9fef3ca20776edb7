package tui

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"gqtui/internal/plan"
	"gqtui/internal/saved"
	"gqtui/quant"
	"gqtui/views"
)

// restore begins where the model's saved work ends, and then does what the command line asks.
func (m *model) restore() {
	m.plans = make([]*plan.Plan, len(m.work.Steps))
	m.plans[m.work.At], m.kept = &m.work.Plan, []plan.Plan{m.work.Plan}
	m.adopt(m.work.Plan)
	switch {
	case m.work.Copied:
		m.say("Going on from a copy of another explorer's work")
	case m.work.Others != nil:
		m.say(m.naming("Restored your latest work; {snapshots} has other explorers' plans"))
	case m.work.Restored:
		m.say(m.naming("Restored your work" + when(m.work.At > 0, "; {undo} undoes")))
	case m.Checkpoint.Config != nil && m.Checkpoint.Config.Hidden%quant.Q4_K.Block != 0 && m.plan.Target().Holds(quant.Q4_K.Name):
		m.say(fmt.Sprintf("This model is %d wide, and K-quants need a multiple of 256", m.Checkpoint.Config.Hidden))
	}
	news := slices.Concat(m.work.Notes, m.collectOutcomes())
	if len(m.elsewhere) > 0 {
		m.tell("Still running", []string{strings.Join(m.elsewhere, "\n"), "An earlier gqtui goes on with this. You will be told when it ends."})
		m.waitingNote = m.dialog
	}
	switch {
	case m.Budget.IsSet():
		m.startFit(*m.Asked, m.Pinned, m.Budget, nil)
	case m.Asked != nil && !m.Asked.Equal(m.plan):
		m.kept = append(m.kept, *m.Asked)
		m.change(*m.Asked, "the command line's plan")
	}
	if m.Asked != nil {
		news = append(news, m.Asked.Notes()...)
	}
	m.tell("Before you go on", news)
}

// tell shows some paragraphs, if there are any, over whatever is open.
func (m *model) tell(title string, paragraphs []string) {
	if len(paragraphs) > 0 {
		note := newNote(title, paragraph(views.Plain, strings.Join(paragraphs, "\n\n")))
		m.dialog, note.back = note, m.dialog
	}
}

// collectOutcomes says what became of the jobs of explorers that lost their terminal, and applies their fits.
func (m *model) collectOutcomes() (news []string) {
	var ended []saved.Outcome
	ended, m.elsewhere = m.work.Collect()
	for _, outcome := range ended {
		if outcome.Result == "" {
			outcome.Result = outcome.Job + " was cut off before it ended. Start it again; what it had calibrated and refined is kept."
		}
		if outcome.Edit != nil {
			if fitted, err := outcome.Edit.Plan.Restore(m.Checkpoint); err == nil && !fitted.Equal(m.plan) {
				m.change(fitted, outcome.Edit.Name)
				outcome.Result += m.naming(" It is now the plan; {undo} undoes that.")
			}
		}
		news = append(news, outcome.Result)
	}
	return news
}

// timeToLook says that the jobs of other explorers may have ended.
type timeToLook struct{}

func (m *model) look() tea.Cmd {
	news := m.collectOutcomes()
	if len(m.elsewhere) == 0 {
		m.dismiss(m.waitingNote)
	}
	m.tell("From an earlier gqtui", news)
	return m.lookLater()
}

func (m *model) lookLater() tea.Cmd {
	if len(m.elsewhere) == 0 {
		return nil
	}
	return tea.Tick(time.Second, func(time.Time) tea.Msg { return timeToLook{} })
}

// record saves a change at once, and says so the first time that it cannot.
func (m *model) record(change saved.Change) {
	if m.work.Record(change); m.work.Err != nil && !m.warnedUnsaved {
		m.warnedUnsaved = true
		m.tell("Your work is not being saved", []string{
			m.work.Err.Error(), m.naming("Set XDG_STATE_HOME to a folder that you can write to. Until then, {save} saves the plan as a recipe."),
		})
	}
}

// change makes a plan the current one, as one step to undo.
func (m *model) change(next plan.Plan, about string) {
	if next.Equal(m.plan) {
		m.warn("No change: the plan already has " + about)
		return
	}
	m.record(saved.Change{Edit: &saved.Step{Name: about, Plan: next.State()}})
	m.plans = append(m.plans[:m.work.At], &next)
	m.moveTo(next, about)
}

// travel undoes a step or redoes one.
func (m *model) travel(by int) {
	to, about := m.work.At+by, "Undid "+m.work.Steps[m.work.At].Name
	if by > 0 {
		about = "Redid " + m.work.Steps[to].Name
	}
	if m.plans[to] == nil {
		restored, err := m.work.Steps[to].Plan.Restore(m.Checkpoint)
		if err != nil {
			m.report("That step cannot be restored", err)
			return
		}
		m.plans[to] = &restored
	}
	m.record(saved.Change{Move: by})
	m.moveTo(*m.plans[to], about)
}

func (m *model) moveTo(next plan.Plan, about string) {
	before, last := m.totals.TensorBytes, m.plan
	m.adopt(next)
	if growth := m.totals.TensorBytes - before; growth != 0 {
		about = fmt.Sprintf("%s: %s", about, views.Change(growth))
	}
	if effects := m.effects(); effects != nil && last.Target() == next.Target() {
		about += predictedChange(effects, last, next)
	}
	if excess := m.overBudget(m.fileSize.expected(m.totals)); excess != "" {
		m.warn(about + "; " + excess)
	} else {
		m.say(about)
	}
}

// predictedChange gives an edit's change in KL, and in the speed of decoding on the target's first processor.
func predictedChange(effects plan.Effects, from, to plan.Plan) (text string) {
	if change := effects.KL(to) - effects.KL(from); change != 0 {
		text = fmt.Sprintf(", %s ~%s%s", views.Measure, cmp.Or(when(change < 0, "−"), "+"), views.SmallKL(math.Abs(change)))
	}
	if before, after := from.Speeds(), to.Speeds(); len(before) > 0 && len(after) > 0 {
		if percent := math.Round(100 * (after[0].Decoding/before[0].Decoding - 1)); percent != 0 {
			text += fmt.Sprintf(", speed %s%.0f%%", cmp.Or(when(percent < 0, "−"), "+"), math.Abs(percent))
		}
	}
	return text
}

// overBudget says by how much a size passes the budget that the plan was fitted to, if it does.
func (m *model) overBudget(bytes int64) string {
	room := m.plan.Room()
	return when(room > 0 && bytes > room && m.plan.IsEdited(), views.Bytes(bytes-room)+" over budget")
}
