package llm

import "gqtui/internal/arch"

// Steps runs the forward pass a piece at a time, on a stream that its caller may watch.
// A model needs only the tensors of the piece that is run. Every layer uses the cache of layer 0.
type Steps struct{ pass *pass }

// NewSteps prepares for sequences of at most the given length.
func NewSteps(stream Stream, config *arch.Config, length int) Steps {
	return Steps{passOn(stream, config, length)}
}

// Embed returns the first layer's input for tokens that start at a position.
func (s Steps) Embed(m *Model, tokens []int32, position int) (Array, error) {
	if err := checkTokens(tokens, m.config.Vocab); err != nil {
		return 0, err
	}
	return s.pass.embed(m.ends, tokens, position), nil
}

// Norm applies one of a layer's norms.
func (s Steps) Norm(m *Model, layer int, role arch.Role, x Array) Array {
	return s.pass.norm(m.layers[layer], role, x)
}

// Attend runs the first half of a layer, on tokens that start at a position.
func (s Steps) Attend(m *Model, layer int, x Array, position int) Array {
	return s.pass.attentionHalf(m.layers[layer], layer, x, span{position: position, whole: true})
}

// FeedForward runs the second half of a layer.
func (s Steps) FeedForward(m *Model, layer int, x Array) Array {
	return s.pass.feedForwardHalf(m.layers[layer], x)
}

// Head turns the last layer's output into logits.
func (s Steps) Head(m *Model, x Array) Array { return s.pass.head(m.ends, x) }
