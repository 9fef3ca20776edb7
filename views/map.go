package views

import (
	"slices"
	"strconv"
	"strings"
)

// A Shade is what the map's cells show.
type Shade int

// The shades.
const (
	ByBits Shade = iota
	ByError
	ByEffect
	ShadeCount
)

func (s Shade) String() string { return [...]string{"bits", "error", "effect on " + Measure}[s] }

// A Cell is the tensors of one role in one layer.
type Cell struct {
	Present, Marked bool
	BitsPerWeight   float64
	Signal          Signal
	Effect          Effect
}

// A MapRow is one role. A tensor outside the layers has a row of one cell.
type MapRow struct {
	Name  string
	Cells []Cell
}

// Map is the pane of roles by layers. Each cell is a bar, so it reads without colour too.
type Map struct {
	Rows       []MapRow
	Layers     []int // the number of each column
	Row, Col   int   // Row is negative where the map is only to look at
	Shade      Shade
	Subject    *TensorRow // the cell under the cursor
	Marked     int
	Focused    bool
	mostEffect float64
}

// A grid is where the map's cells lie within its pane.
type grid struct {
	nameWidth  int
	cell       Size
	top, left  int // the first row and column in sight
	rows, cols int
}

func (m Map) grid(size Size) grid {
	room, g := inside(size), grid{}
	for _, row := range m.Rows {
		g.nameWidth = max(g.nameWidth, len(row.Name)+3)
	}
	g.nameWidth = min(g.nameWidth, max(room.W-len(m.Layers), 11), room.W/2)
	width, height := room.W-g.nameWidth, max(room.H-2, 1)
	g.cell = Size{W: min(max(width/len(m.Layers), 1), 5), H: min(max(height/len(m.Rows), 1), 4)}
	g.rows, g.cols = min(height/g.cell.H, len(m.Rows)), min(width/g.cell.W, len(m.Layers))
	g.top, g.left = Centred(m.Row, len(m.Rows), g.rows), Centred(m.Col, len(m.Layers), g.cols)
	return g
}

// MapHeight returns the tallest map of so many rows that fits a height without scrolling or a gap, or 0.
func MapHeight(rows, height int) int {
	const border, tallestCell = 4, 3
	if each := min((height-border)/rows, tallestCell); each > 0 {
		return each*rows + border
	}
	return 0
}

// CellAt returns the row and column at a place in the pane. They may lie outside the map.
func (m Map) CellAt(size Size, x, y int) (row, col int) {
	g := m.grid(size)
	return g.top + max(y-2, 0)/g.cell.H, g.left + max(x-2-g.nameWidth, 0)/g.cell.W
}

// Draw returns the pane.
func (m Map) Draw(size Size) Block {
	for _, row := range m.Rows {
		for _, cell := range row.Cells {
			if len(row.Cells) > 1 { // an embedding would dwarf the layers
				m.mostEffect = max(m.mostEffect, cell.Effect.KL)
			}
		}
	}
	g := m.grid(size)
	body := Block{Join(Faint.Text("  layer").Fit(g.nameWidth), m.numbers(g))}
	for row, names := g.top, m.names(g.nameWidth-3); row < g.top+g.rows; row++ {
		body = append(body, m.drawRow(row, names[row], g)...)
	}
	if body = body.Fit(Size{W: inside(size).W, H: inside(size).H - 1}); m.Row >= 0 {
		body = append(body, m.Subject.brief(inside(size).W))
	}
	f := frame{title: "Map", about: Faint.Text("by " + m.Shade.String()), note: spaced(2, marks(m.Marked), m.legend()), focused: m.Focused}
	return f.draw(body, size)
}

func (m Map) numbers(g grid) (line Line) {
	every := 5
	if g.cell.W > len(strconv.Itoa(m.Layers[len(m.Layers)-1])) {
		every = 1
	}
	for col := g.left; col < g.left+g.cols; col++ {
		if at := (col - g.left) * g.cell.W; m.Layers[col]%every == 0 && at >= line.Width() {
			line = Join(line.Fit(at), Faint.Textf("%d", m.Layers[col]))
		}
	}
	return line.cut(0, g.cols*g.cell.W)
}

