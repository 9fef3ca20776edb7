package conformance

import (
	"math"
	"slices"

	"gqtui/internal/nn"
)

// A memory holds what an operation has been given, by operand. The references work from whole
// sequences, so they have no cache or state to get wrong.
type memory []grid

// write replaces the rows from a position on.
func (m *memory) write(position int, operands ...grid) {
	if *m == nil {
		*m = make(memory, len(operands))
	}
	for i, rows := range operands {
		(*m)[i] = slices.Concat((*m)[i][:position], rows)
	}
}

// attend takes a memory of keys and values, and sinks that may be nil.
func (m memory) attend(q, sinks grid, a nn.Attending, position int) grid {
	k, v, out := m[0], m[1], zeros(len(q), a.Count*a.ValueDim)
	for row := range q {
		first, end := 0, position+row+1
		if a.Window > 0 {
			first = max(0, end-a.Window)
		}
		if a.Spans != nil {
			first, end = a.Spans[row].From, a.Spans[row].To
		}
		for head := range a.Count {
			shared := head / (a.Count / a.KeyCount)
			scores := build(1, end-first, func(_, i int) float64 {
				return float64(a.Scale) * dot(q[row][head*a.KeyDim:][:a.KeyDim], k[first+i][shared*a.KeyDim:])
			})
			if a.Softcap > 0 {
				scores = scores.softcap(float64(a.Softcap))
			}
			if sinks != nil {
				scores = scores.beside(sinks.columns(head, head+1))
			}
			for i, share := range softmax(scores[0])[:end-first] {
				for col := range a.ValueDim {
					out[row][head*a.ValueDim+col] += share * v[first+i][shared*a.ValueDim+col]
				}
			}
		}
	}
	return out
}

// convolve returns the rows from a position on.
func (m memory) convolve(kernel grid, position int) grid {
	x, taps := m[0], len(kernel[0])
	return build(len(x), len(kernel), func(row, col int) (total float64) {
		for lag := range min(taps, row+1) {
			total += kernel[col][taps-1-lag] * x[row-lag][col]
		}
		return total
	})[position:]
}

// scan takes a memory of Scan's operands, and returns the rows from a position on.
func (m memory) scan(r nn.Recurrence, position int) grid {
	queries, keys, values, decays, rates := m[0], m[1], m[2], m[3], m[4]
	out := zeros(len(values), len(values[0]))
	for col := range values[0] { // each column of a state is a recurrence of its own
		head, state := col/r.ValueDim, make([]float64, r.KeyDim)
		first := head / (r.Count / r.KeyCount) * r.KeyDim
		for t := range values {
			q, k, v, left := queries[t][first:], keys[t][first:], values[t][col], math.Exp(decays[t][head])
			if r.Delta {
				v -= left * dot(state, k)
			}
			for i := range state {
				state[i] = left*state[i] + rates[t][head]*k[i]*v
			}
			out[t][col] = dot(state, q)
		}
	}
	return out[position:]
}
