package tune

import (
	"bytes"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gqtui/internal/arch"
	"gqtui/internal/llm"
	"gqtui/internal/llm/llmtest"
	"gqtui/internal/plan"
	"gqtui/internal/simd"
	"gqtui/internal/store"
	"gqtui/internal/testmodel"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

func family(name string) *testmodel.Model {
	return testmodel.Family(testmodel.Named(name))
}

// These have every operation and every way to fold a scale.
var someFamilies = []string{"qwen2", "qwen3_moe", "gemma2", "phi3", "gpt2"}

// With random weights these are so sensitive that coarse codes take them past where the KL is quadratic.
var touchyFamilies = []string{"qwen3_5_moe_text", "gemma4_text", "lfm2", "gpt_oss", "granitemoehybrid", "deepseek_v3"}

func TestPredictsAndThenLowersTheKL(t *testing.T) {
	for _, name := range slices.Concat(someFamilies, touchyFamilies) {
		t.Run(name, func(t *testing.T) {
			tuner, scheme, margin, gain := newRig(t, family(name)), quant.Q4_0, 2.0, 0.8
			if slices.Contains(touchyFamilies, name) {
				scheme, margin, gain = quant.Q5_1, 3, 0.9
			}
			schemes := everywhere(tuner, scheme)
			alone := measureKL(t, tuner, encodeAlone(t, tuner, schemes))

			tuner.Effort = plan.Quick
			var predicted float64
			quick := tuner.calibrate(prose(1, 4))
			for i, tensor := range tuner.Checkpoint.Tensors {
				kl, ok := quick.KL(tensor, schemes[i])
				if !ok {
					t.Errorf("%s has no price", tensor.Name)
				} else if tensor.IsRun() {
					predicted += kl
				}
			}
			if predicted < alone/margin || predicted > alone*margin {
				t.Errorf("predicted a KL of %g, and measured %g", predicted, alone)
			}

			tuner.Effort = plan.Normal
			for _, tuner.Rescale = range []bool{false, true} {
				sources := tuner.refined(tuner.calibrate(prose(1, 24)), schemes)
				if refined := measureKL(t, tuner, sources); refined > gain*alone {
					t.Errorf("refining took the KL from %g to %g", alone, refined)
				}
				if changesVectors(tuner, sources) != tuner.Rescale {
					t.Errorf("with Rescale %v, norms or biases changed: %v", tuner.Rescale, !tuner.Rescale)
				}
			}
		})
	}
}

func changesVectors(tuner *rig, sources map[int]quant.Source) bool {
	return slices.ContainsFunc(tuner.Checkpoint.Tensors, func(t *checkpoint.Tensor) bool { return len(t.Shape) == 1 && sources[t.Index] != nil })
}

func TestResultsDependOnNeitherThreadsNorResuming(t *testing.T) {
	for _, name := range []string{"llama", "mixtral", "qwen3_5_text"} {
		tuner := newRig(t, family(name))
		tuner.Rescale = name == "llama"
		corpus, schemes := tuner.sample(), everywhere(tuner, quant.Q3_K)
		calibration := tuner.calibrate(corpus)
		whole := tuner.refine(calibration, schemes)

		tuner.Threads, tuner.Memory = 5, tuner.pipeline().needs(nil).memory(surveying, 3)
		if !reflect.DeepEqual(tuner.sample(), corpus) {
			t.Error("the sampled text differs")
		}
		again := tuner.calibrate(corpus)
		if !reflect.DeepEqual(again.Calibration, calibration.Calibration) {
			t.Error("the calibration differs")
		}
		resumed := tuner.shelf(schemes)
		succeed(t, resumed.save(0, whole.parts[0]))
		if succeed(t, tuner.pipeline().refine(t.Context(), again.Calibration, again.factors, resumed)); !reflect.DeepEqual(resumed.parts, whole.parts) {
			t.Error("the resumed result differs")
		}
	}
}

func (r *rig) sample() Corpus {
	options := r.Options
	options.Memory = 0
	return must(New(options).sample(r.t.Context(), r.entry(), sampleBatch+2))
}

// A model finds its own samples about as surprising as its predictions are uncertain, or less.
func TestSamplesFollowTheModel(t *testing.T) {
	model := testmodel.Tiny()
	edit(model, "model.norm.weight", func(values []float32) { simd.Scale(values, values, 20) })
	tuner := newRig(t, model)
	corpus, vocab := tuner.sample(), tuner.Checkpoint.Config.Vocab
	session := llmtest.Load(t, tuner.Device, tuner.Checkpoint).NewSession(tuner.Device, true, len(corpus[0]))
	defer session.Close()
	for _, i := range []int{3, 10, 15} { // their openings are short
		const first = 32
		rows := must(session.Read(t.Context(), corpus[i], first-1))
		var surprise float32
		for _, token := range corpus[i][first:] {
			row := must(rows.Next())
			simd.LogSoftmax(row, row)
			surprise -= row[token] / float32(len(corpus[i])-first)
		}
		if chance := float32(math.Log(float64(vocab))); surprise > chance/2 {
			t.Errorf("sequence %d has %g nats a token, and chance has %g", i, surprise, chance)
		}
	}
}

func edit(model *testmodel.Model, name string, do func(values []float32)) {
	do(model.Tensor(name).Values)
}

func TestKeptTensorsAreNotRescaled(t *testing.T) {
	tuner := newRig(t, testmodel.Tiny())
	tuner.Rescale = true
	schemes := everywhere(tuner, quant.Q8_0)
	kept := tuner.Checkpoint.Tensor("model.layers.0.self_attn.v_proj.weight")
	schemes[kept.Index] = kept.Stored()
	alone := measureKL(t, tuner, encodeAlone(t, tuner, schemes))
	sources := tuner.refine(tuner.calibrate(prose(1, 4)), schemes).sources()
	if sources[kept.Index] != nil || sources[tuner.Checkpoint.Tensor("model.layers.0.input_layernorm.weight").Index] != nil {
		t.Error("the kept tensor or its norm was changed")
	}
	if kl := measureKL(t, tuner, sources); kl > 1.5*alone {
		t.Errorf("the KL went from %g to %g", alone, kl)
	}
}

func TestEveryTargetsSchemesCanBeRefinedAndPolished(t *testing.T) {
	tuner := newRig(t, testmodel.Tiny())
	for target, names := range map[*target.Target][]string{
		target.MLX: {"affine3_g64", "mxfp4"}, target.CompressedTensors: {"nvfp4"}, target.Safetensors: {"int4_asym_channel", "int8_sym_tensor"},
	} {
		tuner.Target = target
		calibration := tuner.calibrate(prose(1, 4))
		for _, name := range names {
			var schemes []*quant.Scheme
			for _, tensor := range tuner.Checkpoint.Tensors {
				scheme, _ := target.Substitute(tensor, name)
				schemes = append(schemes, scheme)
			}
			longer := *calibration.Calibration
			longer.Corpus = prose(2, 4*polishBatch)
			for _, e := range tuner.polish(&longer, tuner.refine(calibration, schemes)).parts[1] {
				if db, lossy := e.Figures.SQNR(); lossy && db < 8 {
					t.Errorf("%s in %s has %.1f dB", tuner.Checkpoint.Tensors[e.Tensor].Name, name, db)
				}
			}
		}
	}
}

func TestOneWordAndDeadChannelsGiveASensibleModel(t *testing.T) {
	model := testmodel.Tiny()
	edit(model, "model.layers.0.input_layernorm.weight", func(values []float32) { clear(values[:200]) })
	edit(model, "model.layers.1.mlp.up_proj.weight", func(values []float32) { clear(values) })
	tuner := newRig(t, model)
	calibration, schemes := tuner.calibrate(tuner.readText(strings.Repeat("a ", 20))), everywhere(tuner, quant.Q4_K)
	if notices := strings.Join(calibration.Notices, ""); !strings.Contains(notices, "too little") || !strings.Contains(notices, "always zero") {
		t.Errorf("the notices are %q", notices)
	}
	alone := measureKL(t, tuner, encodeAlone(t, tuner, schemes))
	if kl := measureKL(t, tuner, tuner.refine(calibration, schemes).sources()); kl > 1.1*alone {
		t.Errorf("one word took the KL from %g to %g", alone, kl)
	}
	// One short line leaves every Hessian singular.
	calibration = tuner.calibrate(prose(1, 1))
	if kl := measureKL(t, tuner, tuner.refine(calibration, schemes).sources()); kl > 1.2*alone {
		t.Errorf("the KL went from %g to %g", alone, kl)
	}
	if len(tuner.calibrate(tuner.readText("a")).Notices) == 0 {
		t.Error("one letter was taken for enough")
	}
}

func TestAnUnusedExpertIsNeitherWeightedNorFree(t *testing.T) {
	model := family("mixtral")
	// With equal scores, the first two experts always win.
	edit(model, "model.layers.0.block_sparse_moe.gate.weight", func(values []float32) { clear(values) })
	tuner := newRig(t, model)
	calibration, schemes := tuner.calibrate(prose(1, 4)), everywhere(tuner, quant.Q4_0)
	down := must(llm.Tensors(tuner.Checkpoint, false))["layers.0.block_sparse_moe.experts.w2.weight"]
	p := calibration.Tensors[down.Name]
	if !slices.Equal(p.Counts, []int{280, 280, 0, 0}) || p.ImportanceOf(1) == nil || p.ImportanceOf(3) != nil || !(p.KL["q4_0"] > 0) {
		t.Errorf("the counts are %v, and the KL %g", p.Counts, p.KL["q4_0"])
	}
	if !strings.Contains(strings.Join(calibration.Notices, ""), "layer 0's experts [2 3]") {
		t.Errorf("the notices are %q", calibration.Notices)
	}
	refined, alone, rows := tuner.refine(calibration, schemes).sources()[down.Index], encodeAlone(t, tuner, schemes)[down.Index], down.Shape[1]
	for expert, count := range p.Counts {
		if same := bytes.Equal(refined.Slice(expert*rows, (expert+1)*rows).Data, alone.Slice(expert*rows, (expert+1)*rows).Data); same != (count == 0) {
			t.Errorf("expert %d saw %d tokens, and is rounded plainly: %v", expert, count, same)
		}
	}
}

func TestStagesStopAndRefuse(t *testing.T) {
	tuner := newRig(t, testmodel.Tiny())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tuner.progress = func(int, int) { cancel() }
	if _, err := tuner.pipeline().Calibrate(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled calibration gave %v", err)
	}
	if len(tuner.forecast) != 2 || slices.ContainsFunc(tuner.forecast, func(c Cost) bool { return c.Time <= 0 || c.Memory <= 0 || c.Disk <= 0 }) {
		t.Errorf("the forecast is %v", tuner.forecast)
	}
	if err := tuner.pipeline().Check(1 << 60); err == nil || !strings.Contains(err.Error(), "the fit needs") {
		t.Errorf("a fit on too small a disk gave %v", err)
	}
	if err := tuner.pipeline().checkDisk(tuner.entry(), Refining, 1<<60); err == nil || !strings.Contains(err.Error(), store.DirVariable) {
		t.Errorf("refining on too small a disk gave %v", err)
	}
	tuner.Memory = 1000
	if _, err := tuner.pipeline().Refine(t.Context(), everywhere(tuner, quant.Q4_0)); !errors.Is(err, ErrMemory) {
		t.Errorf("refining in no memory gave %v", err)
	}

	broken := testmodel.Tiny()
	edit(broken, "model.layers.0.mlp.up_proj.weight", func(values []float32) { values[7] = float32(math.NaN()) })
	if _, err := newRig(t, broken).pipeline().Calibrate(t.Context()); !errors.Is(err, llm.ErrNonFinite) {
		t.Errorf("a NaN gave %v", err)
	}
}

func TestAFurtherPlanRunsNoModelUnlessAFactorIsDamaged(t *testing.T) {
	tuner := newRig(t, testmodel.Tiny())
	stages := func(scheme *quant.Scheme) (count int) {
		tuner.progress = func(done, total int) {
			if done == total {
				count++
			}
		}
		must(tuner.pipeline().Refine(t.Context(), everywhere(tuner, scheme))).Close()
		return count
	}
	if first, same, further := stages(quant.Q4_K), stages(quant.Q4_K), stages(quant.Q3_K); first != 2 || same != 0 || further != 1 {
		t.Errorf("a plan took %d stages, the same again %d, and another %d", first, same, further)
	}
	factors := must(filepath.Glob(filepath.Join(tuner.Store.Dir, "*", "columns*")))
	if succeed(t, os.Truncate(factors[len(factors)-1], 100)); stages(quant.Q5_K) != 2 {
		t.Error("the model was not calibrated again")
	}
}

func TestAHeadIsStretchedOnlyWhereNoTokenSuffers(t *testing.T) {
	const even, uneven, unseenToken = 3, 100, 300
	model := family("gpt2")
	edit(model, "transformer.ln_f.bias", func(values []float32) { values[even], values[uneven] = 400, 60 })
	edit(model, "transformer.wte.weight", func(values []float32) {
		for token := range len(values) / 256 {
			row := values[token*256:]
			row[even], row[uneven] = row[even]/256, row[uneven]/256
		}
		values[unseenToken*256+uneven] = -8
	})
	tuner := newRig(t, model)
	if scales := tuner.calibrate(prose(1, 4)).Tensors["transformer.wte.weight"].Scales; scales != nil {
		t.Errorf("the head is stretched unasked, by %v", scales)
	}
	tuner.Rescale = true
	calibration := tuner.calibrate(prose(1, 4))
	scales := calibration.Tensors["transformer.wte.weight"].Scales
	if scales == nil || scales[even] < 4 || scales[uneven] > 1.5 {
		t.Fatalf("the scales are %v", scales)
	}
	if kl := measureKL(t, tuner, tuner.refine(calibration, everywhere(tuner, quant.Q8_0)).sources()); kl > 1e-3 {
		t.Errorf("the KL is %g", kl)
	}
}

func TestALargeMatrixInEightBitsGivesMuchTheSameInputs(t *testing.T) {
	tuner := newRig(t, testmodel.Llama(testmodel.Dims{Layers: 1, Hidden: 256, FFN: 2304, Heads: 2, KVHeads: 2, HeadDim: 32, Vocab: 320}))
	succeed(t, tuner.pipeline().run(t.Context(), Calibrating, tuner.entry(), func(j *job) error {
		succeed(t, j.hire(probing))
		w, ends := j.workers[0], must(j.load(arch.NoLayer, stored))
		output := func(p *part) []float32 {
			return must(w.finish(w.run(p, j.tower.Layers[0], w.start(ends, prose(1, 1)[0])), nil))
		}
		exact := output(must(j.load(0, stored)))
		if db, lossy := quant.Compare(exact, output(must(j.loadRounded(0)))).SQNR(); !lossy || db < 30 {
			t.Errorf("the output has %.1f dB, and is rounded: %v", db, lossy)
		}
		return nil
	}))
}
