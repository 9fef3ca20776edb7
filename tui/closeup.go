package tui

import (
	"fmt"
	"slices"

	"gqtui/backend"
	"gqtui/views"
)

// A closeup is the detail of one tensor.
type closeup struct {
	job     backend.JobID
	asked   backend.Magnify
	shown   *views.Closeup
	problem string
}

func (m *model) openCloseup() {
	here := m.list.here()
	if len(here) == 0 || m.figures.planned[here[0]] == nil {
		m.warn("There are no weights here to look at")
		return
	}
	t := m.Checkpoint.Tensors[here[0]]
	m.closeup = closeup{asked: backend.Magnify{Plan: m.plan, Tensor: t.Index}}
	m.magnify(0, 0)
	title := fmt.Sprintf("%s  %s  %s → %s", m.list.labels[t.Index].name, views.Shape(t.Shape), t.Scheme, schemeName(m.plan.Choice(t.Index)))
	m.dialog = &dialog{scope: inCloseup, title: title, wide: true, text: func(width int) views.Block {
		switch c := m.closeup; {
		case c.problem != "":
			return views.Bad.Wrap(c.problem, width)
		case c.shown == nil:
			return views.Faint.Wrap("measuring…", width)
		default:
			return c.shown.Draw(views.Size{W: width, H: m.room().H - 2})
		}
	}}
}

func (m *model) magnify(row, col int) {
	c, t := &m.closeup, m.Checkpoint.Tensors[m.closeup.asked.Tensor]
	c.asked.Row, c.asked.Col = moved(row, 0, t.Rows()), moved(col, 0, t.Cols())
	c.job = m.Worker.Submit(c.asked)
}

func (m *model) stepRow(by int) { m.magnify(m.closeup.asked.Row+by, m.closeup.asked.Col) }

func (m *model) stepBlock(by int) {
	if c := m.closeup; c.shown != nil {
		m.magnify(c.asked.Row, c.asked.Col+by*len(c.shown.Original))
	}
}

func (m *model) goToOutlier() {
	if c := m.closeup; c.shown != nil {
		m.magnify(c.asked.Row, slices.Index(c.shown.Columns, slices.Max(c.shown.Columns)))
	}
}

func (c *closeup) take(report backend.Report) {
	if r, ok := report.(backend.Closeup); ok {
		c.problem, c.shown = "", &views.Closeup{
			Row: c.asked.Row, First: r.First, Original: r.Original, Decoded: r.Decoded, Levels: r.Levels, Scale: r.Scale, Bias: r.Bias,
			SampledRows: r.Rows, Errors: r.Errors, ErrorLimit: r.ErrorLimit, Columns: r.Columns,
		}
	}
	if err := failure(report); err != nil {
		c.problem = err.Error()
	}
}
