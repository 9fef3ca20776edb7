package nn

// A Batch runs several sequences on one stream, so that they share each reading of the weights. Each row is the
// next token of a sequence of its own, unless there is one lane, which then has all the rows.
type Batch struct {
	Stream
	// Width is how many sequences there are, of which Lanes take part in the next step.
	Width int
	Lanes []Lane

	rows []Array
}

// A Lane is a sequence, and how far it is ahead of the pass's position.
type Lane struct{ Index, Ahead int }

// Start returns the first layer's input, given a token for each lane.
func (s *Batch) Start(p *Pass, token func(lane Lane) []int32) Array {
	position, rows := p.Position, make([]Array, len(s.Lanes))
	for i, lane := range s.Lanes {
		p.Position = position + lane.Ahead
		rows[i] = p.Start(token(lane))
	}
	p.Position, p.Count = position, len(rows)
	return s.Join(rows)
}

// apart runs an operation on each sequence by itself, with a state of its own.
func (s *Batch) apart(at Cursor, do func(own func(Array) Array, at Cursor) Array) Array {
	s.rows = s.rows[:0]
	for i, lane := range s.Lanes {
		own := func(x Array) Array {
			if x == None || len(s.Lanes) == 1 {
				return x
			}
			return s.Rows(x, i, i+1)
		}
		s.rows = append(s.rows, do(own, Cursor{at.Slot*s.Width + lane.Index, at.Position + lane.Ahead}))
	}
	return s.Join(s.rows)
}

// Rope implements Stream.
func (s *Batch) Rope(x Array, rope *Rope, position int) Array {
	return s.apart(Cursor{Position: position}, func(own func(Array) Array, at Cursor) Array { return s.Stream.Rope(own(x), rope, at.Position) })
}

// Attention implements Stream.
func (s *Batch) Attention(q, k, v Array, attention Attending, at Cursor) Array {
	return s.apart(at, func(own func(Array) Array, at Cursor) Array {
		return s.Stream.Attention(own(q), own(k), own(v), attention, at)
	})
}

// Convolve implements Stream.
func (s *Batch) Convolve(x Array, kernel Weights, at Cursor) Array {
	return s.apart(at, func(own func(Array) Array, at Cursor) Array { return s.Stream.Convolve(own(x), kernel, at) })
}

// Scan implements Stream.
func (s *Batch) Scan(q, k, v, decays, rates Array, recurrence Recurrence, at Cursor) Array {
	return s.apart(at, func(own func(Array) Array, at Cursor) Array {
		return s.Stream.Scan(own(q), own(k), own(v), own(decays), own(rates), recurrence, at)
	})
}