// names returns the rows' names, or where those are too long and their last words tell them apart, only these.
func (m Map) names(width int) []string {
	whole, short := make([]string, len(m.Rows)), make([]string, len(m.Rows))
	for i, row := range m.Rows {
		whole[i], short[i] = row.Name, row.Name[strings.LastIndexByte(row.Name, '.')+1:]
		if len(short[i]) > width {
			short[i], _, _ = strings.Cut(short[i], "_")
		}
	}
	if !slices.ContainsFunc(whole, func(name string) bool { return len(name) > width }) || len(slices.Compact(slices.Sorted(slices.Values(short)))) < len(short) {
		return whole
	}
	return short
}

func (m Map) drawRow(row int, name string, g grid) Block {
	cells := m.Rows[row].Cells
	names := make(Block, g.cell.H)
	names[g.cell.H-1] = Join(pointer(row == m.Row), gap(1), tensorName(name, g.nameWidth-3))
	parts := []Block{names.Fit(Size{W: g.nameWidth, H: g.cell.H})}
	from := g.left
	if len(cells) == 1 {
		from = 0
	}
	for col := from; col < min(from+g.cols, len(cells)); col++ {
		bar := m.drawCell(cells[col], row == m.Row && col == min(m.Col, len(cells)-1), Size{W: max(g.cell.W-1, 1), H: g.cell.H})
		parts = append(parts, bar.Fit(g.cell))
	}
	return Beside(parts...)
}

func (m Map) drawCell(c Cell, atCursor bool, size Size) Block {
	level, ink := m.level(c)
	if c.Marked {
		ink = Accent
	}
	top := float64(8*size.H) / float64(8*size.H-1) // so that a full bar does not touch the row above
	bar := columnChart(slices.Repeat([]float64{level}, size.W), top, size.H, func(float64) Ink { return ink })
	switch foot := &bar[size.H-1]; {
	case atCursor:
		*foot = Caret.repeat("◆", 1).Fit(size.W)
		(*foot)[len(*foot)-1].ink = Caret
	case c.Marked:
		*foot = Accent.repeat("●", size.W)
	case c.Present && level == 0:
		*foot = Faint.repeat("·", size.W)
	}
	return bar
}

// The ends of the scales.
const (
	mostBits    = 8.5
	worstSignal = 10
	bestSignal  = 46
)

func (m Map) level(c Cell) (float64, Ink) {
	switch {
	case !c.Present:
		return 0, Plain
	case m.Shade == ByBits:
		return c.BitsPerWeight / mostBits, bitsInk(c.BitsPerWeight)
	case m.Shade == ByEffect && c.Effect.KL > 0:
		share := c.Effect.KL / m.mostEffect
		return share, grade(-share, [...]float64{-0.15, -0.3, -0.5, -0.75})
	case m.Shade == ByError && c.Signal.Certainty == Failed:
		return 1, Bad
	case m.Shade == ByError && (c.Signal.Certainty == Estimated || c.Signal.Certainty == Measured):
		return max((bestSignal-c.Signal.Decibels)/(bestSignal-worstSignal), 0.01), decibelInk(c.Signal.Decibels)
	}
	return 0, Plain
}

func (m Map) legend() Line {
	ramp := func(inks ...Ink) (line Line) {
		for i, ink := range inks {
			line = Join(line, ink.Text(eighthsUp[[...]int{1, 3, 4, 6, 7}[i]]))
		}
		return line
	}
	rising := ramp(Good, Fair, Warn, Poor, Bad)
	switch m.Shade {
	case ByBits:
		return spaced(1, Faint.Text("1"), ramp(Bad, Poor, Warn, Fair, Good), Faint.Textf("%g bpw", mostBits))
	case ByError:
		return spaced(1, Faint.Textf("%d", bestSignal), rising, Faint.Textf("%d dB", worstSignal))
	default:
		return spaced(1, Faint.Text(Measure+" 0"), rising, Faint.Text(SmallKL(m.mostEffect)))
	}
}

func (r *TensorRow) brief(width int) Line {
	if r == nil {
		return Faint.Text("This layer has no such tensor.")
	}
	figures := spaced(2, r.scheme(longestShortScheme), r.Signal.figure())
	if r.Effect.Known {
		figures = Join(figures, Faint.Text("  "+Measure+" "), r.Effect.figure())
	}
	return apart(tensorName(r.Name, width-figures.Width()-1), figures, width)
}
