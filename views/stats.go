package views

import (
	"fmt"
	"slices"
)

// Stats is the pane of error figures for the selection.
type Stats struct {
	TensorRow
	Subject                    string
	MaxError, Cosine, Sparsity float64
	Substitute                 string // why the scheme is not the one asked for
	Problem                    string
	Detail                     *Detail // nil until it is measured
	DetailOf                   string  // which tensor, where the selection has several
	Layer                      int     // negative unless the selection lies in one
	Damage                     *Damage
	Focused                    bool
}

// Detail is a closer look at one tensor.
type Detail struct {
	histogram []float64
	limit     float64
	rowErrors []float64 // none for a refined tensor
	estimate  bool
}

// NewDetail takes counts of weights from -limit to limit, and each row's root mean square error if that is known.
func NewDetail(histogram []int, limit float32, rowErrors []float32, estimate bool) *Detail {
	const widestChart = 512
	rows := floats(rowErrors)
	return &Detail{floats(histogram), float64(limit), resample(rows, min(len(rows), widestChart), largest), estimate}
}

func floats[T int | float32](values []T) []float64 {
	converted := make([]float64, len(values))
	for i, value := range values {
		converted[i] = float64(value)
	}
	return converted
}

// Draw returns the pane.
func (s Stats) Draw(size Size) Block {
	room := inside(size)
	f := frame{title: "Stats", about: tensorName(s.Subject, size.W-14), focused: s.Focused}
	if s.Scheme == "" {
		return f.draw(nil, size)
	}
	f.note = firstFitting(room.W-2,
		Faint.Textf("%s  %s → %s", s.Shape, s.Source, s.Scheme), Faint.Textf("%s → %s", s.Source, s.Scheme))
	body := s.figures(room.W)
	if s.Problem != "" {
		body = Bad.Wrap(s.Problem, room.W)
	}
	body = append(body, s.Damage.ofLayer(s.Layer, room.W)...)
	if s.Substitute != "" {
		body = append(body, Faint.Wrap("* "+s.Substitute, room.W)...)
	}
	if s.Detail != nil && s.Problem == "" {
		body = append(body, s.Detail.draw(s.DetailOf, Size{W: room.W, H: room.H - len(body)})...)
	}
	return f.draw(body, size)
}

func (s Stats) figures(width int) Block {
	if s.Signal.Certainty == Pending {
		return Block{Faint.Text("measuring…")}
	}
	signal := s.Signal.figure()
	if s.Signal.Certainty == Estimated || s.Signal.Certainty == Measured {
		signal = Join(signal, Faint.Text(" dB"))
	}
	maxError := "max error"
	if width < 36 {
		maxError = "max"
	}
	return facts(width,
		fact{"SQNR", signal}, fact{maxError, Plain.Textf("%.3g", s.MaxError)},
		fact{"cos", Plain.Textf("%.5f", s.Cosine)}, fact{"zeros", Plain.Text(Percent(s.Sparsity))})
}

type fact struct {
	label string
	value Line
}

// facts lays labelled figures out in two columns.
func facts(width int, list ...fact) Block {
	cellWidth := min((width-2)/2, 22)
	var block Block
	for row := range slices.Chunk(list, 2) {
		cell := func(f fact) Line { return apart(Faint.Text(f.label), f.value, cellWidth) }
		block = append(block, spaced(min(width-2*cellWidth, 4), cell(row[0]), cell(row[1])))
	}
	return block
}

func (d *Detail) draw(of string, size Size) Block {
	if size.H < 1 {
		return nil
	}
	if len(d.rowErrors) == 0 {
		return append(Block{d.weightsTitle(of, size.W)}, d.weightsChart(Size{W: size.W, H: size.H - 1})...)
	}
	if size.H < 4 {
		return d.sparklines(size.W)[:min(size.H, 2)]
	}
	var spacer Block
	if size.H >= 10 {
		spacer = Block{nil}
	}
	rows := size.H - 2 - 2*len(spacer)
	rowsChart := max(rows/3, 1)
	return slices.Concat(
		spacer, Block{d.weightsTitle(of, size.W)},
		d.weightsChart(Size{W: size.W, H: rows - rowsChart}),
		spacer, Block{apart(Faint.Text("error by row"), Faint.Text(d.rowsScale()), size.W)},
		d.rowsChart(Size{W: size.W, H: rowsChart}))
}

func (d *Detail) weightsTitle(of string, width int) Line {
	title := Faint.Text("weights")
	if of != "" {
		title = firstFitting(width-8, Faint.Text("weights of "+of), title)
	}
	return apart(title, Faint.Textf("±%.2g", d.limit), width)
}

func (d *Detail) sparklines(width int) Block {
	size := Size{W: width - 8, H: 1}
	return Block{Join(Faint.Text("weights "), d.weightsChart(size)[0]), Join(Faint.Text("row err "), d.rowsChart(size)[0])}
}

func (d *Detail) weightsChart(size Size) Block {
	counts := resample(d.histogram, size.W, mean)
	return columnChart(counts, largest(counts), size.H, func(float64) Ink { return Accent })
}

func (d *Detail) rowsScale() string {
	switch top := largest(d.rowErrors); {
	case d.estimate:
		return "…"
	case top == 0:
		return "none"
	default:
		return fmt.Sprintf("0 … %.2g", top)
	}
}

// rowsChart is blank for an estimate, whose few rows say nothing of the outliers among the rest.
func (d *Detail) rowsChart(size Size) Block {
	if d.estimate {
		return make(Block, size.H)
	}
	worst := resample(d.rowErrors, size.W, largest)
	return columnChart(worst, largest(worst), size.H, outlierInk(mean(worst)))
}
