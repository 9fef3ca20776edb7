package backend

import (
	"cmp"
	"context"
	"maps"
	"runtime/debug"
	"slices"

	"gqtui/internal/llm"
	"gqtui/internal/plan"
	"gqtui/quant"
)

// A version is one encoding of each tensor that the forward pass reads, by path.
type version map[string]Key

// storedVersion returns the checkpoint as it is stored, with its vision tower if it is to see, or why it cannot be run.
func (w *Worker) storedVersion(seeing bool) (version, error) {
	tensors, err := llm.Tensors(w.checkpoint, seeing)
	v := version{}
	for path, t := range tensors {
		v[path] = Key{Tensor: t.Index, Scheme: t.Stored()}
	}
	return v, err
}

// planned returns the version that a prepared plan makes of the stored one.
func (w *Worker) planned(v version, p plan.Plan) version {
	planned := maps.Clone(v)
	for path, stored := range v {
		key := plannedKey(p, stored.Tensor)
		_, isRefined := w.refined(key)
		if !isRefined {
			key.Refinement = plan.Digest{}
		}
		// Widening a float changes no value, so it needs no copy.
		if isRefined || key.Scheme != quant.F32 || !stored.Scheme.IsFloat() {
			planned[path] = key
		}
	}
	return planned
}

// keysOf returns the versions' keys, each once, with the largest tensor first:
// while it loads it takes twice its size, which is best borne before the rest.
func (w *Worker) keysOf(versions ...version) []Key {
	var keys []Key
	for _, v := range versions {
		keys = slices.AppendSeq(keys, maps.Values(v))
	}
	keys = slices.Collect(distinct(slices.Values(keys)))
	slices.SortFunc(keys, func(a, b Key) int {
		return cmp.Or(cmp.Compare(w.bytes(b), w.bytes(a)), cmp.Compare(a.Tensor, b.Tensor))
	})
	return keys
}

func (w *Worker) bytes(key Key) int64 {
	t := w.checkpoint.Tensors[key.Tensor]
	return key.Scheme.Bytes(t.Rows(), t.Cols())
}

func (w *Worker) totalBytes(keys []Key) (total int64) {
	for _, key := range keys {
		total += w.bytes(key)
	}
	return total
}

func (w *Worker) isStored(key Key) bool {
	return key.Refinement == plan.Digest{} && key.Scheme == w.checkpoint.Tensors[key.Tensor].Stored()
}

// loadSides loads a plan, and with compare the original too, unless that would leave no room for sessions of so many bytes. The models are by Side.
func (w *Worker) loadSides(ctx context.Context, p plan.Plan, compare, seeing bool, sessions int64, report func(Report)) ([]*llm.Model, func(), error) {
	stored, err := w.storedVersion(seeing)
	if err == nil {
		err = w.prepare(ctx, p, report)
	}
	if err != nil {
		return nil, nil, err
	}
	versions := []version{Quantized: w.planned(stored, p)}
	if compare {
		versions = append(versions, stored)
	}
	if err := w.checkMemory(w.heldBytes(versions...), sessions, runningShare); err != nil {
		return nil, nil, err
	}
	return w.load(ctx, report, versions...)
}

// load puts versions of the model on the device, in place of any that nobody
// uses. The models are valid until release is called.
func (w *Worker) load(ctx context.Context, report func(Report), versions ...version) (models []*llm.Model, release func(), err error) {
	keys := w.keysOf(versions...)
	release = w.loaded.hold(keys)
	if err := w.loadMissing(ctx, keys, report); err != nil {
		release()
		return nil, nil, err
	}
	for _, v := range versions {
		tensors := make(map[string]llm.Tensor, len(v))
		for path, key := range v {
			tensors[path] = llm.Tensor{Weights: w.loaded.get(key), Identity: key}
		}
		models = append(models, llm.NewModel(w.checkpoint.Config, tensors))
	}
	return models, release, nil
}

func (w *Worker) loadMissing(ctx context.Context, keys []Key, report func(Report)) error {
	if err := w.loaded.loading.acquire(ctx); err != nil {
		return err
	}
	defer w.loaded.loading.release()
	w.loaded.evict(func(key Key) bool { return !w.isStored(key) })
	var missing []*encoding
	for _, key := range keys {
		if w.loaded.get(key) == nil {
			missing = append(missing, w.encoding(key, 1))
		}
	}
	if missing == nil {
		return nil
	}
	l := &loader{w: w, progress: newMeter(Loading, 0, countWeights(missing), report), stride: max(w.totalBytes(keys)/sweeps, leastSweep)}
	defer debug.FreeOSMemory() // so that the attention cache does not come on top of the last garbage
	return w.share(ctx, foreground, preparingAhead(missing, w.threads, l.task))
}
