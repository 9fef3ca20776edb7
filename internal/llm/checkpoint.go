package llm

import "gqtui/ioformats/checkpoint"

// Tensors returns those that the forward pass reads, by path and with any that see, or why the checkpoint cannot be run.
// A checkpoint has a config only if they are all there, in the right shapes.
func Tensors(c *checkpoint.Checkpoint, seeing bool) (map[string]*checkpoint.Tensor, error) {
	err := c.Runnable()
	if seeing {
		err = c.SightErr()
	}
	if err != nil {
		return nil, err
	}
	tensors := map[string]*checkpoint.Tensor{}
	for _, t := range c.Tensors {
		if t.IsRun() || seeing && t.Sees() {
			tensors[t.Entry.Path] = t
		}
	}
	return tensors, nil
}
