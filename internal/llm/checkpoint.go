package llm

import (
	"fmt"
	"slices"

	"gqtui/internal/arch"
	"gqtui/ioformats"
)

// Places returns the tensors that the forward pass reads, or why the checkpoint cannot be run.
func Places(c *ioformats.Checkpoint) (map[arch.Place]*ioformats.Tensor, error) {
	if c.Config == nil {
		return nil, c.ConfigErr
	}
	places := map[arch.Place]*ioformats.Tensor{}
	for _, t := range c.Tensors {
		entry, ok := c.Config.Lookup(t.Name)
		switch {
		case !ok || entry.Unused:
		case t.Weights == nil:
			return nil, fmt.Errorf("%s: tensor %q is stored as %s, which cannot be decoded", c.Path, t.Name, t.Scheme)
		case !slices.Equal(t.Shape, entry.Shape):
			return nil, fmt.Errorf("%s: tensor %q has the shape %v, but the config implies %v", c.Path, t.Name, t.Shape, entry.Shape)
		default:
			places[entry.Place] = t
		}
	}
	for _, entry := range c.Config.Tensors() {
		if places[entry.Place] == nil {
			return nil, fmt.Errorf("%s: the config needs tensor %q, which is missing", c.Path, entry.Name)
		}
	}
	return places, nil
}
