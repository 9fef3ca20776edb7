package tune

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gqtui/internal/dense"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
	"gqtui/internal/testmodel"
	"gqtui/quant"
)

// correlated returns rows that lie near a space of few dimensions.
func correlated(seed uint64, rows, cols int) dense.Matrix {
	random, m := rand.New(rand.NewPCG(seed, 0)), dense.New(rows, cols)
	for i := range rows {
		var levels [23]float32
		for k := range levels {
			levels[k] = float32(random.NormFloat64())
		}
		for col := range cols {
			m.Row(i)[col] = (levels[col%len(levels)] + 0.3*float32(random.NormFloat64())) * float32(1+col%5)
		}
	}
	return m
}

func normal(seed uint64, rows, cols int) dense.Matrix {
	random, values := rand.New(rand.NewPCG(seed, 0)), make([]float32, rows*cols)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return dense.Flat(values, cols)
}

// errorsOf returns what was stored, less the values.
func errorsOf(m quant.Matrix, values dense.Matrix) dense.Matrix {
	errors := dense.Flat(decoded(m), m.Cols)
	errors.Add(values, -1)
	return errors
}

// outputError returns the mean, over the rows of x, of the squares that errors add to the products.
func outputError(errors, x dense.Matrix) (total float32) {
	for i := range errors.Rows * x.Rows {
		y := simd.Dot(errors.Row(i%errors.Rows), x.Row(i/errors.Rows))
		total += y * y / float32(x.Rows)
	}
	return total
}

// The cost that a compensator reports must be e·H·e of what it stored, block by block, and well under plain rounding's.
func TestCompensationOnEveryInstructionSet(t *testing.T) {
	defer simd.Use(simd.Active())
	const rows, cols, span, tokens, damping = 3, 768, 512, 1001, 2
	x, values := correlated(1, tokens, cols), normal(2, rows, cols)
	for _, set := range simd.Supported() {
		simd.Use(set)
		w := newWorker(4)
		h := hessian{
			rows: w.pack(x, slices.Repeat([]float32{1}, tokens)), scale: 1.0 / tokens, sinks: dense.New(0, cols),
			diagonal: slices.Repeat([]float32{damping}, cols), energy: w.momentsOf(x, false, false).energy(),
		}
		coupling := must(must(newFactorizer(dense.Alone).factor(h, span)).coupling(nil, dense.Alone))
		for _, scheme := range []*quant.Scheme{
			quant.Q8_0, quant.Q4_1, quant.IQ4_XS, quant.Q2_K, quant.Q6_K, quant.TQ1_0, quant.IQ3_S, quant.IQ2_XS, quant.IQ1_S,
			quant.NVFP4, quant.MXFP8, quant.Affine(3, 128, quant.BF16),
		} {
			m := quant.NewMatrix(scheme, rows, cols)
			must(w.encoder.Encode(&m, values.Values, quant.Options{Importance: h.energy}))
			plain := outputError(errorsOf(m, values), x)
			reported, errors := simd.Sum(w.compensator.Encode(&m, values.Values, coupling, quant.Shared{})), errorsOf(m, values)
			actual := damping * simd.Dot(errors.Values, errors.Values)
			for _, block := range [][2]int{{0, span}, {span, cols - span}} {
				actual += outputError(errors.Part(0, block[0], rows, block[1]), x.Part(0, block[0], tokens, block[1]))
			}
			if left := outputError(errors, x); left > 0.5*plain || reported < 0.98*actual || reported > 1.02*actual {
				t.Errorf("%s, %s: the cost is %g, reported as %g; the error is %g, and %g without compensation", set, scheme, actual, reported, left, plain)
			}
		}
	}
}

// errorAfter refines some rows by a site's moments, and returns their errors' mean square on inputs.
func errorAfter(t *testing.T, c *calibrator, s nn.Site, seen survey, expert int, x dense.Matrix) float32 {
	t.Helper()
	c.Factors = map[string]bool{}
	succeed(t, c.describeSite(s, seen))
	reader := c.readers(s)[0]
	r := &refiner{c.job, c.Calibration, slices.Repeat([]*quant.Scheme{quant.Q4_0}, reader.Index+1), c.entry}
	encodings := must(r.prepare(s, expert, []*result{r.newResult(reader, changes{})}, new(*factor)))
	succeed(t, r.encode(encodings))
	e := encodings[0]
	return outputError(errorsOf(e.dst, dense.Flat(decoded(window{reader.Weights, e.first, e.dst.Rows}), x.Cols)), x)
}

