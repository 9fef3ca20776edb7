package cpu

import (
	"gqtui/internal/llm"
	"gqtui/internal/simd"
)

// routing lists, for each expert, the tokens that chose it.
type routing [][]choice

type choice struct {
	row    int
	weight float32
}

// Experts gathers each expert's tokens, so that its weights are read once.
func (s *stream) Experts(x llm.Array, mixture llm.Mixture) llm.Array {
	logits := s.Linear(x, mixture.Router) // before s.arrays is read, as it may move
	s.route(s.arrays[logits], mixture)
	in := s.arrays[x]
	sum := s.newArray(in.rows, loaded(mixture.Down).rows/mixture.Count)
	clear(sum.Values)
	for expert, choices := range s.routing[:mixture.Count] {
		if len(choices) == 0 {
			continue
		}
		gathered := s.newArray(len(choices), in.cols)
		for i, c := range choices {
			copy(gathered.row(i), in.row(c.row))
		}
		through := func(x llm.Array, stack llm.Weights) llm.Array {
			rows := loaded(stack).rows / mixture.Count
			return s.product(x, loaded(stack), expert*rows, (expert+1)*rows)
		}
		tokens := s.hold(gathered)
		down := through(s.Gate(through(tokens, mixture.Gate), through(tokens, mixture.Up), mixture.Activation), mixture.Down)
		out := s.arrays[down]
		for i, c := range choices {
			simd.AddScaled(sum.row(c.row), sum.row(c.row), out.row(i), c.weight)
		}
	}
	return s.hold(sum)
}

// route uses up the logits.
func (s *stream) route(logits array, mixture llm.Mixture) {
	for len(s.routing) < mixture.Count {
		s.routing = append(s.routing, nil)
	}
	for expert := range s.routing {
		s.routing[expert] = s.routing[expert][:0]
	}
	for row := range logits.rows {
		probabilities := logits.row(row)
		simd.Softmax(probabilities, probabilities, 1)
		var total float32
		for range mixture.Used {
			expert := simd.ArgMax(probabilities)
			s.routing[expert] = append(s.routing[expert], choice{row, probabilities[expert]})
			total += probabilities[expert]
			probabilities[expert] = -1
		}
		for expert, choices := range s.routing[:mixture.Count] {
			if mixture.Normalize && probabilities[expert] == -1 {
				choices[len(choices)-1].weight /= total
			}
		}
	}
}
