//go:build cgo && unix

package mlx

import "gqtui/internal/nn"

func (s *stream) Rows(x nn.Array, from, to int) nn.Array {
	return s.apply(x, func(x array) array { return x.slice(0, from, to) })
}

func (s *stream) Columns(x nn.Array, from, to int) nn.Array {
	return s.apply(x, func(x array) array { return x.slice(1, from, to) })
}

func columnsOf(runs ...nn.Run) array {
	columns := make([]int32, 0, nn.Runs(runs).Width())
	for _, run := range runs {
		for i := range run.Count {
			columns = append(columns, int32(run.From+i))
		}
	}
	return indices(columns...)
}

func (s *stream) Pick(x nn.Array, runs nn.Runs) nn.Array {
	return s.apply(x, func(x array) array { return x.takeColumns(columnsOf(runs...)) })
}

func (s *stream) Concat(left, right nn.Array) nn.Array {
	return s.combine(left, right, func(left, right array) array { return concat(left, right, 1) })
}

func (s *stream) Join(parts []nn.Array) nn.Array {
	if len(parts) == 1 {
		return parts[0]
	}
	return s.combine(s.Join(parts[:len(parts)/2]), s.Join(parts[len(parts)/2:]), func(above, below array) array { return concat(above, below, 0) })
}

func (s *stream) Take(x, indices nn.Array) nn.Array {
	return s.combine(x, indices, func(x, indices array) array { return x.takeAlong(indices.as(uint32Type), 1) })
}

func topIndices(x array, count int) array { return x.times(-1).smallestFirst(count).slice(1, 0, count) }

func (s *stream) TopIndices(x nn.Array, count int) nn.Array {
	return s.apply(x, func(x array) array { return topIndices(x, count).as(float32Type) })
}

func (s *stream) TopMask(x nn.Array, width, count int) nn.Array {
	return s.apply(x, func(x array) array {
		top := runsOf(topIndices(x.reshape(-1, width), count), count)
		return top.equal(columnsOf(nn.Run{Count: width})).as(float32Type).sum(1).reshape(x.shape()...)
	})
}
