//go:build cgo && unix

package mlx

import (
	"fmt"
	"math"

	"gqtui/quant"
)

// probe calls every bound function, and checks the answers.
func probe() error {
	for _, c := range knownAnswers {
		if err := expect(c.name, c.want, func() array { return c.compute(vector([]float32{1, -2, 3, 4}).reshape(2, 2)) }); err != nil {
			return err
		}
	}
	for _, scheme := range []*quant.Scheme{quant.Affine(3, 64, quant.F32), quant.MXFP4, quant.MXFP8, quant.NVFP4} {
		if err := probePacked(scheme); err != nil {
			return fmt.Errorf("%s: %w", scheme, err)
		}
	}
	return do(func() { roomFor(0) })
}

func expect(name string, want []float32, compute func() array) error {
	got := make([]float32, len(want))
	if err := do(func() { download(got, compute().as(float32Type)) }); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) < 1e-3) {
			return fmt.Errorf("%s gives %g where %g is right", name, got[i], want[i])
		}
	}
	return nil
}

// knownAnswers take the matrix [[1, -2], [3, 4]].
var knownAnswers = []struct {
	name    string
	want    []float32
	compute func(m array) array
}{
	{"arithmetic", []float32{0.5, 6, 7.5, 14}, func(m array) array { return m.mul(m).sub(m.div(scalar(2))).add(m.less(zeros(1))) }},
	{"rounding", []float32{0, 1, 1, 2}, func(m array) array { return m.abs().times(0.4).round() }},
	{"clamping", []float32{1, 0, 9, 3.5}, func(m array) array {
		return where(m.equal(scalar(3)), scalar(9), m.atLeast(zeros(1)).atMost(scalar(3.5)))
	}},
	{"activations", []float32{1.4927, -0.8448, 1.9476, 1.9813}, func(m array) array { return m.sigmoid().add(m.tanh()) }},
	{"reductions", []float32{1, 11}, func(m array) array { return m.sum(1).add(m.max(1)).add(m.argmin(1)) }},
	{"softmax", []float32{0.9526, 0.0474, 0.2689, 0.7311}, array.softmax},
	{"partition", []float32{-2, 1, 3, 4}, func(m array) array { return m.takeAlong(m.smallestFirst(1), 1) }},
	{"slicing", []float32{3, 3, 1, 1}, func(m array) array { return m.with(m.slice(1, 0, 1), 1, 1).take(indices(1, 0)) }},
	{"matmul", []float32{5, -5, -5, 25}, func(m array) array { return m.matmul(m.transpose(1, 0)) }},
	{"gather_mm", []float32{11, 25}, func(m array) array { return m.abs().gatherMatmul(m.reshape(2, 2, 1), indices(1)) }},
	{"rms_norm", []float32{0.5345, -2.1381, 0.8165, 2.1773}, func(m array) array { return m.rmsNorm(vector([]float32{1, 2}), 1) }},
	{"layer_norm", []float32{0.8321, -1.6641, -0.4472, 0.8944}, func(m array) array { return m.layerNorm(vector([]float32{1, 2}), 1) }},
	{"rope", []float32{2, 1, -3, -4}, func(m array) array { return m.reshape(1, 1, 2, 2).rope(vector([]float32{2 / math.Pi}), 1) }},
	{"attention", []float32{1, -2, 2.9051, 3.7154}, func(m array) array {
		m = m.reshape(1, 1, 2, 2)
		return fusedAttention(m, m, m, 0.1, array{}, array{})
	}},
	{"masked attention", []float32{1, -2, 3, 4}, func(m array) array {
		m = m.reshape(1, 1, 2, 2)
		return fusedAttention(m, m, m, 0.1, upload([]byte{1, 0, 0, 1}, boolType, 2, 2), array{})
	}},
}

// probePacked reads the second of two experts through each quantized operation.
func probePacked(scheme *quant.Scheme) error {
	const rows, cols = 16, 128
	values := make([]float32, rows*cols)
	for i := range values {
		values[i] = float32(math.Sin(float64(i)))
	}
	stored := quant.NewMatrix(scheme, rows, cols)
	if _, err := quant.NewEncoder(quant.Native).Encode(&stored, values, quant.Options{Method: quant.Nearest}); err != nil {
		return err
	}
	stored.Decode(values)
	column, picker := make([]float32, rows), make([]float32, cols)
	picker[70] = 1
	for row := range column {
		column[row] = values[row*cols+70]
	}
	load := func() *weights {
		w := &weights{rows: rows, cols: cols}
		stage(stored)(w)
		return w
	}
	if err := expect("dequantize", values[3*cols:4*cols], func() array { return load().gather(indices(3)) }); err != nil {
		return err
	}
	if err := expect("quantized_matmul", column, func() array { return load().multiply(vector(picker).reshape(1, cols)) }); err != nil {
		return err
	}
	return expect("gather_qmm", column[rows/2:], func() array {
		return load().multiplyExperts(vector(picker).reshape(1, 1, 1, cols), indices(1).reshape(1, 1), 2)
	})
}
