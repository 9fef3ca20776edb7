package views

import "slices"

// A Block is lines, top to bottom.
type Block []Line

// Fit pads or clips the block to exactly this size.
func (b Block) Fit(size Size) Block {
	fitted := make(Block, max(size.H, 0))
	for y := range fitted {
		if y < len(b) {
			fitted[y] = b[y].Fit(size.W)
		} else {
			fitted[y] = gap(size.W)
		}
	}
	return fitted
}

// Beside puts blocks of even lines side by side.
func Beside(blocks ...Block) Block {
	var joined Block
	for _, block := range blocks {
		for y, line := range block {
			if y == len(joined) {
				joined = append(joined, nil)
			}
			joined[y] = append(joined[y], line...)
		}
	}
	return joined
}

// Overlay draws top over the middle of base, which fades.
func Overlay(base, top Block) Block {
	result := make(Block, len(base))
	for y, line := range base {
		result[y] = slices.Clone(line)
		for i := range result[y] {
			result[y][i].ink, result[y][i].selected = Border, false
		}
	}
	for i, line := range top {
		y := (len(base)-len(top))/2 + i
		under := result[y]
		x := (under.Width() - line.Width()) / 2
		result[y] = Join(under.cut(0, x), line, under.cut(x+line.Width(), under.Width()))
	}
	return result
}

// Scroll returns the first of height rows to show, moving from top no further
// than it must to keep the cursor, and a row around it, in sight.
func Scroll(top, cursor, rows, height int) int {
	margin := min(1, max(height-1, 0)/2)
	top = max(min(top, cursor-margin), cursor+margin+1-height)
	return max(min(top, rows-height), 0)
}

// Centred returns the first of count things to show, so that one is as near to the middle as it can be.
func Centred(one, count, shown int) int { return max(min(one-shown/2, count-shown), 0) }

// around returns the part of the block, at most height lines, around a row.
func (b Block) around(row, height int) Block {
	top := Centred(row, len(b), height)
	return b[top:min(top+max(height, 0), len(b))]
}
