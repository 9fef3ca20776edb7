package tui

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/ioformats/export"
	"gqtui/ioformats/target"
	"gqtui/quant"
	"gqtui/views"
)

// A runningExport is an export job, and what is to follow it.
type runningExport struct {
	*longJob
	job      backend.Export
	result   backend.Exported
	thenQuit bool // if it succeeds
	leaving  bool // however it ends

	isRelease bool // then job has only the path
	released  backend.Released
}

func (m *model) defaultExportPath() string {
	mix := plan.Plain(m.plan.Name())
	if m.plan.IsFitted() {
		mix = views.Bits(m.totals.BitsPerWeight()) + "bpw"
	}
	return m.exportDir + plan.Stem(m.Checkpoint) + "-" + mix + m.plan.Target().Suffix(m.Checkpoint)
}

func (m *model) openExport() {
	if m.export != nil {
		m.dialog = m.export.dialog
		return
	}
	form := newForm("Export", "", nil, newPathField("Path", m.defaultExportPath(), ""), newField("Split at", "", "a size such as 5GB, if you want parts"))
	if m.plan.Target().TakesModelfile() && m.Checkpoint.Config != nil {
		form.fields = append(form.fields, newSwitchField("Modelfile", false, "adds one with the chat template, for Ollama"))
	}
	if m.Checkpoint.HasVision() && m.plan.Target().RunsWithoutVision {
		form.fields = append(form.fields, newSwitchField(noVisionLabel, m.plan.NoVision(), "leaves the vision tower out"))
	}
	form.text = func(width int) views.Block {
		job, _ := m.exportJob(form.fields)
		return m.describeExport(job, width)
	}
	form.submit = func() (tea.Cmd, error) {
		job, err := m.exportJob(form.fields)
		if err == nil {
			m.startExport(job)
		}
		return nil, err
	}
	if m.plan.Method() == quant.Calibrated {
		form.tuning = m.plan.Tuning
	}
	m.dialog, m.exportForm = form, form
}

func (m *model) pathInExportForm() string {
	if m.showing(m.exportForm) {
		return m.dialog.fields[0].path()
	}
	return ""
}

const noVisionLabel = "Text only"

func (m *model) exportJob(fields []*field) (job backend.Export, err error) {
	job = backend.Export{Plan: m.plan, Path: fields[0].path()}
	if job.Path == "" {
		return job, errNoPath
	}
	if split := fields[1].text(); split != "" {
		job.SplitBytes, err = views.ParseBytes(split)
	}
	for _, f := range fields[2:] {
		if yes := f.isYes(); f.label == noVisionLabel {
			job.Plan = job.Plan.WithVision(!yes)
		} else {
			job.Modelfile = yes
		}
	}
	return job, err
}

func (m *model) describeExport(job backend.Export, width int) views.Block {
	size := "~" + views.Bytes(m.fileSize.bytes+job.Plan.Totals().TensorBytes-m.totals.TensorBytes)
	if m.fileSize.exact && job.Plan.NoVision() == m.plan.NoVision() && job.SplitBytes == 0 && !job.Modelfile {
		size = exactSize(m.fileSize.bytes)
	}
	target := fmt.Sprintf("%s, for %s", job.Plan.Target().Name, job.Plan.Target().Users)
	block := labelled("Target", views.Plain, target, width)
	block = append(block, labelled("Plan", views.Plain, fmt.Sprintf("%s; %s", job.Plan.Name(), job.Plan.Method()), width)...)
	block = append(block, labelled("Size", views.Plain, size, width)...)
	if verdict := m.calibrated().Verdict(job.Plan); verdict != "" {
		block = append(block, labelled("Quality", views.Good, verdict, width)...)
	}
	for _, warning := range job.Plan.Export(job.Path).Warnings() {
		block = append(block, labelled("", views.Warn, warning, width)...)
	}
	if excess := m.overBudget(m.fileSize.bytes); excess != "" {
		block = append(block, labelled("", views.Warn, excess+", after the edits since the fit", width)...)
	}
	if free := m.fileSize.free; free > m.fileSize.bytes {
		block = append(block, labelled("Free space", views.Plain, views.Bytes(free), width)...)
	} else if free > 0 {
		block = append(block, labelled("Free space", views.Bad, views.Bytes(free)+", which is too little", width)...)
	}
	first := slices.IndexFunc(m.forecast.stages, func(c backend.Cost) bool { return c.Stage.Encodes() })
	if job.Plan.Refined().Refinement() != job.Plan.Refinement() && first >= 0 {
		block = append(block, drawForecast(m.forecast.stages[first:], width)...)
	}
	if m.fileSize.problem != "" && m.dialog.problem == "" {
		return append(block, labelled("Problem", views.Bad, m.fileSize.problem, width)...)
	}
	if len(m.list.all) > manyTensors {
		why := "is slow to work out for so many tensors, so it is shown after the export. To repeat the plan without it, close this, save a recipe with {save}, and pass that to gqtui quantize --recipe."
		return append(block, labelled("Command", views.Faint, m.naming(why), width)...)
	}
	return append(block, m.commandBlock(m.command(job), width)...)
}

