package views

// A frame is a pane's border, which carries its title and notes so that they
// cost no rows.
type frame struct {
	title   string
	about   Line // after the title
	note    Line // at the bottom left
	counter Line // at the bottom right
	focused bool
}

// inside returns the room within a pane's border and padding.
func inside(size Size) Size { return Size{W: max(size.W-4, 0), H: max(size.H-2, 0)} }

// draw frames the body. A highlighted line is lit from border to border.
func (f frame) draw(body Block, size Size) Block {
	if size.W < 8 || size.H < 2 {
		return Block{}.Fit(size)
	}
	border, title := Border, Strong
	if f.focused {
		border, title = Accent, Key
	}
	heading := title.Text(f.title)
	if room := size.W - 9 - heading.Width(); len(f.about) > 0 && room > 3 {
		heading = Join(heading, border.Text(" ─ "), f.about.shorten(room))
	}
	side := border.repeat("│", 1)
	block := Block{edge(border, "╭", "╮", heading, nil, size.W)}
	for _, line := range body.Fit(inside(size)) {
		pad := gap(1)
		pad[0].selected = len(line) > 0 && line[0].selected && line[len(line)-1].selected
		block = append(block, Join(side, pad, line, pad, side))
	}
	return append(block, edge(border, "╰", "╯", f.note, f.counter, size.W))
}

func edge(ink Ink, leftCorner, rightCorner string, left, right Line, width int) Line {
	label := func(text Line, room int) Line {
		if len(text) == 0 || room < 6 {
			return nil
		}
		return Join(ink.Text("─ "), text.clip(room-3), gap(1))
	}
	left = label(left, width-3)
	room := width - 3 - left.Width()
	if right.Width()+3 > room {
		right = nil
	}
	right = label(right, room)
	return Join(ink.Text(leftCorner), left, ink.repeat("─", room-right.Width()), right, ink.Text("─"+rightCorner))
}
