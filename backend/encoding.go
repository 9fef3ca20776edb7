package backend

import (
	"errors"
	"sync"

	"gqtui/internal/plan"
	"gqtui/internal/simd"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// A Key is everything that a tensor's encoded values depend on.
type Key struct {
	Tensor int
	Scheme *quant.Scheme
	Method quant.Method   // zero where it changes nothing
	Target *target.Target // nil unless the target makes tensors share a scale

	Calibration plan.Digest // zero unless Method is calibrated
	Refinement  plan.Digest // zero unless the plan is refined, and has this scheme for the tensor
}

// KeyOf returns the key of a tensor under a scheme, with the plan's method and target.
func KeyOf(p plan.Plan, tensor int, scheme *quant.Scheme) Key {
	key, t := Key{Tensor: tensor, Scheme: scheme}, p.Checkpoint().Tensors[tensor]
	if scheme != nil && scheme == p.Choice(tensor).Scheme {
		key.Refinement = p.Refinement()
	}
	if scheme == nil || scheme == t.Stored() || scheme.IsFloat() {
		return key
	}
	key.Method, key.Calibration = p.Method(), p.Calibration()
	if scheme.NeedsSurvey() && p.Target().SharingScale(t) != nil {
		key.Target = p.Target()
	}
	return key
}

func plannedKey(p plan.Plan, tensor int) Key { return KeyOf(p, tensor, p.Choice(tensor).Scheme) }

// scratch is one thread's memory, reused from tile to tile.
type scratch struct {
	encoder         *quant.Encoder
	values, decoded []float32
	encoded         quant.Matrix
}

// An encoding yields a tensor under a scheme, a tile of rows at a time. Figures,
// prompts and exports all come from it, so they cannot disagree.
type encoding struct {
	Key
	source               quant.Source
	rows, cols, tileRows int

	// What all tiles share, found on first use. Each is nil where it is not needed.
	survey     func() quant.Shared
	importance func(row int) []float32

	// refined is set where source is a refinement's result. Rescaling may have moved
	// that far from the stored values, so its error is known only from here.
	refined *quant.Figures
}

// encoding cuts a tensor into tiles that start on multiples of align. The cuts
// do not depend on the number of threads, so no result does.
func (w *Worker) encoding(key Key, align int) *encoding {
	t := w.checkpoint.Tensors[key.Tensor]
	e := &encoding{Key: key, source: t.Weights, rows: t.Rows(), cols: t.Cols()}
	e.tileRows = max(w.tileWeights/e.cols/align, 1) * align
	if encoded, ok := w.refined(key); ok {
		e.source, e.refined = encoded.Matrix, &encoded.Figures
	}
	if e.copies() {
		return e
	}
	if key.Scheme.NeedsSurvey() {
		e.survey = w.survey(key)
	}
	if key.Scheme.UsesImportance(key.encoderMethod()) {
		w.weigh(e, t, align)
	}
	return e
}

func (k Key) encoderMethod() quant.Method {
	if k.Method == quant.Calibrated {
		return quant.Search
	}
	return k.Method
}

// weigh gives an encoding the importances that were measured, or else a guess.
func (w *Worker) weigh(e *encoding, t *checkpoint.Tensor, align int) {
	c, _, _ := w.tunings.find(e.Calibration, plan.Digest{})
	if c == nil || c.profiles[t.Index] == nil {
		guess := sync.OnceValue(func() []float32 { return w.importance(t) })
		e.importance = func(int) []float32 { return guess() }
		return
	}
	profile := c.profiles[t.Index]
	each := e.rows / len(profile.Counts)
	e.importance = func(row int) []float32 { return profile.ImportanceOf(row / each) }
	for each < e.rows && each%e.tileRows != 0 && e.tileRows > align { // no tile spans two experts
		e.tileRows -= align
	}
}

// survey returns the one pass over a tensor and those linked to it, made on first use.
func (w *Worker) survey(key Key) func() quant.Shared {
	linked := w.checkpoint.Tensors[key.Tensor : key.Tensor+1]
	if key.Target != nil {
		linked = key.Target.SharingScale(linked[0])
	}
	key.Tensor, key.Method, key.Calibration, key.Refinement = linked[0].Index, key.encoderMethod(), plan.Digest{}, plan.Digest{}
	survey, _ := w.surveys.LoadOrStore(key, sync.OnceValue(func() quant.Shared {
		sources := make([]quant.Source, len(linked))
		for i, t := range linked {
			sources[i] = t.Weights
		}
		return quant.Survey(key.Scheme, key.Method, sources...)
	}))
	return survey.(func() quant.Shared)
}

// importance is cached, since every scheme tried on a tensor needs it.
func (w *Worker) importance(t *checkpoint.Tensor) []float32 {
	importance, ok := w.importances.get(t.Index)
	if !ok {
		importance = quant.GuessImportance(t.Weights)
		w.importances.put(t.Index, importance)
	}
	return importance
}

// options are for the tile that starts at a row. It waits for whatever the tiles share.
func (e *encoding) options(row int) quant.Options {
	options := quant.Options{Method: e.encoderMethod()}
	if stored, _, _ := e.source.Form(); stored.IsFloat() {
		options.Precision = stored
	}
	if e.survey != nil {
		options.Shared = e.survey()
	}
	if e.importance != nil {
		options.Importance = e.importance(row)
	}
	return options
}

// copies reports whether the stored rows are the result.
func (e *encoding) copies() bool {
	stored, _, _ := e.source.Form()
	return stored == e.Scheme
}

// refusal returns why the values of a measured tensor cannot be written or
// run. NaN and Inf pass through a copy or a float.
func (e *encoding) refusal(err error) error {
	if _, ok := errors.AsType[*quant.NonFiniteError](err); ok && (e.copies() || e.Scheme.IsFloat()) {
		return nil
	}
	return err
}

func (e *encoding) tiles() int { return (e.rows + e.tileRows - 1) / e.tileRows }

func (e *encoding) bounds(tile int) (from, to int) {
	return tile * e.tileRows, min((tile+1)*e.tileRows, e.rows)
}

// A tile is encoded rows. It lasts until its scratch is used again.
type tile struct {
	index, firstRow int
	original        []float32
	quant.Matrix
	figures quant.Figures
	err     error
}

func (e *encoding) tile(s *scratch, index int) tile {
	from, to := e.bounds(index)
	s.values = simd.Resize(s.values, (to-from)*e.cols)
	t := tile{index: index, firstRow: from, original: s.values}
	stored, _, _ := e.source.Form()
	recasts := quant.SameCodes(stored, e.Scheme)
	if e.copies() || recasts {
		t.Matrix = e.source.Slice(from, to)
		t.Decode(s.values)
	} else {
		quant.DecodeRows(s.values, e.source, from, to)
	}
	if e.copies() {
		t.figures, t.err = quant.Copied(s.values)
		if e.refined != nil {
			if t.figures = (quant.Figures{}); index == 0 {
				t.figures = *e.refined
			}
		}
		return t
	}
	s.encoded.Reset(e.Scheme, to-from, e.cols)
	if recasts {
		t.figures, t.err = s.encoder.Recast(&s.encoded, t.Matrix, s.values)
	} else {
		t.figures, t.err = s.encoder.Encode(&s.encoded, s.values, e.options(from))
	}
	t.Matrix = s.encoded
	return t
}

// sampled returns the encoding, in one tile, of evenly spaced rows. It surveys only those.
func (e *encoding) sampled(rows int) *encoding {
	stored, _, _ := e.source.Form()
	sample := quant.NewMatrix(stored, rows, e.cols)
	for i := range rows {
		at := (2*i + 1) * e.rows / (2 * rows)
		row := e.source.Slice(at, at+1)
		if sample.CopyRows(i, row); len(row.Global) > 0 {
			sample.Global = append(sample.Global, row.Global[0])
		}
	}
	result := &encoding{Key: e.Key, source: sample, rows: rows, cols: e.cols, tileRows: rows, importance: e.importance, refined: e.refined}
	if e.survey != nil {
		result.survey = func() quant.Shared { return quant.Survey(e.Scheme, e.encoderMethod(), sample) }
	}
	return result
}
