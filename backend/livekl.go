package backend

import (
	"context"
	"math"

	"gqtui/internal/arch"
	"gqtui/internal/llm"
	"gqtui/internal/nn"
)

// probe is the worker's llm.Probe, made on first use. The lock guards it.
type probe struct {
	lock
	*llm.Probe
}

func (job LiveKL) run(ctx context.Context, w *Worker, report func(Report)) error {
	if err := w.tunings.await(ctx, job.Plan); err != nil {
		return err
	}
	leave := w.turns.enter(firstKL)
	defer leave()
	stored, err := w.storedVersion(false)
	if err != nil {
		return err
	}
	planned := w.planned(stored, job.Plan)
	session := w.sessionBytes(llm.PassageLength, llm.PassageLength, false)
	if err := w.checkMemory(w.heldBytes(stored, planned), session, liveShare); err != nil {
		return err
	}
	if err := w.probe.acquire(ctx); err != nil {
		return err
	}
	defer w.probe.release()
	yielding := &courteous{ctx, &w.turns, firstKL}
	if err := yielding.Err(); err != nil {
		return err
	}
	if err := w.startProbe(); err != nil {
		return err
	}
	models, release, err := w.load(ctx, func(Report) {}, stored, planned)
	if err != nil {
		return err
	}
	defer release()
	for count := 1; count <= w.probe.Passages(); count++ {
		kl, tokens, err := w.probe.KL(yielding, models[0], models[1], count)
		if err != nil {
			return err
		}
		estimate := PlanKL{KL: kl, Tokens: tokens}
		if count == w.probe.Passages() {
			estimate.Final, estimate.Top1 = true, w.probe.Top1()
		}
		report(estimate)
		leave()
		yielding.priority = tighterKL
	}
	// An original that does not fit is read from the disk once for each passage. Each part would read it again.
	if fits := w.checkMemory(w.totalBytes(w.keysOf(stored, planned)), session, liveShare) == nil; !fits {
		return nil
	}
	return w.measureParts(yielding, models[0], models[1], report)
}

func (w *Worker) startProbe() error {
	if w.probe.Probe != nil {
		return nil
	}
	passages, err := w.livePassages()
	if err == nil {
		w.probe.Probe = llm.NewProbe(w.device, w.checkpoint.Config, passages)
	}
	return err
}

func (w *Worker) livePassages() (passages []nn.Sequence, err error) {
	if w.checkpoint.Retrieval() != nil {
		return w.trials(llm.EvalText, 2*llm.PassageLength, 0)
	}
	chunks, err := w.chunks(llm.EvalText, llm.PassageLength, 0)
	for _, chunk := range chunks {
		passages = append(passages, nn.Sequence{Tokens: chunk})
	}
	return passages, err
}

func (w *Worker) measureParts(ctx context.Context, reference, model *llm.Model, report func(Report)) error {
	known := func(layer int) float64 {
		if kl, ok := w.probe.PartKL(reference, model, layer); ok {
			return kl
		}
		return math.NaN()
	}
	tell := func() {
		parts := LayerKL{Layers: make([]float64, w.checkpoint.Config.Layers), Ends: known(arch.NoLayer)}
		for layer := range parts.Layers {
			parts.Layers[layer] = known(layer)
		}
		report(parts)
	}
	tell()
	for layer := arch.NoLayer; layer < w.checkpoint.Config.Layers; layer++ {
		if !math.IsNaN(known(layer)) {
			continue
		}
		if err := w.probe.MeasurePart(ctx, reference, model, layer); err != nil {
			return err
		}
		tell()
	}
	return nil
}
