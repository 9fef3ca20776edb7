// Package llm runs language models: the forward pass, written once over a
// Device, and the sampling and scoring of its logits.
package llm

import "gqtui/internal/arch"

// A Tensor is one of a model's weights on a device.
type Tensor struct {
	Weights Weights
	// Identity is comparable, and equal for tensors that hold the same values.
	Identity any
}

// A Model is a config and its weights. It does not own them.
type Model struct {
	config *arch.Config
	ends   *block // what comes before and after the layers
	layers []*block
}

// A block holds the tensors of one layer, by role. Those that it lacks are nil.
type block struct {
	weight, bias [arch.RoleCount]Weights
	identity     identity
}

// An identity is equal for blocks that compute the same.
type identity struct{ weight, bias [arch.RoleCount]any }

// NewModel assembles a model from every tensor that its config lists.
func NewModel(config *arch.Config, tensors map[arch.Place]Tensor) *Model {
	m := &Model{config: config, ends: new(block), layers: make([]*block, config.Layers)}
	for layer := range m.layers {
		m.layers[layer] = new(block)
	}
	for place, tensor := range tensors {
		if b := m.part(place.Layer); place.Bias {
			b.bias[place.Role], b.identity.bias[place.Role] = tensor.Weights, tensor.Identity
		} else {
			b.weight[place.Role], b.identity.weight[place.Role] = tensor.Weights, tensor.Identity
		}
	}
	if config.TiedHead {
		m.ends.weight[arch.Head] = m.ends.weight[arch.Embedding]
	}
	return m
}

// sameAs reports whether two models compute the same.
func (m *Model) sameAs(other *Model) bool {
	if m.config != other.config || m.ends.identity != other.ends.identity {
		return false
	}
	for layer, b := range m.layers {
		if b.identity != other.layers[layer].identity {
			return false
		}
	}
	return true
}

// part returns a layer, or the ends for arch.NoLayer.
func (m *Model) part(layer int) *block {
	if layer == arch.NoLayer {
		return m.ends
	}
	return m.layers[layer]
}
