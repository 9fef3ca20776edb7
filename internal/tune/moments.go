package tune

import (
	"gqtui/internal/arch"
	"gqtui/internal/llm"
	"gqtui/internal/simd"
)

// A site is an input that some of a layer's matrices share, named for the first of them.
type site struct {
	role   arch.Role
	expert int
}

func siteOf(role arch.Role, expert int) site {
	if linked := role.Linked(); linked != nil {
		role = linked[0]
	}
	return site{role, expert}
}

// sums are what adds up over the tokens at a site.
type sums struct {
	tokens          int
	mass            float32   // of the tokens' weights
	plain, weighted []float32 // squared inputs
	// By role, the squared gradient of each output.
	outputs map[arch.Role][]float32
	// A few inputs as they are, each scaled by the root of its weight, and the sum of those weights.
	examples    []float32
	exampleMass float32
}

// A sample is what one sequence showed at a site.
type sample struct {
	sums
	inputs, drifts matrix // from setColumns, and weighted; they may have no rows
}

// moments are the samples of a site, summed.
type moments struct {
	sums
	second, cross matrix // inputsᵀ·inputs, its upper triangle, and driftsᵀ·inputs
}

// A survey holds the moments of some sites.
type survey map[site]*moments

// note starts a worker's sample of a site, with a weight for each token or with none.
// With full it will add to a whole Hessian, and not only to the diagonal.
func (w *worker) note(at site, x matrix, weights []float32, full bool) *sample {
	if w.samples[at] == nil {
		w.samples[at] = new(sample)
	}
	s := w.samples[at]
	s.sums = sums{tokens: x.rows, plain: make([]float32, x.cols), weighted: make([]float32, x.cols), outputs: map[arch.Role][]float32{}}
	s.inputs.rows, s.drifts.rows = 0, 0
	w.values = simd.Resize(w.values, x.cols)
	w.weigh(x, weights)
	const exampleStride = 32
	for i := range x.rows {
		weight := weightAt(weights, i)
		s.mass += weight
		simd.Mul(w.values, x.row(i), x.row(i))
		simd.Add(s.plain, s.plain, w.values)
		simd.AddScaled(s.weighted, s.weighted, w.values, weight)
		if (x.rows-1-i)%exampleStride == 0 && (i > 0 || x.rows == 1) {
			s.examples, s.exampleMass = append(s.examples, w.weighted.row(i)...), s.exampleMass+weight
		}
	}
	if full {
		s.inputs.setColumns(w.weighted)
	}
	return s
}

func weightAt(weights []float32, i int) float32 {
	if weights == nil {
		return 1
	}
	return weights[i]
}

// weigh sets w.weighted to x, with each row scaled by the root of its weight.
func (w *worker) weigh(x matrix, weights []float32) {
	w.weighted.reset(x.rows, x.cols)
	for i := range x.rows {
		simd.Scale(w.weighted.row(i), x.row(i), sqrt(weightAt(weights, i)))
	}
}

// observe has the workers note count sequences, and adds them up in their own order.
func (j *job) observe(into survey, count int, do func(w *worker, i int)) {
	for first := 0; first < count; first += len(j.workers) {
		workers := j.workers[:min(len(j.workers), count-first)]
		j.together(len(workers), func(w *worker, i int) {
			for _, s := range w.samples {
				s.tokens = 0
			}
			do(w, first+i)
			w.end()
		})
		bySite := map[site][]*sample{}
		for _, w := range workers {
			for at, s := range w.samples {
				if s.tokens > 0 {
					bySite[at] = append(bySite[at], s)
				}
			}
		}
		for at, samples := range bySite {
			if into[at] == nil {
				into[at] = newMoments(samples[0])
			}
			j.addSamples(into[at], samples)
		}
	}
}

func newMoments(like *sample) *moments {
	m, cols := new(moments), len(like.plain)
	if like.inputs.rows > 0 {
		m.second.reset(cols, cols)
	}
	if like.drifts.rows > 0 {
		m.cross.reset(like.drifts.rows, cols)
	}
	return m
}

func (j *job) addSamples(m *moments, samples []*sample) {
	for _, s := range samples {
		m.add(&s.sums)
	}
	width := simd.StripWidth()
	strips := simd.CeilDiv(m.second.cols, width)
	j.each(strips, func(w *worker, i int) {
		col := (strips - 1 - i) * width // the tallest first
		for _, s := range samples {
			m.second.addMoments(s.inputs, s.inputs, min(col+width, m.second.rows), col, &w.strip)
			if m.cross.rows > 0 {
				m.cross.addMoments(s.drifts, s.inputs, m.cross.rows, col, &w.strip)
			}
		}
	})
}

func (s *sums) add(other *sums) {
	const mostExamples = 256
	s.tokens, s.mass = s.tokens+other.tokens, s.mass+other.mass
	s.plain, s.weighted = added(s.plain, other.plain), added(s.weighted, other.weighted)
	if s.outputs == nil {
		s.outputs = map[arch.Role][]float32{}
	}
	for role, energies := range other.outputs {
		s.outputs[role] = added(s.outputs[role], energies)
	}
	if len(s.examples) < mostExamples*len(s.plain) {
		s.examples, s.exampleMass = append(s.examples, other.examples...), s.exampleMass+other.exampleMass
	}
}

// hessian uses up the second moments, for their weighted mean.
func (m *moments) hessian() *hessian {
	h := &hessian{matrix: m.second, energy: scaled(m.weighted, 1/m.mass), tokens: m.tokens}
	if !simd.IsFinite(simd.Sum(h.energy)) {
		check(llm.ErrNonFinite)
	}
	var mirrored matrix
	mirrored.transpose(h.matrix)
	for i := range h.rows {
		copy(h.row(i)[:i], mirrored.row(i))
		simd.Scale(h.row(i), h.row(i), 1/m.mass)
	}
	return h
}
