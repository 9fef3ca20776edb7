package main

import (
	"fmt"
	"math"
	"slices"
)

// reduction describes a kernel that folds its slices into an array of totals. Each fold
// is opAdd or opMax, and step updates one variable for each. Several chains of those
// variables hide the latency of a short step.
func reduction(name string, params []param, chains int, folds []op, step func(b *builder, totals, v []value)) kernel {
	all := withCount(slices.Clone(params))
	all[len(params)].chains = chains
	return kernel{name: name, params: append(all, pointer("totals", fmt.Sprintf("[%d]float32", len(folds)))), body: func(b *builder) {
		// The portable kernel also takes what is left over, which may be a single element.
		chained := make([][]value, min(chains, b.lanes))
		for chain := range chained {
			for _, fold := range folds {
				chained[chain] = append(chained[chain], b.variable(map[op]value{opAdd: number(0), opMax: number(float32(math.Inf(-1)))}[fold]))
			}
		}
		b.eachElement(params, len(chained), func(chain int, v []value) { step(b, chained[chain], v) })
		totals := chained[0]
		for _, chain := range chained[1:] {
			for i, fold := range folds {
				b.accumulate(fold, totals[i], chain[i])
			}
		}
		out := b.arg("totals")
		for i, fold := range folds {
			b.store(wordAt(out, 4*i), b.do(fold, b.across(fold, totals[i]), wordAt(out, 4*i)))
		}
	}}
}

func reductionKernels() []kernel {
	return []kernel{
		reduction("sumOf", operands("x"), 2, []op{opAdd},
			func(b *builder, totals, v []value) { b.accumulate(opAdd, totals[0], v[0]) }),
		reduction("dotOf", operands("x y"), 2, []op{opAdd},
			func(b *builder, totals, v []value) { b.accumulate(opFMA, totals[0], v[0], v[1]) }),
		reduction("rangeOf", operands("x"), 1, []op{opMax, opMax}, func(b *builder, totals, v []value) {
			x := b.hold(v[0])
			b.accumulate(opMax, totals[0], b.do(opXor, x, bits(signBit)))
			b.accumulate(opMax, totals[1], x)
		}),
		reduction("expSumOf", operands("x dst, factor offset"), 1, []op{opAdd}, func(b *builder, totals, v []value) {
			power := b.exp(b.mul(b.add(v[3], v[0]), v[2]))
			b.store(v[1], power)
			b.accumulate(opAdd, totals[0], power)
		}),
		reduction("sumOfExps", operands("x, offset"), 1, []op{opAdd},
			func(b *builder, totals, v []value) { b.accumulate(opAdd, totals[0], b.exp(b.add(v[1], v[0]))) }),
		reduction("divergenceOf", operands("p q"), 1, []op{opAdd}, func(b *builder, totals, v []value) {
			b.accumulate(opFMA, totals[0], b.exp(v[0]), b.sub(v[0], v[1]))
		}),
		reduction("differenceOf", operands("x y"), 2, []op{opAdd, opAdd, opAdd, opMax, opAdd}, func(b *builder, totals, v []value) {
			x, y := b.hold(v[0]), b.hold(v[1])
			difference := b.sub(x, y)
			b.accumulate(opFMA, totals[0], x, x)
			b.accumulate(opFMA, totals[1], y, y)
			b.accumulate(opFMA, totals[2], difference, difference)
			b.accumulate(opMax, totals[3], b.abs(difference))
			b.accumulate(opAdd, totals[4], b.do(opFromInt, b.do(opMinInt, b.abs(y), bits(1))))
		}),
	}
}
