package llm

import (
	"gqtui/internal/arch"
	"gqtui/ioformats/checkpoint"
)

// Places returns the tensors that the forward pass reads, or why the checkpoint cannot be run.
// A checkpoint has a config only if they are all there, in the right shapes.
func Places(c *checkpoint.Checkpoint) (map[arch.Place]*checkpoint.Tensor, error) {
	if err := c.Runnable(); err != nil {
		return nil, err
	}
	places := map[arch.Place]*checkpoint.Tensor{}
	for _, t := range c.Tensors {
		if t.Entry != nil && !t.Entry.Unused && t.Spare == "" {
			places[t.Place] = t
		}
	}
	return places, nil
}
