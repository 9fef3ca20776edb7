package ioformats

import (
	"context"
	"errors"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/ioformats/files"
)

// Options say how to find a model.
type Options = files.Options

// Open reads and checks a model's headers. The model is a file, a folder, a
// shard index or any one shard, or else a hub id.
func Open(ctx context.Context, model string, options Options) (*checkpoint.Checkpoint, error) {
	c := checkpoint.New()
	set, err := c.Sources.Find(ctx, model, options)
	if err == nil {
		err = dialect.Read(c, set)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}
