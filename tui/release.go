package tui

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/internal/publish"
	"gqtui/ioformats/target"
	"gqtui/views"
)

func (m *model) openRelease() {
	if m.export != nil {
		m.dialog = m.export.dialog
		return
	}
	dir := newPathField("Folder", m.exportDir+plan.Stem(m.Checkpoint)+"-release", "")
	sizes := newField("Sizes", strings.Join(m.plan.Target().Ladder, ","), "such as 230MB,4.5bpw,q8_0")
	const about = "Writes each size for the plan's target, scores it, and adds a model card. It takes the plan's calibration, and none of its edits."
	m.dialog = newForm("Release", about, func() (tea.Cmd, error) {
		job := backend.Release{Model: m.Model, Dir: dir.path(), Recipe: m.plan.SharedRecipe(), Context: backend.UsualContextOf(m.Checkpoint)}
		if job.Dir == "" {
			return nil, errNoPath
		}
		list := sizes.text()
		if list == strings.Join(m.plan.Target().Ladder, ",") { // so that what is too small for the model is passed over
			list = ""
		}
		var err error
		if job.Rungs, err = publish.ParseLadder(list, []*target.Target{m.plan.Target()}); err != nil {
			return nil, err
		}
		m.export = &runningExport{longJob: m.newLongJob(job, "Releasing", job.Dir), job: backend.Export{Path: job.Dir}, isRelease: true}
		m.export.errand, m.dialog = m.work.Begin("The release in "+plan.Absolute(job.Dir)), m.export.dialog
		return nil, nil
	}, dir, sizes)
}

func (m *model) releaseFinished(e *runningExport, watched bool) {
	wrote := fmt.Sprintf("Wrote %s, with %d files", e.job.Path, len(e.released.Files))
	m.written = append(m.written, wrote+". To upload it:\n"+strings.Join(e.released.Uploads, "\n")+"\n")
	if !watched {
		m.say(wrote)
		return
	}
	m.dialog = newNote("Released", func(width int) views.Block {
		var models views.Block
		for _, model := range e.released.Models {
			line := model.Path
			if model.Score != nil {
				line += "  " + views.Measure + " " + views.KL(model.Score.Damage)
			}
			models = append(models, labelled(views.Bytes(model.Bytes), views.Plain, line, width)...)
		}
		notes := paragraph(views.Warn, strings.Join(e.released.Notes, "\n"))(width)
		return separated(views.Good.Wrap("✓ "+wrote, width), models, notes, labelled("Upload", views.Plain, strings.Join(e.released.Uploads, "\n"), width))
	})
	for _, upload := range e.released.Uploads {
		m.dialog.commands = append(m.dialog.commands, target.Command{Runtime: "hf", Line: upload})
	}
}
