package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
	"gqtui/internal/checks"
	"gqtui/internal/plan"
	"gqtui/views"
)

// A checklist is the state of the dialog that runs the checks.
type checklist struct {
	path          string // of the user's own, or empty for the built-in ones
	job, theirJob backend.JobID

	progress        backend.Progress
	results, before []backend.CheckResult // of this run, and of the one before it
	theirs          []backend.CheckResult // of any rival
	problem         string
}

func cannotCheck(m *model) string {
	return cmp.Or(cannotRun(m), when(m.Checkpoint.Retrieval() != nil, "Checks are for a model that writes text"))
}

// start reads the file each time, so that it can be edited meanwhile.
func (c *checklist) start(w *backend.Worker, p plan.Plan, r *rival, path string) (_ *dialog, err error) {
	list := checks.Builtin()
	if path != "" {
		if list, err = plan.ReadChecks(path); err != nil {
			return nil, err
		}
	}
	if c.results != nil {
		c.before = c.results
	}
	w.Cancel(c.job)
	w.Cancel(c.theirJob)
	*c = checklist{path: path, before: c.before, job: w.Submit(backend.Check{Plan: p, Checks: list}), progress: backend.Progress{Stage: backend.Loading}}
	if r != nil {
		c.theirJob = w.Submit(backend.Check{Against: r.Checkpoint, Checks: list})
	}
	d := newNote("Checks", c.draw)
	d.wide = true
	return d, nil
}

func (m *model) runChecks() {
	d, err := m.checklist.start(m.Worker, m.plan, m.rival, m.checklist.path)
	if m.dialog = d; err != nil {
		m.report("The checks cannot be read", err)
	}
}

func (m *model) openChecksFile() {
	file := newPathField("From", m.checklist.path, "a TOML file; empty takes the built-in checks")
	m.dialog = newForm("Your own checks", "Each [[check]] has a prompt, and any of system, contains, matches and json.", func() (tea.Cmd, error) {
		d, err := m.checklist.start(m.Worker, m.plan, m.rival, file.path())
		m.dialog = cmp.Or(d, m.dialog)
		return nil, err
	}, file)
}

func (c *checklist) take(report backend.Report) {
	switch r := report.(type) {
	case backend.Progress:
		c.progress = r
	case backend.Checked:
		c.results = r.Results
	}
	if err := failure(report); err != nil {
		c.problem = err.Error()
	}
}

func (c *checklist) takeTheirs(report backend.Report) {
	if checked, ok := report.(backend.Checked); ok {
		c.theirs = checked.Results
	} else if err := failure(report); err != nil {
		c.problem = err.Error()
	}
}

func (c *checklist) draw(width int) views.Block {
	switch {
	case c.problem != "":
		return views.Bad.Wrap(c.problem, width)
	case c.results == nil:
		done := float64(c.progress.Done) / float64(max(c.progress.Total, 1))
		return views.Labelled(views.Key.Text(c.progress.Stage.String()), fieldLabelWidth, views.Block{views.Progress(done, width-fieldLabelWidth)})
	}
	var list, details views.Block
	broken := 0
	for i, r := range c.results {
		ink, remarks := views.Faint, r.Remarks()
		if r.IsBroken() {
			ink, broken, details = views.Bad, broken+1, separated(details, drawParting(r, width))
		} else if r.Quantized.Failure == "" {
			ink = views.Good
		}
		if at := slices.IndexFunc(c.before, func(b backend.CheckResult) bool { return b.Name == r.Name }); at >= 0 && c.before[at].Outcome() != r.Outcome() {
			remarks = append(remarks, "new since the last run")
		}
		var theirs views.Line
		if c.theirs != nil {
			theirs = views.Faint.Text("theirs: " + c.theirs[i].Outcome()).Fit(len("theirs: both fail  "))
		}
		line := views.Join(theirs, views.Plain.Text(r.Name+"  "), views.Warn.Text(strings.Join(remarks, "; "))).Fit(max(width-fieldLabelWidth, 0))
		list = append(list, views.Labelled(ink.Text(r.Outcome()), fieldLabelWidth, views.Block{line})...)
	}
	summary := views.Good.Wrap("The plan passes every check that the original passes.", width)
	if broken > 0 {
		summary = views.Bad.Wrap(fmt.Sprintf("The plan breaks %d of %d checks.", broken, len(c.results)), width)
	}
	return separated(summary, list, details)
}

func drawParting(r backend.CheckResult, width int) views.Block {
	block := views.Strong.Wrap(r.Name, width)
	if r.Shared != "" {
		block = append(block, labelled("Both", views.Faint, r.Shared, width)...)
	}
	return slices.Concat(block, labelled("Original", views.Plain, strings.TrimPrefix(r.Original.Text, r.Shared), width),
		labelled("Quantized", views.Warn, strings.TrimPrefix(r.Quantized.Text, r.Shared), width))
}