// atSite runs a test on a site of the first layer.
func atSite(t *testing.T, model *testmodel.Model, which func(nn.Site) bool, test func(*calibrator, nn.Site)) {
	t.Helper()
	tuner := newRig(t, model)
	succeed(t, tuner.pipeline().run(t.Context(), Calibrating, tuner.entry(), func(j *job) error {
		succeed(t, j.hire(refining))
		sites := j.tower.Layers[0].Sites()
		test(j.newCalibrator(prose(1, 4)), sites[slices.IndexFunc(sites, which)])
		return nil
	}))
}

func TestASinkIsServedAndDrownsNothing(t *testing.T) {
	atSite(t, testmodel.Tiny(), func(s nn.Site) bool { return s.IsInput }, func(c *calibrator, s nn.Site) {
		cols := s.Readers[0].Cols()
		x, other, sink := correlated(1, 600, cols), correlated(2, 100, cols), normal(3, 1, cols)
		errorsWith := func(size, atSinks float32) (atSink, elsewhere float32) {
			simd.Scale(x.Row(0), sink.Values, size)
			*c.Sensitivities.of(nameOf(s)) = sensitivity{AtSinks: atSinks, Elsewhere: 1}
			seen := survey{site{path: nameOf(s)}: c.workers[0].momentsOf(x, true, true)}
			return errorAfter(t, c, s, seen, 0, sink), errorAfter(t, c, s, seen, 0, other)
		}
		ignored, usual := errorsWith(0, 0)
		for _, size := range []float32{0.1, 1000} {
			if atSink, elsewhere := errorsWith(size, 3); atSink > 0.02*ignored || elsewhere > 1.3*usual {
				t.Errorf("a sink of size %g has the error %g, from %g, and other tokens %g, from %g", size, atSink, ignored, elsewhere, usual)
			}
		}
	})
}

func TestRareExpertsLearnFromTheirStack(t *testing.T) {
	atSite(t, family("mixtral"), func(s nn.Site) bool { return s.IsCommon }, func(c *calibrator, s nn.Site) {
		cols, w := s.Readers[0].Cols(), c.workers[0]
		other, seen := correlated(3, 100, cols), survey{site{nameOf(s), 1}: w.momentsOf(correlated(1, 9, cols), false, true)}
		alone := [2]float32{errorAfter(t, c, s, seen, 1, other), errorAfter(t, c, s, seen, 2, other)}
		seen[site{nameOf(s), 0}] = w.momentsOf(correlated(2, 1200, cols), false, true)
		for i, before := range alone {
			if after := errorAfter(t, c, s, seen, 1+i, other); after > 0.5*before {
				t.Errorf("expert %d has the error %g, and %g alone", 1+i, after, before)
			}
		}
	})
}

func TestRowsMakeUpForEachOtherOnlyWhereTheirGradientsGoTogether(t *testing.T) {
	atSite(t, testmodel.Tiny(), func(s nn.Site) bool { return s.IsInput }, func(c *calibrator, s nn.Site) {
		reader, w := c.readers(s)[0], c.workers[0]
		rows, ones := reader.Rows(), slices.Repeat([]float32{1}, 300)
		r := &refiner{c.job, c.Calibration, slices.Repeat([]*quant.Scheme{quant.Q4_K}, reader.Index+1), c.entry}
		costAfter := func(gradients func(seed uint64, rows, cols int) dense.Matrix) (cost, predicted float32) {
			sensitivity := c.Sensitivities.of(nameOf(s))
			sensitivity.Rows = slices.Repeat([]float32{1}, rows)
			sensitivity.gradients = [][]dense.Packed{w.pack(gradients(1, len(ones), rows), ones), w.pack(gradients(2, len(ones), rows), ones)}
			succeed(t, c.coupleRows(reader))
			made := r.newResult(reader, changes{})
			succeed(t, r.encode(must(r.prepare(s, 0, []*result{made}, new(*factor)))))
			var padded, columns dense.Matrix
			padded.Set(errorsOf(made.Matrix, dense.Flat(decoded(reader.Weights), reader.Cols())))
			columns.Transpose(padded)
			return outputError(columns, correlated(3, 100, rows)), sensitivity.RowGain
		}
		alone, gain := costAfter(normal)
		if gain != 0 {
			t.Errorf("independent rows are to gain %g", gain)
		}
		if cost, gain := costAfter(correlated); cost > 0.6*alone || gain == 0 || gain > 0.6 {
			t.Errorf("the cost went from %g to %g, and was to be %g of it", alone, cost, gain)
		}
	})
}
