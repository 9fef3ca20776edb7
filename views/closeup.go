package views

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A Closeup shows how one tensor is quantized.
type Closeup struct {
	Row, First                int // where the block begins
	Original, Decoded, Levels []float32
	Scale, Bias               float32

	SampledRows int
	Errors      []int
	ErrorLimit  float32
	Columns     []float32 // the root mean square of each
}

// Draw returns the charts, and under them the block's table.
func (c Closeup) Draw(size Size) Block {
	const headings = 7
	values := c.values(size.W)
	height := max((size.H-headings-len(values))/2, min((size.H-9)/3, 4), 2)
	half := Size{W: (size.W - 3) / 2, H: max(size.H-headings-len(values)-height, height) + 2}
	return slices.Concat(
		Beside(c.errors(half).Fit(Size{W: half.W + 3, H: half.H}), c.channels(half).Fit(half)), Block{nil},
		c.levels(Size{W: size.W, H: height}), Block{nil}, values)
}

func (c Closeup) errors(size Size) Block {
	counts := resample(floats(c.Errors), size.W, mean)
	return slices.Concat(
		Block{apart(Strong.Text("Error"), Faint.Textf("in %d rows", c.SampledRows), size.W)},
		columnChart(counts, largest(counts), size.H-2, func(float64) Ink { return Accent }),
		Block{apart(Faint.Textf("%.2g", -c.ErrorLimit), Faint.Textf("%.2g", c.ErrorLimit), size.W)})
}

// outlierRatio is how many times the median a column must be to stand out.
const outlierRatio = 2

func (c Closeup) channels(size Size) Block {
	columns := floats(c.Columns)
	order := make([]int, len(columns))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(columns[b], columns[a]) })
	median := cmp.Or(columns[order[len(order)/2]], mean(columns))
	outliers := Faint.Textf("none is over %d× the median", outlierRatio)
	var named Line
	for _, column := range order {
		ratio := columns[column] / median
		named = spaced(2, named, Join(Plain.Textf("%d ", column), Warn.Text(Ratio(ratio))))
		if !(ratio > outlierRatio) || named.Width() > size.W-len("outliers ") {
			break
		}
		outliers = Join(Faint.Text("outliers "), named)
	}
	peaks := resample(columns, size.W, largest)
	return slices.Concat(
		Block{apart(Strong.Text("Input channels"), Faint.Textf("rms 0 … %.2g", largest(peaks)), size.W)},
		columnChart(peaks, largest(peaks), size.H-2, outlierInk(max(median, mean(peaks)))), Block{outliers})
}

// levels stacks the block's weights over the levels that they were rounded to.
func (c Closeup) levels(size Size) Block {
	if size.W < 1 {
		return nil
	}
	both := floats(slices.Concat(c.Original, c.Decoded))
	low, high := slices.Min(both), slices.Max(both)
	counts := make([]float64, size.W)
	at := func(value float32) int { return place((float64(value)-low)/(high-low), size.W) }
	for _, value := range c.Original {
		counts[at(value)]++
	}
	axis := slices.Repeat(Border.Text("─"), size.W)
	for _, value := range c.Decoded {
		axis[at(value)] = Good.Text("▲")[0]
	}
	where := Faint.Textf("  row %d, columns %d–%d", c.Row, c.First, c.First+len(c.Original)-1)
	return slices.Concat(
		Block{apart(Join(Strong.Text("Block"), where), Join(Accent.Text("▄"), Faint.Text(" weights  "), Good.Text("▲"), Faint.Text(" levels in use")), size.W)},
		columnChart(counts, max(largest(counts), float64(size.H)/3), size.H, func(float64) Ink { return Accent }),
		Block{axis, apart(Faint.Textf("%.3g", low), Faint.Textf("%.3g", high), size.W)})
}

func (c Closeup) values(width int) Block {
	const cellWidth, between = 34, 3
	across := max((width+between)/(cellWidth+between), 1)
	down := (len(c.Original) + across - 1) / across
	var parts []Block
	for from := 0; from < len(c.Original); from += down {
		part := Block{Faint.Textf("%6s %10s %10s %5s", "column", "weight", "stored", "code")}
		for i := from; i < min(from+down, len(c.Original)); i++ {
			code := "—"
			if c.Levels != nil {
				code = fmt.Sprintf("%.4g", c.Levels[i])
			}
			part = append(part, Join(Faint.Textf("%6d", c.First+i), Plain.Textf(" %10s %10s ", weight(c.Original[i]), weight(c.Decoded[i])), Good.Text(code).fitRight(5)))
		}
		parts = append(parts, part.Fit(Size{W: cellWidth + min(between, width-len(parts)*(cellWidth+between)-cellWidth), H: down + 1}))
	}
	if c.Levels == nil {
		return Beside(parts...)
	}
	rule := fmt.Sprintf("stored = code × %.4g", c.Scale)
	if c.Bias > 0 {
		rule += fmt.Sprintf(" + %.4g", c.Bias)
	} else if c.Bias < 0 {
		rule += fmt.Sprintf(" − %.4g", -c.Bias)
	}
	return append(Block{Plain.Text(rule)}, Beside(parts...)...)
}

func weight(value float32) string {
	if magnitude := math.Abs(float64(value)); magnitude >= 100 || magnitude < 1e-4 && value != 0 {
		return fmt.Sprintf("%.2e", value)
	}
	return fmt.Sprintf("%.5f", value)
}
