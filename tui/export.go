package tui

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
	"gqtui/ioformats"
	"gqtui/views"
)

// An export is one that is running.
type export struct {
	id       backend.JobID
	job      backend.Export
	started  time.Time
	done     float64
	result   backend.Exported
	thenQuit bool // if it succeeds
	leaving  bool // however it ends
}

var notInFileNames = regexp.MustCompile(`[^\pL\pN_.]+`)

// fileStem turns the model's name, which may come from its metadata, into a plain file name.
func (m *model) fileStem() string {
	const longest = 48
	name := []rune(notInFileNames.ReplaceAllString(m.Checkpoint.Name, "-"))
	if stem := strings.Trim(string(name[:min(len(name), longest)]), "-."); stem != "" {
		return stem
	}
	return "export"
}

func (m *model) defaultExportPath() string {
	mix := notInFileNames.ReplaceAllString(m.plan.Name(), "-")
	return m.exportDir + m.fileStem() + "-" + mix + m.plan.Target().Suffix(m.Checkpoint)
}

func (m *model) openExport() {
	if m.export != nil {
		m.dialog = &dialog{scope: inExport, title: "Exporting", text: m.exportProgress}
		return
	}
	path, split := newField("Path", m.defaultExportPath(), ""), newField("Split at", "", "a size such as 5GB, if you want parts")
	form := newForm("Export", "", nil, path, split)
	form.text = func(width int) views.Block {
		job, _ := m.exportJob(path, split)
		return m.describeExport(job, width)
	}
	form.submit = func() (tea.Cmd, error) {
		job, err := m.exportJob(path, split)
		if err == nil {
			m.startExport(job)
		}
		return nil, err
	}
	m.dialog, m.exportForm = form, form
}

func (m *model) pathInExportForm() string {
	if m.showing(m.exportForm) {
		return m.dialog.fields[0].path()
	}
	return ""
}

func (m *model) exportJob(path, split *field) (backend.Export, error) {
	job := backend.Export{Plan: m.plan, Path: path.path()}
	if job.Path == "" {
		return job, errNoPath
	}
	var err error
	if split.text() != "" {
		job.SplitBytes, err = views.ParseBytes(split.text())
	}
	return job, err
}

func labelled(label string, ink views.Ink, text string, width int) views.Block {
	return views.Labelled(views.Faint.Text(label), fieldLabelWidth, ink.Wrap(text, width-fieldLabelWidth))
}

func (m *model) describeExport(job backend.Export, width int) views.Block {
	size := "~" + views.Bytes(m.fileSize.bytes)
	if m.fileSize.exact && job.SplitBytes == 0 {
		size = exactSize(m.fileSize.bytes)
	}
	target := fmt.Sprintf("%s, for %s", job.Plan.Target().Name, targetUsers[job.Plan.Target()])
	block := labelled("Target", views.Plain, target, width)
	block = append(block, labelled("Plan", views.Plain, fmt.Sprintf("%s; %s", job.Plan.Name(), job.Plan.Method()), width)...)
	block = append(block, labelled("Size", views.Plain, size, width)...)
	if m.fileSize.problem != "" && m.dialog.problem == "" {
		return append(block, labelled("Problem", views.Bad, m.fileSize.problem, width)...)
	}
	return append(block, m.commandBlock(job, width)...)
}

func exactSize(bytes int64) string {
	return fmt.Sprintf("%s (%s bytes)", views.Bytes(bytes), views.Integer(bytes))
}

func (m *model) command(job backend.Export) string {
	command := job.Plan.Command(m.Model, job.Path)
	if job.SplitBytes > 0 {
		command += fmt.Sprintf(" --split %d", job.SplitBytes)
	}
	return command
}

func (m *model) commandBlock(job backend.Export, width int) views.Block {
	const mostLines = 5
	block := labelled("Command", views.Faint, m.command(job), width)
	if len(block) > mostLines {
		block = append(block[:mostLines-1], labelled("", views.Faint, "… the whole is printed when you quit", width)...)
	}
	return block
}

func (m *model) startExport(job backend.Export) {
	m.export = &export{id: m.Worker.Submit(job), job: job, started: time.Now()}
	m.openExport()
}

func (m *model) exportProgress(width int) views.Block {
	return append(views.Plain.Wrap(m.export.job.Path, width), views.Progress(m.export.done, width))
}

func (m *model) cancelExport() { m.Worker.Cancel(m.export.id) }

func (m *model) exportReport(report backend.Report) tea.Cmd {
	e := m.export
	switch r := report.(type) {
	case backend.Progress:
		e.done = float64(r.Done) / float64(max(r.Total, 1))
	case backend.Exported:
		e.result = r
	case backend.Done:
		watched := m.scope() == inExport || m.showing(m.quitMenu)
		if m.export = nil; watched {
			m.closeDialog()
		}
		if r.Err != nil {
			m.exportFailed(e, failure(r))
		} else {
			m.exportFinished(e, watched)
		}
		if e.leaving || e.thenQuit && watched && r.Err == nil {
			return tea.Quit
		}
	}
	return nil
}

func (m *model) exportFailed(e *export, err error) {
	switch {
	case e.leaving:
		m.written = append(m.written, "The export to "+e.job.Path+" was cancelled.\n")
	case err == nil:
		m.warn("The export was cancelled; nothing was written")
	case errors.Is(err, ioformats.ErrExists):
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

func (m *model) exportFinished(e *export, watched bool) {
	wrote := fmt.Sprintf("Wrote %s, %s", e.job.Path, exactSize(e.result.Bytes))
	if len(e.result.Files) > 1 {
		wrote += fmt.Sprintf(" in %d files", len(e.result.Files))
	}
	m.kept = append(m.kept, e.job.Plan)
	m.exportDir, _ = filepath.Split(strings.TrimRight(e.job.Path, "/"))
	m.written = append(m.written, wrote+".\nThis command writes it again:\n"+m.command(e.job)+"\n")
	if !watched {
		m.say(wrote)
		return
	}
	took := time.Since(e.started).Seconds()
	m.dialog = newNote("Exported", func(width int) views.Block {
		return separated(views.Good.Wrap(fmt.Sprintf("✓ %s in %.1f s", wrote, took), width), m.commandBlock(e.job, width))
	})
}
