package views

import "slices"

// A column of a table. When room is short, the highest rank is dropped first;
// rank 0 always stays, and no two columns share another.
type column[Row any] struct {
	title string
	width int // the least that it needs
	most  int // what it may grow to
	rank  int
	right bool
	cell  func(row Row, width int) Line
}

// arrange drops the columns that have no room, and shares out what is left:
// to the first column, then to the gaps, then to the rest.
func arrange[Row any](columns []column[Row], width int) (kept []column[Row], between int) {
	spare := width + 1
	for _, c := range columns {
		spare -= c.width + 1
	}
	for spare < 0 {
		worst := slices.MaxFunc(columns, func(a, b column[Row]) int { return a.rank - b.rank })
		if worst.rank == 0 {
			break
		}
		columns = slices.DeleteFunc(columns, func(c column[Row]) bool { return c.rank == worst.rank })
		spare += worst.width + 1
	}
	between = 1
	for i, c := range columns {
		growth := max(min(c.most-c.width, spare), 0)
		columns[i].width += growth
		if spare -= growth; i == 0 && spare >= len(columns)-1 {
			between, spare = 2, spare-(len(columns)-1)
		}
	}
	columns[0].width = max(columns[0].width+spare, 1)
	return columns, between
}

// table draws a row of titles and then the rows, lighting the one at cursor.
func table[Row any](columns []column[Row], rows []Row, cursor, width int) Block {
	columns, between := arrange(columns, width)
	draw := func(cell func(column[Row]) Line) Line {
		cells := make([]Line, len(columns))
		for i, c := range columns {
			if c.right {
				cells[i] = cell(c).fitRight(c.width)
			} else {
				cells[i] = cell(c).Fit(c.width)
			}
		}
		return spaced(between, cells...).Fit(width)
	}
	block := Block{draw(func(c column[Row]) Line { return Faint.Text(c.title) })}
	for i, row := range rows {
		line := draw(func(c column[Row]) Line { return c.cell(row, c.width) })
		if i == cursor {
			line = line.highlight()
		}
		block = append(block, line)
	}
	return block
}

// TableTop is the line of a pane on which its table's first row lies.
const TableTop = 2

// TableRows returns how many rows a pane with a table shows at this size.
func TableRows(size Size) int { return max(inside(size).H-1, 0) }

func pointer(here bool) Line {
	if here {
		return Key.Text("❯")
	}
	return gap(1)
}
