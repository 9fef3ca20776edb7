package views

// A RankedPassage is a passage in its place in a ranking.
type RankedPassage struct {
	Index int // among those that were given
	Text  string
	Score float64
}

// Rankings are the orders that both models put some passages in.
type Rankings struct {
	Original, Quantized []RankedPassage
}

// Moved counts the passages that are not in the original's place.
func (r Rankings) Moved() (count int) {
	for rank, passage := range r.Quantized[:min(len(r.Quantized), len(r.Original))] {
		if passage.Index != r.Original[rank].Index {
			count++
		}
	}
	return count
}

func (r Rankings) draw(size Size, first int) Block {
	side := func(title string, own, other []RankedPassage, width int, moved Ink) Block {
		block := Block{Faint.Text(title)}
		for rank := min(max(first, 0), max(len(own)-size.H+1, 0)); rank < len(own); rank++ {
			ink := Plain
			if rank < len(other) && other[rank].Index != own[rank].Index {
				ink = moved
			}
			block = append(block, Join(Faint.Textf("%2d %8.4f  ", rank+1, own[rank].Score), ink.Text(own[rank].Text)))
		}
		return block.Fit(Size{W: width, H: size.H})
	}
	half := (size.W - 3) / 2
	return Beside(side("original", r.Original, r.Quantized, half, Accent), divider(size.H), side("quantized", r.Quantized, r.Original, size.W-3-half, Warn))
}
