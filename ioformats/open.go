package ioformats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"gqtui/ioformats/hub"
)

// Options say how to reach a model on the hub.
type Options struct {
	// HeadersOnly leaves the weights on the hub, so they must not be read.
	HeadersOnly bool
	// Progress follows a download. It may be nil.
	Progress func(hub.Progress)
}

// Open reads and checks a model's headers. The model is a file, a folder, a
// shard index or any one shard, or else a hub id.
func Open(ctx context.Context, model string, options Options) (*Checkpoint, error) {
	c := newCheckpoint()
	set, err := c.sources.find(ctx, model, options)
	if err == nil {
		err = c.read(set)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (s *sources) find(ctx context.Context, model string, options Options) (*fileSet, error) {
	if _, err := os.Lstat(model); !errors.Is(err, fs.ErrNotExist) || !hub.IsID(model) {
		return s.locate(model)
	}
	if !options.HeadersOnly {
		local, err := hub.Download(ctx, model, options.Progress)
		if err != nil {
			return nil, err
		}
		return s.locate(local)
	}
	remote, err := hub.Browse(ctx, model)
	if err != nil {
		return nil, err
	}
	if remote.Path != "" {
		return s.locate(remote.Path)
	}
	return remoteSet(model, remote.Files)
}

func remoteSet(id string, files []hub.File) (*fileSet, error) {
	set := &fileSet{name: path.Base(id), side: map[string]sideFile{}}
	for _, file := range files {
		in := input{path: id + "/" + file.Name, size: file.Size, reader: file.ReaderAt}
		if suffix := path.Ext(file.Name); suffix == safetensorsSuffix || suffix == ggufSuffix {
			set.weights = append(set.weights, in)
		} else if name := path.Base(file.Name); slices.Contains(sideFileNames, name) {
			set.side[name] = in.text
		}
	}
	if len(set.weights) == 0 {
		return nil, fmt.Errorf("%s holds no .safetensors or .gguf file", id)
	}
	slices.SortFunc(set.weights, func(a, b input) int { return cmp.Compare(a.path, b.path) })
	return set, nil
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
