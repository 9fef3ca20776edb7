// Package ioformats opens checkpoints and writes exports. Its subpackages do the work.
package ioformats

import (
	"context"
	"errors"
	"fmt"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/ioformats/files"
	"gqtui/ioformats/lora"
)

// Options say how to find a model.
type Options = files.Options

// Open reads and checks a model's headers. The model is a file, a folder, a shard
// index or any one shard, or else a hub id. An adapter comes merged into its base.
func Open(ctx context.Context, model string, options Options) (*checkpoint.Checkpoint, error) {
	c := checkpoint.New()
	if err := read(ctx, c, model, options); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func read(ctx context.Context, c *checkpoint.Checkpoint, model string, options Options) error {
	set, err := c.Sources.Find(ctx, model, options)
	if err != nil {
		return err
	}
	adapter, err := lora.Find(set)
	if err != nil {
		return err
	}
	sets := []*files.Set{set}
	switch {
	case adapter != nil && !adapter.HoldsBase:
		base, err := adapter.FindBase(ctx, c, options)
		if err != nil {
			return err
		}
		sets = append(sets, base)
	case options.Base != "":
		return fmt.Errorf("%s is a whole model and not an adapter, so it has no base; leave --base out", model)
	}
	if err := dialect.Read(c, sets[len(sets)-1]); err != nil {
		return err
	}
	if adapter != nil {
		if err := adapter.MergeInto(c); err != nil {
			return fmt.Errorf("%s: %w", set.Weights[0].Path, err)
		}
	}
	dialect.AuditFiles(c, sets...)
	return c.Index()
}
