// Package llm runs models: sessions and the sampling and scoring of their logits, and towers that give vectors.
package llm

import (
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/nn"
)

// A Tensor is one of a model's weights on a device.
type Tensor struct {
	Weights nn.Weights
	// Identity is comparable, and equal for tensors that hold the same values.
	Identity any
}

// A Model is a config and its weights. It does not own them.
type Model struct {
	config *arch.Config
	ends   *layerWeights // what comes before and after the layers
	layers []*layerWeights

	sight   *Model // its vision tower, if that is loaded
	picture *Picture
	seen    nn.Layout // of that picture
}

type layerWeights struct {
	byPath   map[string]nn.Weights
	identity identity
}

// An identity is equal for layers that compute the same. It chains those of their tensors.
type identity struct{ earlier, tensor any }

// NewModel assembles a model from every tensor that its config needs, by path.
func NewModel(config *arch.Config, tensors map[string]Tensor) *Model {
	m := &Model{config: config, ends: &layerWeights{byPath: map[string]nn.Weights{}}}
	for range config.Layers {
		m.layers = append(m.layers, &layerWeights{byPath: map[string]nn.Weights{}})
	}
	for _, entry := range config.Tensors() {
		layer, tensor := m.layer(entry.Layer), tensors[entry.Path]
		layer.byPath[entry.Path], layer.identity = tensor.Weights, identity{layer.identity, tensor.Identity}
	}
	if vision := config.Vision; vision != nil && tensors[vision.Tensors()[0].Path].Weights != nil {
		m.sight = NewModel(vision, tensors)
	}
	return m
}

// sameAs reports whether two models compute the same.
func (m *Model) sameAs(other *Model) bool {
	same := func(a, b *layerWeights) bool { return a.identity == b.identity }
	if m.sight != nil && other.sight != nil && !m.sight.sameAs(other.sight) {
		return false
	}
	return m.config == other.config && same(m.ends, other.ends) && slices.EqualFunc(m.layers, other.layers, same)
}

// layer returns a layer's weights, or the ends' for arch.NoLayer.
func (m *Model) layer(layer int) *layerWeights {
	if layer == arch.NoLayer {
		return m.ends
	}
	return m.layers[layer]
}

// A pass runs the parts of any version of a model.
type pass struct {
	nn.Pass
	config *arch.Config
	rows   []float32 // for a projector to pool
}

// newPass prepares for sequences of at most the given length.
func newPass(device nn.Device, config *arch.Config, exact bool, length int) *pass {
	return &pass{Pass: nn.Pass{Stream: device.NewStream(exact), Tower: config.Tower, Length: length}, config: config}
}

func (p *pass) embed(m *Model, tokens []int32) nn.Array {
	p.Weights = m.ends.byPath
	return p.Start(tokens)
}

func (p *pass) layer(m *Model, layer int, state nn.Array) nn.Array {
	p.Weights = m.layers[layer].byPath
	return p.Run(p.Tower.Layers[layer], state)
}
