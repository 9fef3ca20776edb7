package llm

import (
	"context"
	"slices"

	"gqtui/internal/nn"
	"gqtui/internal/simd"
)

// Project runs a tower that ends in a projector, and returns every output of each sequence in turn, and the precision of the products' inputs.
// Progress may be nil.
func (m *Model) Project(ctx context.Context, device nn.Device, exact bool, sequences []nn.Sequence, progress func(done int)) (outputs [][]float32, activations string, err error) {
	p := newPass(device, m.config, exact, 0)
	defer p.Close()
	for i, s := range sequences {
		if err := CheckTokens(s.Tokens, m.config.Vocab); err != nil {
			return nil, "", err
		}
		p.Layout, p.Alone = s.Layout, true
		x := p.embed(m, s.Tokens)
		for layer := range m.layers {
			if err := ctx.Err(); err != nil {
				return nil, "", err
			}
			x = p.Keep(p.layer(m, layer, x))
		}
		own, err := p.outputs(m.ends, x)
		if err != nil {
			return nil, "", err
		}
		if outputs = append(outputs, own...); progress != nil {
			progress(i + 1)
		}
	}
	return outputs, p.Activations(), nil
}

// outputs ends a step with the projector.
func (p *pass) outputs(ends *layerWeights, x nn.Array) ([][]float32, error) {
	p.Weights, p.rows = ends.byPath, simd.Resize(p.rows, p.Count*p.Tower.Hidden)
	if err := p.Eval(p.Normalized(x), p.rows); err != nil {
		return nil, err
	}
	values := make([]float32, len(p.Pooled)*p.Tower.Outputs())
	if err := p.Eval(p.Project(p.Pool(p.rows)), values); err != nil {
		return nil, err
	}
	if !simd.IsFinite(simd.Sum(values)) {
		return nil, ErrNonFinite
	}
	return slices.Collect(slices.Chunk(values, p.Tower.Outputs())), nil
}