func exactSize(bytes int64) string {
	return fmt.Sprintf("%s (%s bytes)", views.Bytes(bytes), views.Integer(bytes))
}

func (m *model) startExport(job backend.Export) {
	m.export = &runningExport{longJob: m.newLongJob(job, "Exporting", job.Path), job: job}
	m.export.errand = m.work.Begin("The export to " + plan.Absolute(job.Path))
	m.openExport()
}

func (m *model) exportReport(report backend.Report) tea.Cmd {
	e := m.export
	switch e.take(report); r := report.(type) {
	case backend.Exported:
		e.result = r
	case backend.Releasing:
		e.dialog.title = fmt.Sprintf("Releasing, step %d of %d: %s", r.Done+1, r.Total, r.Step)
	case backend.Released:
		e.released, e.result.Path = r, e.job.Path
		for _, file := range r.Files {
			e.result.Bytes += file.Bytes
		}
	case backend.Done:
		watched := m.showing(e.dialog) || m.showing(m.quitMenu)
		m.export = nil
		m.dismiss(e.dialog)
		m.dismiss(m.quitMenu)
		e.errand.End(e.outcome(r), nil)
		switch {
		case r.Err != nil:
			m.exportFailed(e, failure(r))
		case e.isRelease:
			m.releaseFinished(e, watched)
		default:
			m.exportFinished(e, watched)
		}
		if e.leaving || e.thenQuit && watched && r.Err == nil {
			return tea.Quit
		}
	}
	return nil
}

// outcome is for a later start, which may be in another folder.
func (e *runningExport) outcome(done backend.Done) string {
	path := plan.Absolute(e.job.Path)
	switch err := failure(done); {
	case err != nil:
		return fmt.Sprintf("The export to %s failed: %v", path, err)
	case done.Err != nil:
		return "The export to " + path + " was cancelled."
	}
	return strings.Join(append([]string{fmt.Sprintf("The export to %s has finished: %s.", plan.Absolute(e.result.Path), exactSize(e.result.Bytes))}, e.notices...), " ")
}

func (m *model) exportFailed(e *runningExport, err error) {
	switch {
	case e.leaving:
		m.written = append(m.written, "The export to "+e.job.Path+" was cancelled.\n")
	case e.isRelease && err == nil:
		m.warn("The release was stopped; asking again resumes it")
	case e.isRelease:
		m.report("The release failed", err)
	case err == nil:
		m.warn("The export was cancelled; nothing was written")
	case errors.Is(err, export.ErrExists):
		m.confirmReplacing(e.job.Path, m.exportForm, func() tea.Cmd {
			e.job.Force = true
			m.startExport(e.job)
			return nil
		})
	case m.dialog == nil && e.job.Plan.Equal(m.plan):
		m.dialog, m.exportForm.problem = m.exportForm, "Nothing was written: "+err.Error()
	default:
		m.report("The export failed", err)
	}
}

func (m *model) exportFinished(e *runningExport, watched bool) {
	wrote := fmt.Sprintf("Wrote %s, %s", e.result.Path, exactSize(e.result.Bytes))
	if len(e.result.Files) > 1 {
		wrote += fmt.Sprintf(" in %d files", len(e.result.Files))
	}
	m.kept = append(m.kept, e.job.Plan)
	m.exportDir, _ = filepath.Split(strings.TrimRight(e.job.Path, "/"))
	command, ways := m.command(e.job), e.result.Commands
	m.written = append(m.written, "This command writes "+e.job.Path+" again:\n"+command+"\n\n", wrote+".\n")
	for _, way := range ways {
		m.written = append(m.written, "To run it in "+way.Runtime+":\n"+way.Line+"\n")
	}
	if !watched {
		m.say(wrote)
		m.tell("The export has finished", e.notices)
		return
	}
	wrote = fmt.Sprintf("✓ %s in %.1f s", wrote, time.Since(e.started).Seconds())
	m.dialog = newNote("Exported", func(width int) views.Block {
		var running views.Block
		for _, way := range ways {
			running = append(running, labelled(way.Runtime, views.Plain, way.Line, width)...)
		}
		notices := paragraph(views.Warn, strings.Join(e.notices, "\n"))(width)
		return separated(views.Good.Wrap(wrote, width), notices, running, m.commandBlock(command, width))
	})
	m.dialog.commands = slices.Concat(ways, []target.Command{{Runtime: "gqtui", Line: command}})
}
