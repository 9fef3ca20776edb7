//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"gqtui/internal/llm/llmtest"
	"gqtui/internal/simd"
	"gqtui/quant"
)

var (
	ggmlEncoders = []*quant.Scheme{
		quant.Q8_0, quant.Q6_K, quant.Q5_K, quant.Q5_1, quant.Q5_0, quant.Q4_K, quant.Q4_1, quant.Q4_0,
		quant.IQ4_NL, quant.IQ4_XS, quant.Q3_K, quant.Q2_K, quant.MXFP4GGML, quant.TQ2_0,
	}
	mlxEncoders = []*quant.Scheme{
		quant.Affine(8, 64, quant.BF16), quant.Affine(6, 64, quant.BF16), quant.Affine(5, 64, quant.BF16), quant.Affine(4, 64, quant.BF16),
		quant.Affine(3, 64, quant.BF16), quant.Affine(2, 64, quant.BF16), quant.MXFP4, quant.NVFP4, quant.MXFP8,
	}
)

// A peerEncoding is what encoders.py prints for a scheme.
type peerEncoding struct{ Seconds, Error float64 }

// besidePeers visits each scheme with a real tensor, what the peer made of it, and our encoder.
func besidePeers(tb testing.TB, visit func(name string, peer peerEncoding, weights int, encode func(quant.Method) quant.Figures)) {
	tb.Helper()
	tensor := llmtest.Open(tb, smolLM2).Tensor("model.layers.14.mlp.down_proj.weight")
	rows, cols := tensor.Rows(), tensor.Cols()
	values, path := make([]float32, rows*cols), filepath.Join(scratch, "tensor.f32")
	tensor.Weights.Slice(0, rows).Decode(values)
	must(tb, os.WriteFile(path, simd.Bytes(values), 0o600))
	options, encoder := quant.Options{Precision: quant.BF16, Importance: quant.GuessImportance(tensor.Weights)}, quant.NewEncoder(quant.Native)

	compare := func(peer, library string, schemes []*quant.Scheme) {
		args := []string{library, path, fmt.Sprint(cols)}
		for _, scheme := range schemes {
			args = append(args, scheme.Name)
		}
		theirs := decode[map[string]peerEncoding](tb, python(tb, "encoders.py", args...))
		for _, scheme := range schemes {
			m := quant.NewMatrix(scheme, rows, cols)
			visit(peer+"/"+scheme.Name, theirs[scheme.Name], len(values), func(method quant.Method) quant.Figures {
				options.Method = method
				figures, err := encoder.Encode(&m, values, options)
				must(tb, err)
				return figures
			})
		}
	}
	compare("ggml", filepath.Join(setting(tb, "GQTUI_LLAMA_BIN"), "..", "lib", "libggml-base.so"), ggmlEncoders)
	compare("mlx", "mlx", mlxEncoders)
}

func TestSearchHasLessErrorThanThePeers(t *testing.T) {
	besidePeers(t, func(name string, peer peerEncoding, _ int, encode func(quant.Method) quant.Figures) {
		ratio := encode(quant.Search).Error / peer.Error
		t.Logf("%s: %.3f of the peer's squared error", name, ratio)
		// Both sides give mxfp8 the same scales, and differ only in how they sum.
		if ratio > 1.0001 {
			t.Fail()
		}
	})
}

func BenchmarkEncoders(b *testing.B) {
	besidePeers(b, func(name string, peer peerEncoding, weights int, encode func(quant.Method) quant.Figures) {
		b.Run(name, func(b *testing.B) {
			seconds := func(method quant.Method) float64 { return fastest(50, func() { encode(method) }).Seconds() }
			search := seconds(quant.Search)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(weights)/search/1e6, "Mweights/s")
			b.ReportMetric(peer.Seconds/search, "search×peer")
			b.ReportMetric(peer.Seconds/seconds(quant.Nearest), "nearest×peer")
			b.ReportMetric(encode(quant.Search).Error/peer.Error, "error/peer")
		})
	})
}
