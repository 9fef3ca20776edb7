package views

import "slices"

// Start is the screen that offers models to open.
type Start struct {
	Problem string // with the last choice
	Hints   []Hint
}

func (s Start) problem(size Size) Block {
	if s.Problem == "" {
		return nil
	}
	lines := Bad.Wrap(s.Problem, size.W-2)
	return Labelled(nil, 1, lines[:min(len(lines), size.H/4)])
}

// Room returns the line on which the list of models begins, and its size.
func (s Start) Room(size Size) (top int, room Size) {
	above := 1 + len(s.problem(size))
	return above + 1, inside(Size{W: size.W, H: size.H - above - 1})
}

// Draw returns the screen around the list.
func (s Start) Draw(list Block, size Size) Block {
	_, room := s.Room(size)
	title := Join(Key.Text(" gqtui"), Faint.Text("  explore, measure and export quantizations of a model"))
	box := frame{title: "Open a model", focused: true}.draw(list, Size{W: size.W, H: room.H + 2})
	return slices.Concat(Block{title}, s.problem(size), box, Block{Footer(s.Hints, size.W)}).Fit(size)
}
