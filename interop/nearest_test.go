//go:build interop

package interop

import (
	"strings"
	"testing"

	"gqtui/internal/testmodel"
	"gqtui/ioformats/safetensors"
	"gqtui/ioformats/target"
)

// everyFloatType is a lone file whose tensors use all the bits of their type, and have rows of zeros and of one sign.
func everyFloatType(t *testing.T) string {
	t.Helper()
	var tensors []testmodel.Tensor
	for _, dtype := range []safetensors.DType{safetensors.BF16, safetensors.F16, safetensors.F32} {
		const cols = 1024
		tensor := testmodel.Tensor{Name: string(dtype) + ".weight", Shape: []int{65, cols}, DType: dtype}
		tensor.Values = tensor.Floats()
		for i, value := range tensor.Values {
			tensor.Values[i] = value * (1 + float32(i%997)/9973)
		}
		for i := range cols {
			tensor.Values[i], tensor.Values[cols+i] = 0, -max(tensor.Values[cols+i], 0.01)
		}
		tensors = append(tensors, tensor)
	}
	return testmodel.File(t, nil, tensors...)
}

func TestNearestGivesUpstreamsBytes(t *testing.T) {
	source := everyFloatType(t)
	args := []string{source}
	add := func(scheme, target, suffix string) {
		args = append(args, quantize(t, source, scheme+suffix, "--scheme", scheme, "--target", target, "--method", "nearest").path)
	}
	for scheme := range strings.FieldsSeq("f16 bf16 q8_0 q5_1 q5_0 q4_1 q4_0 mxfp4 tq2_0 tq1_0") {
		add(scheme, "gguf", ".gguf")
	}
	for _, scheme := range target.MLX.Schemes() {
		if !scheme.IsFloat() {
			add(scheme.Name, "mlx", ".safetensors")
		}
	}
	shares := decode[map[string]map[string]float64](t, python(t, "nearest.py", args...))
	for _, path := range args[1:] {
		for _, name := range []string{"BF16.weight", "F16.weight", "F32.weight"} {
			if share, found := shares[path][name]; !found || share != 0 {
				t.Errorf("%s, %s: %.3g of the bytes differ", path, name, share)
			}
		}
	}
}
