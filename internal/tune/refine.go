package tune

import (
	"context"
	"fmt"
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/llm"
	"gqtui/internal/simd"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// An Encoded is a refined tensor.
type Encoded struct {
	Tensor int // its index in the checkpoint
	Matrix quant.Matrix
	// Figures compare it with the original in the same units. Refining gives up some of these for a better model.
	Figures quant.Figures
}

// A Store keeps the results of one Refine. A part is a layer, or arch.NoLayer for the embeddings and the head.
// Only the goroutine that started the stage calls it.
type Store interface {
	// Load returns a part that was saved before, which is then not encoded again.
	Load(part int) ([]Encoded, bool)
	Save(part int, tensors []Encoded) error
}

// A refiner takes the corpus through the original and the encoded model side by side.
type refiner struct {
	*job
	*Calibration
	schemes []*quant.Scheme

	// By sequence, each model's residual stream.
	original, actual [][]float32

	// The layer at hand: its balanced values, the original, and that with the tensors encoded so far.
	values             changes
	reference, current *part
	encoded            []Encoded
}

// Refine encodes a whole plan, given as each tensor's scheme. Each matrix is aimed at
// the original model's output from the inputs that the encoded layers before it give, and
// its columns make up for each other's rounding.
//
// The saved tensors are right only all together. With Rescale they include norms and
// biases. Those that are not saved are as they were.
func (t *Tuner) Refine(ctx context.Context, calibration *Calibration, schemes []*quant.Scheme, store Store) error {
	return t.run(ctx, Refining, func(j *job) {
		r := &refiner{job: j, Calibration: calibration, schemes: schemes}
		j.total = len(r.Corpus) * (6*j.config.Layers + 6)
		for layer := arch.NoLayer; layer < j.config.Layers; layer++ {
			saved, resumed := store.Load(layer)
			if r.open(layer, saved); layer == arch.NoLayer {
				r.refineEnds(resumed)
			} else {
				r.refineHalf(attention, resumed)
				r.refineHalf(feedForward, resumed)
			}
			if !resumed {
				check(store.Save(layer, byIndex(r.encoded)))
			}
		}
	})
}

// encodes reports whether a matrix is to be quantized anew.
func (r *refiner) encodes(t *checkpoint.Tensor) bool {
	scheme := r.schemes[t.Index]
	return len(t.Shape) > 1 && scheme != nil && scheme != t.Stored() && !scheme.IsFloat()
}

// rescaled returns the original values of a part, in the units that it is encoded in.
func (r *refiner) rescaled(layer int) changes {
	if layer == arch.NoLayer {
		return r.stretched()
	}
	return r.balanced(layer)
}

// open loads a part. Its vectors need no text, so they are encoded at once.
func (r *refiner) open(layer int, saved []Encoded) {
	if r.encoded, r.values = nil, r.rescaled(layer); layer == arch.NoLayer {
		r.reference = r.load(layer, stored)
	} else {
		r.reference = r.load(layer, r.values.source)
	}
	if r.current = r.reference; saved != nil {
		r.adopt(saved...)
		return
	}
	r.adopt(r.encodeVectors(r.values)...)
}

func (r *refiner) encodeVectors(changed changes) (vectors []Encoded) {
	for t, values := range changed {
		if len(t.Shape) == 1 {
			e := Encoded{Tensor: t.Index, Matrix: quant.NewMatrix(r.schemes[t.Index], 1, len(values))}
			e.Figures = must(r.workers[0].encoder.Encode(&e.Matrix, values, quant.Options{}))
			vectors = append(vectors, e)
		}
	}
	return vectors
}

func byIndex(tensors []Encoded) []Encoded {
	slices.SortFunc(tensors, func(a, b Encoded) int { return a.Tensor - b.Tensor })
	return tensors
}

func (r *refiner) adopt(tensors ...Encoded) {
	weights := make([]*weight, len(tensors))
	r.each(len(tensors), func(_ *worker, i int) {
		weights[i] = r.newWeight(r.Checkpoint.Tensors[tensors[i].Tensor], tensors[i].Matrix)
	})
	r.current, r.encoded = r.with(r.current, weights...), append(r.encoded, tensors...)
}

func (r *refiner) refineEnds(resumed bool) {
	for _, t := range r.matrices(arch.NoLayer) {
		if r.encodes(t) && !resumed {
			h := &hessian{tokens: r.Corpus.Tokens()}
			h.set(flat(r.Ends[t.Role], t.Cols()))
			h.energy = h.diagonal()
			r.adopt(r.encode(t, func(int) aim { return aim{hessian: r.believed(h)} }))
		}
	}
	r.original, r.actual = r.embed(r.reference, r.Corpus), r.embed(r.current, r.Corpus)
	r.advance(6 * len(r.Corpus))
}

// A half is the attention or the feed-forward network: a norm, some matrices that read
// it, and a last one whose output is added to the residual stream, perhaps after another norm.
type half struct {
	norm, last, after arch.Role
	run               func(steps llm.Steps, p *part, x llm.Array) llm.Array
}

var (
	attention = half{arch.AttentionNorm, arch.Output, arch.PostAttentionNorm, func(steps llm.Steps, p *part, x llm.Array) llm.Array {
		return steps.Attend(p.Model, p.layer, x, 0)
	}}
	feedForward = half{arch.FeedForwardNorm, arch.Down, arch.PostFeedForwardNorm, func(steps llm.Steps, p *part, x llm.Array) llm.Array {
		return steps.FeedForward(p.Model, p.layer, x)
	}}
)

func (r *refiner) refineHalf(h half, resumed bool) {
	if resumed {
		r.pass(h, r.reference, r.original)
		r.advance(len(r.Corpus))
	} else {
		var first, last []*checkpoint.Tensor
		for _, t := range r.matrices(r.current.layer) {
			switch {
			case !r.encodes(t):
			case t.Role == h.last:
				last = append(last, t)
			case h.norm < t.Role && t.Role < h.last:
				first = append(first, t)
			}
		}
		r.encodeAll(first, r.surveyFirst(h), false)
		r.encodeAll(last, r.surveyLast(h), r.addsDirectly(h))
	}
	r.pass(h, r.current, r.actual)
}

func (r *refiner) pass(h half, p *part, states [][]float32) {
	r.each(len(states), func(w *worker, i int) {
		w.finish(h.run(w.steps, p, w.Input(states[i], r.config.Hidden)), states[i])
		r.advance(1)
	})
}

func (r *refiner) hasExperts(h half) bool { return h.last == arch.Down && r.config.Experts > 0 }

// addsDirectly reports whether the last matrix can answer for the whole residual stream.
func (r *refiner) addsDirectly(h half) bool {
	return r.current.weight(h.after) == nil && !r.hasExperts(h)
}

// surveyFirst observes the norm's output, and how far it is from the original's.
func (r *refiner) surveyFirst(h half) survey {
	seen, layer := survey{}, r.current.layer
	r.observe(seen, len(r.Corpus), func(w *worker, i int) {
		state := w.Input(r.actual[i], r.config.Hidden)
		if r.hasExperts(h) {
			h.run(w.steps, r.current, state)
			w.noteExperts(arch.Router, arch.Gate)
			return
		}
		x := w.steps.Norm(r.current.Model, layer, h.norm, state)
		wanted := w.steps.Norm(r.reference.Model, layer, h.norm, w.Input(r.original[i], r.config.Hidden))
		for role := h.norm + 1; role < h.last; role++ {
			if r.TokenWeights[layer][role] != nil {
				r.noteDrift(w, role, i, x, wanted, x)
			}
		}
	})
	return seen
}

// surveyLast moves the original on, and observes the last matrix's input and what its output should make up for.
func (r *refiner) surveyLast(h half) survey {
	seen := survey{}
	r.observe(seen, len(r.Corpus), func(w *worker, i int) {
		got := h.run(w.steps, r.current, w.Input(r.actual[i], r.config.Hidden))
		x := w.products[len(w.products)-1].x
		if r.hasExperts(h) {
			w.noteExperts(arch.Down)
		}
		wanted := h.run(w.steps, r.reference, w.Input(r.original[i], r.config.Hidden))
		flat(r.original[i], r.config.Hidden).copyFrom(w.view(wanted))
		if r.addsDirectly(h) {
			r.noteDrift(w, h.last, i, x, wanted, got)
		} else if !r.hasExperts(h) {
			r.noteDrift(w, h.last, i, x, w.products[len(w.products)-1].x, x)
		}
		r.advance(2)
	})
	return seen
}

// noteExperts notes inputs alone: the two models may route a token differently.
func (w *worker) noteExperts(roles ...arch.Role) {
	for _, p := range w.products {
		if slices.Contains(roles, p.Role) {
			w.note(site{p.Role, p.expert}, w.view(p.x), nil, true)
		}
	}
}

func (r *refiner) noteDrift(w *worker, role arch.Role, sequence int, x, wanted, got llm.Array) {
	length := len(r.Corpus[0])
	weights := r.TokenWeights[r.current.layer][role][sequence*length:][:length]
	s := w.note(site{role: role}, w.view(x), weights, true)
	w.weigh(w.view(w.hostStream.Add(wanted, w.Scale(got, -1))), weights)
	s.drifts.setColumns(w.weighted)
}

// An aim is what one expert's matrix is encoded for. It has no Hessian if no token came by.
type aim struct {
	*hessian
	shift matrix // is added to the weights, if it has rows
}

// encodeAll encodes matrices that read one input. The drift is that of their output if direct, and else of the input.
func (r *refiner) encodeAll(tensors []*checkpoint.Tensor, seen survey, direct bool) {
	var results []Encoded
	hessians := map[site]*hessian{}
	var regression matrix
	for _, t := range tensors {
		results = append(results, r.encode(t, func(expert int) (a aim) {
			at := siteOf(t.Role, expert)
			m := seen[at]
			if m == nil {
				return a
			}
			if hessians[at] == nil {
				hessians[at] = r.believed(m.hessian())
			}
			a.hessian = hessians[at]
			if m.cross.rows == 0 {
				return a
			}
			if regression.rows == 0 {
				regression = r.regress(m, a.hessian, r.schemes[t.Index], direct)
			}
			if a.shift = regression; !direct {
				a.shift = r.product(flat(r.values[t], t.Cols()), regression)
			}
			return a
		}))
	}
	r.adopt(results...)
}

// regress returns the linear map from a site's input to its drift, shrunk as it rests on few tokens.
func (r *refiner) regress(m *moments, h *hessian, scheme *quant.Scheme, direct bool) matrix {
	coupling := r.couplingFor(h, scheme)
	if coupling == nil {
		coupling = r.coupling(h, quant.Nesting{1, 1})
	}
	trust := inputTrust
	if direct {
		trust = outputTrust
	}
	trust *= float32(h.tokens) / (float32(h.tokens) + halfTrustTokens*float32(h.rows))
	result := r.solve(m.cross, coupling)
	simd.Scale(result.Values, result.Values, trust/m.mass)
	return result
}

// encode encodes a tensor, an expert at a time.
func (r *refiner) encode(t *checkpoint.Tensor, aimOf func(expert int) aim) Encoded {
	scheme, source := r.schemes[t.Index], r.values.source(t)
	result, options := Encoded{Tensor: t.Index, Matrix: quant.NewMatrix(scheme, t.Rows(), t.Cols())}, quant.Options{Shared: r.shared(t)}
	rows, width := t.Rows()/experts(t), simd.StripWidth()
	figures := make([]quant.Figures, simd.CeilDiv(rows, width))
	for expert := range experts(t) {
		a := aimOf(expert)
		var coupling *quant.Coupling
		if options.Importance = nil; a.hessian != nil {
			options.Importance, coupling = Soften(a.energy), r.couplingFor(a.hessian, scheme)
		}
		var global []float32
		r.each(len(figures), func(w *worker, i int) {
			from, to := expert*rows+i*width, expert*rows+min((i+1)*width, rows)
			dst, original := result.Matrix.Slice(from, to), w.decode(source, from, to)
			w.decoded = append(w.decoded[:0], original...)
			if a.shift.rows > 0 {
				flat(w.decoded, t.Cols()).add(a.shift.part(i*width, 0, to-from, t.Cols()), 1)
			}
			var err error
			if figures[i], err = w.encodeStrip(&dst, original, coupling, options); err != nil {
				check(fmt.Errorf("%s: %w", t.Name, err))
			}
			if i == 0 {
				global = dst.Global
			}
		})
		for _, f := range figures {
			result.Figures.Add(f)
		}
		if result.Matrix.Global = global; experts(t) > 1 && a.hessian != nil {
			a.couplings = nil // too many to keep
		}
	}
	return result
}

// encodeStrip encodes the values in w.decoded, and compares the result with the original ones.
func (w *worker) encodeStrip(dst *quant.Matrix, original []float32, coupling *quant.Coupling, options quant.Options) (quant.Figures, error) {
	if coupling == nil || !simd.IsFinite(simd.Sum(w.compensator.Encode(dst, w.decoded, coupling, options.Shared))) {
		// This also names what a scheme cannot hold.
		if _, err := w.encoder.Encode(dst, w.decoded, options); err != nil {
			return quant.Figures{}, err
		}
	}
	dst.Decode(w.decoded)
	return quant.Compare(original, w.decoded), nil
}

// shared surveys a tensor, with those that the target links it to, if its scheme needs that.
func (r *refiner) shared(t *checkpoint.Tensor) quant.Shared {
	scheme := r.schemes[t.Index]
	if !scheme.NeedsSurvey() {
		return quant.Shared{}
	}
	sources := []quant.Source{t.Weights}
	for _, target := range target.All() {
		for _, linked := range target.SharingScale(t) {
			if target.Name == r.Target && linked != t {
				sources = append(sources, linked.Weights)
			}
		}
	}
	return quant.Survey(scheme, quant.Search, sources...)
}
