package ioformats

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// Options say how to reach a model on the hub.
type Options struct {
	// HeadersOnly leaves the weights on the hub, so they must not be read.
	HeadersOnly bool
}

// Open reads and checks a model's headers. The model is a file, a folder, a
// shard index or any one shard, or else a hub id.
func Open(_ context.Context, model string, _ Options) (*Checkpoint, error) {
	c := newCheckpoint()
	set, err := c.sources.locate(model)
	if err == nil {
		err = c.read(set)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Checkpoint) read(set *fileSet) error {
	c.Name, c.Path = set.name, set.weights[0].path
	var kind container
	for _, in := range slices.Backward(set.weights) {
		var err error
		if kind, err = in.container(); err != nil {
			return err
		}
		c.Bytes += in.size
	}
	if kind == jsonFile {
		return fmt.Errorf("%s is JSON, not weights", c.Path)
	}
	read := map[container]func(*fileSet) error{safetensorsFile: c.readSafetensors, ggufFile: c.readGGUF}
	if err := read[kind](set); err != nil {
		return err
	}
	return c.index()
}
