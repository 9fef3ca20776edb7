package views

import (
	"math"
	"slices"
)

// A plot is a grid of cells to draw on. Places run from 0 to 1, rightwards and upwards.
type plot struct {
	Size
	cells [][]Span
	dots  [][]rune // of the braille pattern in each cell
}

const braille = '⠀'

func newPlot(size Size) *plot {
	p := &plot{Size: Size{W: max(size.W, 2), H: max(size.H, 2)}}
	for range p.H {
		p.cells, p.dots = append(p.cells, slices.Repeat(gap(1), p.W)), append(p.dots, make([]rune, p.W))
	}
	return p
}

// place returns which of n equal parts a place falls in.
func place(at float64, n int) int {
	if !(at > 0) {
		return 0
	}
	return min(int(math.Min(at, 1)*float64(n)), n-1)
}

func (p *plot) cell(x, y float64) (col, row int) { return place(x, p.W), p.H - 1 - place(y, p.H) }

func (p *plot) mark(x, y float64, ink Ink, glyph string) {
	col, row := p.cell(x, y)
	p.cells[row][col] = ink.repeat(glyph, 1)[0]
}

func (p *plot) upright(x float64) {
	for _, row := range p.cells {
		row[place(x, p.W)] = Border.repeat("│", 1)[0]
	}
}

// trace draws a function as an unbroken line of dots, until it leaves the plot at the bottom.
func (p *plot) trace(y func(x float64) float64) {
	bits := [2][4]rune{{0x40, 0x04, 0x02, 0x01}, {0x80, 0x20, 0x10, 0x08}}
	last := place(y(0), 4*p.H)
	for across := range 2 * p.W {
		height := y((float64(across) + 0.5) / float64(2*p.W))
		if height < 0 {
			return
		}
		up := place(height, 4*p.H)
		for dot := min(up, last+1); dot <= max(up, last-1); dot++ {
			col, row := across/2, p.H-1-dot/4
			p.dots[row][col] |= bits[across%2][dot%4]
			p.cells[row][col] = Accent.repeat(string(braille+p.dots[row][col]), 1)[0]
		}
		last = up
	}
}

// label names a mark on its right, if nothing is drawn there.
func (p *plot) label(x, y float64, name string) {
	col, row := p.cell(x, y)
	letters := []rune(name)
	if col+len(letters)+2 > p.W || slices.ContainsFunc(p.cells[row][col+1:][:len(letters)+1], func(s Span) bool { return s.ink != Plain && s.ink != Border }) {
		return
	}
	for i, letter := range letters {
		p.cells[row][col+1+i] = Faint.repeat(string(letter), 1)[0]
	}
}

// draw returns the plot behind its upright scale.
func (p *plot) draw(scaleWidth int, value func(at float64) string) Block {
	block := make(Block, p.H)
	for row, cells := range p.cells {
		axis := Join(gap(scaleWidth-1), Border.Text("│"))
		if row == p.H-1 || row%4 == 0 && row < p.H-2 {
			axis = Join(Faint.Text(value(1-(float64(row)+0.5)/float64(p.H))).fitRight(scaleWidth-2), Border.Text(" ┤"))
		}
		block[row] = Join(axis, cells)
	}
	return block
}

// scale returns the values along the bottom.
func (p *plot) scale(value func(at float64) string) (line Line) {
	const every = 14
	for col := 0; col+every/2 < p.W; col += every {
		line = Join(line, Faint.Text(value(float64(col)/float64(p.W))).Fit(min(every, p.W-col)))
	}
	return line
}
