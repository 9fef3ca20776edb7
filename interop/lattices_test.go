//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gqtui/internal/llm/llmtest"
	"gqtui/internal/simd"
	"gqtui/ioformats/imatrix"
	"gqtui/quant"
)

var latticeEncoders = []*quant.Scheme{quant.IQ3_S, quant.IQ3_XXS, quant.IQ2_S, quant.IQ2_XS, quant.IQ2_XXS, quant.IQ1_M, quant.IQ1_S}

// A weightedSample is some rows of a real tensor, and llama-imatrix's importance of its columns.
type weightedSample struct{ importance, values []float32 }

// weightedSamples takes SmolLM2's down projections, its only rows that hold whole blocks.
func weightedSamples(tb testing.TB) (samples []weightedSample) {
	tb.Helper()
	const rows = 16
	model, path := quantize(tb, smolLM2, "model.gguf", "--scheme", "q8_0").path, filepath.Join(tb.TempDir(), "imatrix.gguf")
	llama(tb, "llama-imatrix", "-m", model, "-f", "../internal/llm/evaltext.txt", "-o", path, "-c", "512", "--chunks", "1", "--no-ppl")
	data, err := os.ReadFile(path)
	must(tb, err)
	matrix, err := imatrix.Parse(data)
	must(tb, err)
	checkpoint := llmtest.Open(tb, smolLM2)
	for _, layer := range []int{0, 7, 14, 21, 28} {
		tensor := checkpoint.Tensor(fmt.Sprintf("model.layers.%d.mlp.down_proj.weight", layer))
		sample := weightedSample{matrix.Entries[fmt.Sprintf("blk.%d.ffn_down.weight", layer)].Sums, make([]float32, rows*tensor.Cols())}
		tensor.Weights.Slice(0, rows).Decode(sample.values)
		samples = append(samples, sample)
	}
	return samples
}

// encode returns our best time and our weighted error.
func (s weightedSample) encode(tb testing.TB, scheme *quant.Scheme) (ours peerEncoding) {
	tb.Helper()
	cols := len(s.importance)
	m, encoder, decoded := quant.NewMatrix(scheme, len(s.values)/cols, cols), quant.NewEncoder(quant.Native), make([]float32, len(s.values))
	ours.Seconds = fastest(5, func() {
		_, err := encoder.Encode(&m, s.values, quant.Options{Importance: s.importance})
		must(tb, err)
	}).Seconds()
	m.Decode(decoded)
	for i, x := range s.values {
		ours.Error += float64(s.importance[i%cols] * (x - decoded[i]) * (x - decoded[i]))
	}
	return ours
}

// ggmlOnLattices returns, by scheme, what the ggml in a folder makes of each sample.
func ggmlOnLattices(tb testing.TB, folder string, samples []weightedSample) map[string][]peerEncoding {
	tb.Helper()
	var all []float32
	for _, s := range samples {
		all = slices.Concat(all, s.importance, s.values)
	}
	path := filepath.Join(tb.TempDir(), "samples.f32")
	must(tb, os.WriteFile(path, simd.Bytes(all), 0o600))
	args := []string{filepath.Join(folder, "libggml-base.so"), path, fmt.Sprint(len(samples)), fmt.Sprint(len(samples[0].importance))}
	for _, scheme := range latticeEncoders {
		args = append(args, scheme.Name)
	}
	return decode[map[string][]peerEncoding](tb, python(tb, "lattices.py", args...))
}

func TestLatticesHaveLessWeightedErrorThanGGML(t *testing.T) {
	slow(t)
	samples := weightedSamples(t)
	theirs := ggmlOnLattices(t, filepath.Join(setting(t, "GQTUI_LLAMA_BIN"), "..", "lib"), samples)
	for _, scheme := range latticeEncoders {
		for i, sample := range samples {
			if ratio := sample.encode(t, scheme).Error / theirs[scheme.Name][i].Error; ratio > 1 {
				t.Errorf("%s, sample %d: %.3f of ggml's error", scheme, i, ratio)
			}
		}
	}
}

func BenchmarkLattices(b *testing.B) {
	folder, samples := tunedGGML(b), weightedSamples(b)
	theirs := ggmlOnLattices(b, folder, samples)
	for _, scheme := range latticeEncoders {
		b.Run(scheme.Name, func(b *testing.B) {
			var weights, seconds, peerSeconds, mean, worst float64
			for i, sample := range samples {
				ours, peer := sample.encode(b, scheme), theirs[scheme.Name][i]
				weights, seconds, peerSeconds = weights+float64(len(sample.values)), seconds+ours.Seconds, peerSeconds+peer.Seconds
				mean, worst = mean+ours.Error/peer.Error/float64(len(samples)), max(worst, ours.Error/peer.Error)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(weights/seconds/1e6, "Mweights/s")
			b.ReportMetric(peerSeconds/seconds, "×peer")
			b.ReportMetric(mean, "error/peer")
			b.ReportMetric(worst, "worst/peer")
		})
	}
}
