package tune

import (
	"gqtui/internal/arch"
	"gqtui/internal/nn"
)

// needs derives each step's work, memory and disk from a model's blocks. Its
// factors are bytes or products for each value, or else were fitted to measured runs.
type needs struct {
	*Pipeline
	tokens, probed float64
	// The weights of the embedding, and of the head with its logits, which a projector lacks.
	ends, head, vocab float64
	// Of the plan: its bytes, and the weights whose scheme has a lattice.
	encoded    int64
	onLattices float64

	// In all layers: the weights; those that a token is multiplied by; its cache and state.
	weights, multiplied, cached, state float64
	// In all layers: products for each token's moments, for factoring and for compensating, and the factors' values.
	gram, factoring, compensating, factors float64
	// In the layer, block or site that has the most.
	layer, couplings, activations, blockActivations, inputs, outputs, width, widestSpan float64
}

func newNeeds(p *Pipeline, c *arch.Config, tokens, probed float64) needs {
	n := needs{Pipeline: p, tokens: tokens, probed: probed, ends: float64(c.Vocab * c.Hidden)}
	if c.Tower.Head != nil {
		n.head, n.vocab = n.ends, float64(c.Vocab)
		n.addLayer(nil, []nn.Site{{Readers: c.Tower.LastMatrices()}})
	}
	n.weights, n.multiplied, n.layer, n.outputs = 0, 0, 0, 0
	for _, layer := range c.Tower.Layers {
		n.addLayer(layer, layer.Sites())
		f := layer.Footprint()
		n.cached, n.state = n.cached+float64(f.Cached+f.Repeated), n.state+float64(f.State)
		n.activations, n.width = max(n.activations, float64(f.Activations)), max(n.width, float64(layer.In()))
	}
	n.encoded = int64(n.weights+n.ends) * 5 / 8 // for a plan that is not known yet
	return n
}

func (n *needs) addLayer(layer nn.Layer, sites []nn.Site) {
	var weights, couplings, outputs float64
	for _, s := range sites {
		cols, used, experts, rows := float64(s.Readers[0].Cols()), float64(max(s.Used, 1)), 1.0, 0.0
		for _, reader := range s.Readers {
			rows += float64(reader.Rows())
		}
		if s.Used > 0 {
			experts = float64(s.Readers[0].Shape[0])
		} else {
			outputs += rows
		}
		weights, n.multiplied = weights+experts*rows*cols, n.multiplied+used*rows*cols
		if !n.refines() {
			continue
		}
		span, factors := min(float64(n.span(int(cols))), cols), experts
		if n.tokens*used/experts < float64(tokensToCouple(s))*span {
			if factors = 1; !s.IsCommon {
				continue
			}
		}
		n.gram, n.compensating = n.gram+used*cols*span/2, n.compensating+experts*rows*cols*span/2
		n.factoring, n.factors = n.factoring+factors*cols*span*span/3, n.factors+factors*cols*span/2
		couplings, n.widestSpan = couplings+cols*span, max(n.widestSpan, span)
	}
	for _, block := range layer {
		var inputs float64
		for _, s := range block.Sites() {
			inputs += float64(max(s.Used, 1) * s.Readers[0].Cols())
		}
		n.inputs, n.blockActivations = max(n.inputs, inputs), max(n.blockActivations, float64(nn.Layer{block}.Footprint().Activations))
	}
	n.weights, n.layer, n.couplings, n.outputs = n.weights+weights, max(n.layer, weights), max(n.couplings, couplings), max(n.outputs, outputs)
}

// work counts products, with the rest of the work as more of them: of small integers while the model runs, of those otherwise, and of floats.
type work struct{ run, gram, floats float64 }

func (n needs) work(s step) work {
	const running, eachLoaded, eachPriced, eachTry, eachOnLattice = 1.7, 100, 30, 70, 2000
	all := n.weights + n.ends
	switch s {
	case sampling:
		return work{run: 2 * running * n.tokens / 2 * (n.multiplied + n.head)}
	case probing:
		return work{run: running * n.probed * (3*n.multiplied + 2*n.head), floats: 4 * eachLoaded * all}
	case surveying:
		return work{run: running * n.tokens * n.multiplied, gram: 1.2 * n.tokens * n.gram, floats: 1.4*n.factoring + (eachLoaded+eachPriced)*all}
	case refining:
		return work{floats: 1.2*n.compensating + eachTry*float64(n.tries+16)*all + eachOnLattice*n.onLattices}
	default:
		return work{run: running * min(n.tokens, float64(n.polished*n.length)) * (5*n.multiplied + 5*n.head)}
	}
}

func (n needs) memory(s step, streams int) int64 {
	const rounded = 1.13 // bytes for a weight in 8 bits
	length, rescaled := float64(n.length), 0.0
	if n.options.Rescale {
		rescaled = 4 * max(n.layer, n.head)
	}
	backwards := func(length float64) float64 { return 4 * max(length*4.5*n.activations, 4*logitRows*n.vocab) }
	var shared, each float64
	switch s {
	case sampling:
		shared, each = n.samplingCopy(), sampleBatch*(2*length*n.cached+4*n.state+8*n.vocab)
	case probing:
		shared, each = 4*n.probed*n.width+max(4.3*n.head, rounded*n.head+3*n.layer+n.probed*n.outputs), backwards(min(float64(n.probeLength), length))
	case surveying:
		shared, each = 4*n.tokens*n.width+rounded*n.layer, 4*2.5*length*n.blockActivations
		if n.refines() {
			shared += n.tokens*n.inputs + 8*n.widestSpan*n.widestSpan + 3*n.couplings
		}
	case refining:
		shared = rescaled + max(n.layer, n.ends) + 7*n.couplings + float64(n.options.Threads)*4*2500*n.width
	case polishing:
		shared, each = rescaled+12*polishBatch*length*n.width+4*n.layer+6*n.head, backwards(length)
	}
	return int64((shared + float64(streams)*each) * (1 + slackPercent/100.0))
}

// samplingCopy is the bytes for a copy of the model in 8 bits, which is faster to sample from, or 0 for a model
// too large for that. The text depends on which it is, so the machine's memory has no say.
func (n needs) samplingCopy() float64 {
	const bytesEach, most = 1.15, 2.5e9
	if bytes := bytesEach * (n.weights + n.head); bytes <= most {
		return bytes
	}
	return 0
}

func (n needs) factorBytes() int64 { return int64(2 * n.factors) }

func (n needs) disk(s step) int64 {
	layers := float64(n.options.Checkpoint.Config.Layers)
	return [...]int64{
		sampling:  int64(2 * n.tokens / 2 * n.cached),
		probing:   int64(2 * n.probed * n.width * layers),
		surveying: n.factorBytes() + int64(2*4*n.tokens*n.width),
		refining:  n.encoded,
		polishing: n.encoded,
	}[s]
}
