package conformance

import (
	"math"
	"slices"
	"testing"

	"gqtui/backend"
	"gqtui/backend/cpu"
	"gqtui/internal/llm/llmtest"
	"gqtui/internal/nn"
	"gqtui/internal/plan"
	"gqtui/internal/testmodel"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// A requantizer loads each matrix in a scheme that depends on its shape alone.
type requantizer struct {
	nn.Device
	bench *bench
}

func (r requantizer) Load(source quant.Source) (nn.Weights, error) {
	schemes := []*quant.Scheme{quant.Q6_K, quant.NVFP4Global, quant.Affine(5, 64, quant.BF16), quant.Q4_K, quant.IQ4_NL}
	_, rows, cols := source.Form()
	if scheme := schemes[(rows/64+cols/256)%len(schemes)]; rows > 1 && scheme.Fits(cols) {
		source, _ = r.bench.encode(decoded(source.Slice(0, rows)), scheme)
	}
	return r.Device.Load(source)
}

// fed returns the logits after a prompt, after each of some single tokens, and after a second prompt,
// and the rows of the whole sequence's logits that they are.
func (b *bench) fed(device nn.Device, model string, tokens []int32) (logits grid, rows []int32) {
	b.Helper()
	session := llmtest.Load(b, device, llmtest.Open(b, model)).NewSession(device, true, len(tokens))
	defer session.Close()
	start := 0
	for _, end := range []int{5, 6, 7, 10, 11, len(tokens)} {
		row, err := session.Feed(b.Context(), tokens[start:end])
		b.check(err)
		logits, rows, start = append(logits, fromFloats(row, len(row))...), append(rows, int32(end-1)), end
	}
	return logits, rows
}

func TestLogitsOfEveryFamily(t *testing.T) {
	tokens := []int32{257, 5, 299, 0, 41, 41, 7, 180, 66, 3, 258, 12}
	for _, family := range testmodel.Writers() {
		t.Run(family.Name, func(t *testing.T) {
			model, host := testmodel.Family(family).Dir(t), &bench{T: t}
			logits := func(b *bench, device nn.Device, exact bool) grid {
				all := llmtest.Logits(b, device, model, tokens, exact)
				return fromFloats(all, len(all)/len(tokens))
			}
			stored, quantized := logits(host, referenceDevice{}, true), logits(host, requantizer{referenceDevice{}, host}, true)
			onEachDevice(t, func(b *bench) {
				b.compare("stored", logits(b, b.device, true), stored, exactly)
				b.compare("quantized", logits(b, requantizer{b.device, b}, true), quantized, exactly)
				fed, rows := b.fed(b.device, model, tokens)
				b.compare("fed in steps", fed, stored.gather(rows), exactly)
				if llmtest.Open(b, model).Config.Experts == 0 { // in a mixture, rounding may choose another expert
					// Sharp attention magnifies the rounding of a few logits, so this goes by all of them.
					miss := logits(b, requantizer{b.device, b}, false).plus(quantized.scaled(-1))
					if share := miss.length() / quantized.length(); !(share < 0.1) {
						b.Errorf("the fast logits miss by %.2g of their length", share)
					}
				}
			})
		})
	}
}

// run does a job, and returns its last report of one type.
func run[R backend.Report](b *bench, worker *backend.Worker, job backend.Job) (last R) {
	b.Helper()
	b.check(worker.Run(b.Context(), job, func(report backend.Report) {
		if wanted, ok := report.(R); ok {
			last = wanted
		}
	}))
	return last
}

func TestEmbeddingsOfEveryEncoder(t *testing.T) {
	for _, family := range testmodel.Encoders() {
		checkpoint := llmtest.Open(t, testmodel.Family(family).Dir(t))
		embeddings := func(b *bench) grid {
			worker := backend.New(checkpoint, b.device, cpu.New(1), 2)
			defer worker.Close()
			all := run[backend.Ranked](b, worker, backend.Rank{Plan: plan.Stored(checkpoint), Query: "Where?", Passages: []string{"There it is.", "No"}, Exact: true}).Embeddings
			return fromFloats(slices.Concat(all...), len(all[0]))
		}
		want := embeddings(newBench(t, nativeEncoder{Device: quant.Native}))
		onEachDevice(t, func(b *bench) { b.compare(family.Name, embeddings(b), want, exactly) })
	}
}

// A nativeEncoder gives the reference device the encoder that a worker needs.
type nativeEncoder struct {
	referenceDevice
	quant.Device
}

func TestAnswerAndScore(t *testing.T) {
	narrow := testmodel.Dims{Layers: 2, Hidden: 64, FFN: 128, Heads: 2, KVHeads: 1, HeadDim: 32, Vocab: testmodel.Small().Vocab}
	checkpoint := llmtest.Open(t, testmodel.Llama(narrow).Dir(t))
	chosen := plan.Default(checkpoint, target.MLX).WithMethod(quant.Nearest)
	results := func(b *bench) (answer []int32, kl float64) {
		worker := backend.New(checkpoint, b.device, cpu.New(1), 2)
		defer worker.Close()
		answer = run[backend.Answer](b, worker, backend.Prompt{Plan: chosen, Text: "Say it.", Raw: true, Exact: true, MaxTokens: 12}).Tokens
		return answer, run[backend.Scored](b, worker, backend.Eval{Plan: chosen, Chunks: 1, Exact: true}).KL.Value
	}
	wantAnswer, wantKL := results(newBench(t, nativeEncoder{Device: quant.Native}))
	onEachDevice(t, func(b *bench) {
		if answer, kl := results(b); len(answer) == 0 || !slices.Equal(answer, wantAnswer) || !(math.Abs(kl/wantKL-1) < 0.01) {
			b.Errorf("the answer is %v and KL %g, want %v and %g", answer, kl, wantAnswer, wantKL)
		}
	})
}
