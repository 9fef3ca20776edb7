package tune

import (
	"context"
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
	"gqtui/internal/store"
	"gqtui/ioformats/checkpoint"
	"gqtui/quant"
)

// A refiner encodes tensors by a calibration's factors. It does not run the model, so a further plan costs little.
type refiner struct {
	*job
	*Calibration
	schemes []*quant.Scheme
	factors *store.Entry
}

// refine fills a shelf, layer by layer. With Rescale the tensors are right only all
// together, and include norms and biases. Those that are not saved are as they were.
func (p *Pipeline) refine(ctx context.Context, calibration *Calibration, factors *store.Entry, s *shelf) error {
	return p.run(ctx, Refining, s.entry, func(j *job) error {
		r := &refiner{j, calibration, s.schemes, factors}
		if err := j.hire(refining); err != nil {
			return err
		}
		for _, t := range j.options.Checkpoint.Tensors {
			if r.encodes(t) && r.Tensors[t.Name] != nil {
				j.total += t.Rows() * t.Cols()
			}
		}
		if err := r.encodeTower(s, 0); err != nil || !j.sees() {
			return err
		}
		firstPart := j.config.Layers + 1
		j.turnToVision()
		return r.encodeTower(s, firstPart)
	})
}

// encodeTower saves each layer as a part, numbered from a first on.
func (r *refiner) encodeTower(s *shelf, firstPart int) error {
	for layer := arch.NoLayer; layer < r.config.Layers; layer++ {
		if s.load(firstPart + layer) {
			r.advance(r.work(layer))
			continue
		}
		tensors, err := r.encodeLayer(layer)
		if err != nil {
			return err
		}
		if err := s.save(firstPart+layer, tensors); err != nil {
			return err
		}
		r.release(layer)
	}
	return nil
}

// work counts the weights that are encoded in a layer.
func (r *refiner) work(layer int) (weights int) {
	for _, t := range r.matrices(layer) {
		if r.encodes(t) {
			weights += t.Rows() * t.Cols()
		}
	}
	return weights
}

// encodes reports whether a matrix is to be quantized anew.
func (r *refiner) encodes(t *checkpoint.Tensor) bool { return isEncoded(t, r.schemes[t.Index]) }

func isEncoded(t *checkpoint.Tensor, scheme *quant.Scheme) bool {
	return (t.IsRun() || t.Sees()) && multiplies(t) && scheme != nil && scheme != t.Stored() && !scheme.IsFloat()
}

// rescaled returns the original values of a part, in the units that it is encoded in.
func (r *refiner) rescaled(layer int) changes {
	if layer == arch.NoLayer {
		return r.stretched()
	}
	return r.balanced(layer)
}

// sitesIn returns a layer's sites. Outside the layers each matrix has its own.
func (r *refiner) sitesIn(layer int) (sites []nn.Site) {
	if layer != arch.NoLayer {
		return r.tower.Layers[layer].Sites()
	}
	for _, t := range r.matrices(layer) {
		sites = append(sites, nn.Site{Readers: []*nn.Param{&t.Entry.Param}})
	}
	return sites
}

// encodeLayer takes all plain matrices together, so that every thread has work, and stacks an expert at a time.
func (r *refiner) encodeLayer(layer int) ([]Encoded, error) {
	values := r.rescaled(layer)
	var results []*result
	var pending []*encoding
	for _, s := range r.sitesIn(layer) {
		first := len(results)
		for _, t := range slices.DeleteFunc(r.readers(s), func(t *checkpoint.Tensor) bool { return !r.encodes(t) }) {
			results = append(results, r.newResult(t, values))
		}
		if len(results) == first {
			continue
		}
		var pooled *factor
		for expert := range experts(results[first].tensor) {
			encodings, err := r.prepare(s, expert, results[first:], &pooled)
			if err == nil && s.Used > 0 {
				encodings, err = nil, r.encode(encodings)
			}
			if pending = append(pending, encodings...); err != nil {
				return nil, err
			}
		}
	}
	if err := r.encode(pending); err != nil {
		return nil, err
	}
	tensors, err := r.encodeVectors(values)
	for _, result := range results {
		tensors = append(tensors, result.Encoded)
	}
	return byIndex(tensors), err
}

// prepare returns the encodings of one expert of a site's readers. A stack's pooled factor is loaded once.
func (r *refiner) prepare(s nn.Site, expert int, results []*result, pooled **factor) (encodings []*encoding, err error) {
	reader, scales := r.tensor(s.Readers[0]), results[0].scales
	var f *factor
	if err := r.loadFactor(columnsName(reader, expert), &f); err != nil {
		return nil, err
	}
	if f == nil && *pooled == nil {
		if err := r.loadFactor(columnsName(reader, everyExpert), pooled); err != nil {
			return nil, err
		}
	}
	if f == nil && *pooled != nil {
		f, scales = *pooled, (*pooled).scalesFor(r.Tensors[reader.Name].ImportanceOf(expert))
	}
	var coupling *quant.Coupling
	if f != nil {
		if coupling, err = f.coupling(scales, r.team); err != nil {
			return nil, err
		}
	}
	for _, result := range results {
		e := result.expert(expert, r.Tensors[result.tensor.Name].ImportanceOf(expert))
		if e.dst.Scheme.CanCompensate(e.dst.Cols) {
			if e.columns = coupling; err == nil {
				err = r.loadFactor(rowsName(result.tensor), &e.rows)
			}
		}
		encodings = append(encodings, e)
	}
	return encodings, err
}

// loadFactor leaves its destination alone if the calibration made no such factor.
func (r *refiner) loadFactor(name string, into any) error {
	if r.Factors[name] && !r.factors.Load(name, into) {
		return errDamaged
	}
	return nil
}

// scalesFor returns what pooled inputs are divided by to have an expert's own energies, or nil for none.
func (f *factor) scalesFor(importance []float32) (scales []float32) {
	for col, own := range importance {
		scales = append(scales, sqrt(f.Importance[col]/own))
	}
	return scales
}

func (r *refiner) encodeVectors(changed changes) (vectors []Encoded, err error) {
	for t, c := range changed {
		if len(t.Shape) == 1 {
			e := Encoded{Tensor: t.Index, Matrix: quant.NewMatrix(r.schemes[t.Index], 1, len(c.values))}
			if e.Figures, err = r.workers[0].encoder.Encode(&e.Matrix, c.values, quant.Options{}); err != nil {
				return nil, err
			}
			vectors = append(vectors, e)
		}
	}
	return vectors, nil
}

func byIndex(tensors []Encoded) []Encoded {
	slices.SortFunc(tensors, func(a, b Encoded) int { return a.Tensor - b.Tensor })
	return tensors
}

// unscaled returns the energies or importances of inputs that are divided by any scales.
func unscaled(energy, scales []float32) []float32 {
	if energy == nil || scales == nil {
		return energy
	}
	result := make([]float32, len(energy))
	simd.Divide(result, energy, scales)
	simd.Divide(result, result, scales)
	return result
}
