//go:build cgo && unix

package mlx

import (
	"fmt"
	"slices"

	"gqtui/internal/llm"
)

// A stream records operations, and builds their graph at the next Keep or
// Eval: one trip to MLX's thread for a layer, not one for each operation.
type stream struct {
	pending []func() array // by handle
	err     error

	// The rest belongs to MLX's thread.
	arrays []array // by handle
	kept   array
	cache  map[int]*layerCache
}

// NewStream implements llm.Device. Every stream computes in float32.
func (*Device) NewStream(bool) llm.Stream { return &stream{cache: map[int]*layerCache{}} }

func (s *stream) Activations() string { return "f32" }

func (s *stream) record(operation func() array) llm.Array {
	s.pending = append(s.pending, operation)
	return llm.Array(len(s.pending) - 1)
}

func (s *stream) apply(x llm.Array, operation func(x array) array) llm.Array {
	return s.record(func() array { return operation(s.arrays[x]) })
}

// flush builds the recorded operations and hands x, alone in its scope, to finish.
func (s *stream) flush(x llm.Array, finish func(x array)) {
	if s.err == nil {
		s.err = do(func() {
			s.arrays = s.arrays[:0]
			for _, operation := range s.pending {
				s.arrays = append(s.arrays, operation())
			}
			result := s.arrays[x].alone()
			s.kept.replace(array{})
			finish(result)
		})
	}
	clear(s.pending)
	s.pending = s.pending[:0]
}

func (s *stream) Keep(x llm.Array) llm.Array {
	s.flush(x, func(x array) {
		// One token's graph is small, and runs fastest in one piece.
		if x.dim(0) > 1 {
			x.eval()
		}
		s.kept.replace(x)
	})
	return s.record(func() array { return s.kept })
}

func (s *stream) Eval(x llm.Array, dst []float32) error {
	s.flush(x, func(x array) { download(dst, x) })
	err := s.err
	s.err = nil
	return err
}

func (s *stream) Close() {
	_ = do(func() { // freeing cannot fail
		s.kept.replace(array{})
		for _, layer := range s.cache {
			layer.keys.release()
			layer.values.release()
		}
		clear(s.cache)
	})
}

func (s *stream) Input(values []float32, width int) llm.Array {
	values = slices.Clone(values)
	return s.record(func() array { return vector(values).reshape(-1, width) })
}

func (s *stream) Embed(table llm.Weights, ids []int32) llm.Array {
	ids = slices.Clone(ids)
	return s.record(func() array {
		w := table.(*weights)
		for _, id := range ids {
			// MLX does not check a gather's bounds.
			if id < 0 || int(id) >= w.rows {
				panic(fmt.Sprintf("row %d is outside a table of %d rows", id, w.rows))
			}
		}
		return w.gather(indices(ids...))
	})
}

func (s *stream) Linear(x llm.Array, w llm.Weights) llm.Array {
	return s.apply(x, func(x array) array { return w.(*weights).multiply(x) })
}

func (s *stream) Experts(x llm.Array, mixture llm.Mixture) llm.Array {
	return s.apply(x, func(x array) array {
		probabilities := mixture.Router.(*weights).multiply(x).softmax()
		chosen := probabilities.times(-1).smallestFirst(mixture.Used).slice(1, 0, mixture.Used)
		shares := probabilities.takeAlong(chosen, 1)
		if mixture.Normalize {
			shares = shares.div(shares.sum(1))
		}
		through := func(stack llm.Weights, x array) array {
			return stack.(*weights).multiplyExperts(x, chosen, mixture.Count)
		}
		tokens := x.dim(0)
		x = x.reshape(tokens, 1, 1, -1)
		outputs := through(mixture.Down, activate(through(mixture.Gate, x), mixture.Activation).mul(through(mixture.Up, x)))
		return outputs.mul(shares.reshape(tokens, -1, 1, 1)).sum(1).reshape(tokens, -1)
	})
}

func (s *stream) Norm(x llm.Array, norm llm.Norm) llm.Array {
	return s.apply(x, func(x array) array {
		gain := norm.Gain.(*weights).vector()
		if norm.GainOffset != 0 {
			gain = gain.add(scalar(norm.GainOffset))
		}
		runs := x.reshape(x.dim(0), -1, gain.dim(0))
		if norm.Center {
			runs = runs.layerNorm(gain, norm.Epsilon)
		} else {
			runs = runs.rmsNorm(gain, norm.Epsilon)
		}
		if norm.Bias != nil {
			runs = runs.add(norm.Bias.(*weights).vector())
		}
		return runs.reshape(x.shape()...)
	})
}

func (s *stream) Add(a, b llm.Array) llm.Array {
	return s.record(func() array { return s.arrays[a].add(s.arrays[b]) })
}

func (s *stream) AddBias(x llm.Array, bias llm.Weights) llm.Array {
	return s.apply(x, func(x array) array { return x.add(bias.(*weights).vector()) })
}

func (s *stream) Scale(x llm.Array, factor float32) llm.Array {
	return s.apply(x, func(x array) array { return x.times(factor) })
}

func (s *stream) Activate(x llm.Array, activation llm.Activation) llm.Array {
	return s.apply(x, func(x array) array { return activate(x, activation) })
}

func (s *stream) Gate(gate, up llm.Array, activation llm.Activation) llm.Array {
	return s.record(func() array { return activate(s.arrays[gate], activation).mul(s.arrays[up]) })
}

func (s *stream) Softcap(x llm.Array, limit float32) llm.Array {
	return s.apply(x, func(x array) array { return softcap(x, limit) })
}

func (s *stream) Rows(x llm.Array, from, to int) llm.Array {
	return s.apply(x, func(x array) array { return x.slice(0, from, to) })
}

func (s *stream) Columns(x llm.Array, from, to int) llm.Array {
	return s.apply(x, func(x array) array { return x.slice(1, from, to) })
}

func activate(x array, activation llm.Activation) array {
	if activation == llm.SiLU {
		return x.mul(x.sigmoid())
	}
	// (1 + tanh u)/2 is sigmoid 2u, with u = √(2/π)·(x + 0.044715x³).
	const slope = 2 * 0.7978845608028654
	return x.mul(x.mul(x).times(slope * 0.044715).add(scalar(slope)).mul(x).sigmoid())
}

func softcap(x array, limit float32) array { return x.times(1 / limit).tanh().times(limit) }
