package main

import (
	"math"
	"slices"
)

// A searcher emits a scale search: for each group, it scores every candidate and keeps the best.
type searcher struct {
	*builder
	grid          grid
	affine        bool
	x, importance *register // the current group's
}

// A scorer rates one candidate, higher being better, and may replace it by a better one.
type scorer func(scale, bias value) (score, newScale, newBias value)

// sums accumulates count totals over the group, in two chains to hide the latency of adding.
func (s searcher) sums(count int, step func(totals []value, x, importance value)) []value {
	chains := [][]value{s.variables(count, number(0)), s.variables(count, number(0))}
	s.eachValue(4, []*register{s.clone(s.x), s.clone(s.importance)}, func(i int, v []value) { step(chains[i%2], v[0], v[1]) })
	totals := make([]value, count)
	for i := range totals {
		totals[i] = s.add(chains[0][i], chains[1][i])
	}
	return totals
}

// asGiven scores a candidate by its weighted squared error.
func (s searcher) asGiven() scorer {
	return func(scale, bias value) (value, value, value) {
		inverse := s.div(number(1), scale)
		return s.sums(1, func(totals []value, x, importance value) {
			if s.affine {
				x = s.sub(x, bias)
			}
			x = s.hold(x)
			miss := s.subMul(x, s.grid.level(s.mul(x, inverse)), scale)
			s.accumulate(opFMS, totals[0], s.mul(miss, importance), miss)
		})[0], scale, bias
	}
}

// refitted keeps a candidate's codes and gives them their least-squares scale. The
// error that remains is a constant less (Σwqx)²/Σwq².
func (s searcher) refitted() scorer {
	if s.affine {
		return s.refittedAffine()
	}
	return func(scale, bias value) (value, value, value) {
		inverse := s.div(number(1), scale)
		sums := s.sums(2, func(totals []value, x, importance value) {
			x = s.hold(x)
			q := s.grid.level(s.mul(x, inverse))
			weighted := s.mul(q, importance)
			s.accumulate(opFMA, totals[0], weighted, q)
			s.accumulate(opFMA, totals[1], weighted, x)
		})
		fitted := s.quotient(sums[1], sums[0])
		return s.mul(fitted, sums[1]), fitted, bias
	}
}

// refittedAffine works about the weighted mean, which spares the sums from cancelling.
func (s searcher) refittedAffine() scorer {
	moments := s.sums(2, func(totals []value, x, importance value) {
		s.accumulate(opAdd, totals[0], importance)
		s.accumulate(opFMA, totals[1], x, importance)
	})
	share := s.div(number(1), moments[0])
	mean := s.mul(moments[1], share)
	return func(scale, bias value) (value, value, value) {
		inverse := s.div(number(1), scale)
		offset := s.mul(s.sub(mean, bias), inverse)
		sums := s.sums(3, func(totals []value, x, importance value) {
			centered := s.sub(x, mean)
			q := s.grid.level(s.mulAdd(centered, inverse, offset))
			weighted := s.mul(q, importance)
			s.accumulate(opAdd, totals[0], weighted)
			s.accumulate(opFMA, totals[1], weighted, q)
			s.accumulate(opFMA, totals[2], weighted, centered)
		})
		meanLevel := s.mul(sums[0], share)
		fitted := s.quotient(sums[2], s.subMul(sums[1], sums[0], meanLevel))
		return s.mul(fitted, sums[2]), fitted, s.subMul(mean, fitted, meanLevel)
	}
}

// search starts from the first candidate, so a group whose scores are all NaN keeps that.
func (s searcher) search(newScorer func(searcher) scorer) {
	arrays := []string{"scales", "candidateScales"}
	if s.affine {
		arrays = append(arrays, "biases", "candidateBiases")
	}
	bestScore := func() value { return at(s.arg("scratch"), 0) }
	s.eachGroup(arrays, func(group []value) {
		var bests []value
		var candidates []*register
		for pair := range slices.Chunk(group, 2) {
			s.store(pair[0], pair[1])
			bests, candidates = append(bests, pair[0]), append(candidates, s.clone(pair[1].reg))
		}
		s.store(bestScore(), number(float32(math.Inf(-1))))
		rate := newScorer(s)
		s.repeat("candidates", 1, func() {
			var candidate [2]value
			for i, p := range candidates {
				candidate[i] = s.hold(at(p, 0))
				s.skip(p, s.arg("groups"), s.vector)
			}
			score, scale, bias := rate(candidate[0], candidate[1])
			record := s.hold(bestScore())
			for i, best := range bests {
				s.store(best, s.ifLess(record, score, []value{scale, bias}[i], best))
			}
			s.store(bestScore(), s.do(opMax, score, record))
		})
		s.skip(s.x, s.arg("size"), s.vector)
		s.skip(s.importance, s.arg("size"), s.vector)
	})
}

func searchKernel(name string, kind gridKind, affine bool, newScorer func(searcher) scorer) kernel {
	params := []param{perGroup("scales"), floats("candidateScales", "candidates*groups*Lanes")}
	if affine {
		params = append(params, perGroup("biases"), floats("candidateBiases", "candidates*groups*Lanes"))
	}
	params = append(params, perValue("x"), perValue("importance"), gridParam, pointer("scratch", "[MaxLanes]float32"), integer("candidates"))
	return groupKernel(name, "", func(b *builder) {
		searcher{b, kind.load(b), affine, b.arg("x"), b.arg("importance")}.search(newScorer)
	}, params...)
}

func searchKernels() []kernel {
	integers, table := gridKinds[0], gridKinds[1]
	kernels := []kernel{
		searchKernel("chooseAffine", integers, true, searcher.asGiven),
		searchKernel("fitAffine", integers, true, searcher.refitted),
		searchKernel("fitOnIntegers", integers, false, searcher.refitted),
		searchKernel("fitOnTable", table, false, searcher.refitted),
	}
	for _, kind := range gridKinds {
		kernels = append(kernels, searchKernel("chooseOn"+kind.name, kind, false, searcher.asGiven))
	}
	return kernels
}
