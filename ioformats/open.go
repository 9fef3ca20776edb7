package ioformats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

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
	if id := hub.IDInAddress(model); id != "" {
		return nil, fmt.Errorf("%s is a web address; give the model by its id, %s", model, id)
	}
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
	return remoteSet(model, remote.Files), nil
}

func remoteSet(id string, files []hub.File) *fileSet {
	set := &fileSet{name: path.Base(id), side: map[string]sideFile{}}
	for _, file := range files {
		in := input{path: id + "/" + file.Name, size: file.Size, reader: file.ReaderAt}
		if hub.IsWeights(file.Name) {
			set.weights = append(set.weights, in)
		} else if slices.Contains(sideFileNames, file.Name) {
			set.side[file.Name] = in.text
		}
	}
	slices.SortFunc(set.weights, func(a, b input) int { return cmp.Compare(a.path, b.path) })
	return set
}

func (c *Checkpoint) read(set *fileSet) error {
	c.Name, c.Path = set.name, set.weights[0].path
	kinds, err := readEach(set.weights, input.container)
	if err != nil {
		return err
	}
	for _, in := range set.weights {
		c.Bytes += in.size
	}
	read := map[container]func(*fileSet) error{safetensorsFile: c.readSafetensors, ggufFile: c.readGGUF, jsonFile: c.readJSON}
	if err := read[kinds[0]](set); err != nil {
		return err
	}
	return c.index()
}

// readEach reads several files at once, since each may wait on a disk or the hub. The first file's error wins.
func readEach[T any](files []input, read func(input) (T, error)) ([]T, error) {
	results, errs := make([]T, len(files)), make([]error, len(files))
	var group errgroup.Group
	group.SetLimit(8)
	for i, in := range files {
		group.Go(func() error {
			results[i], errs[i] = read(in)
			return nil
		})
	}
	_ = group.Wait()
	return results, cmp.Or(errs...)
}

func readHeader[T any](in input, read func(io.ReaderAt, int64) (*T, error)) (*T, error) {
	header, err := read(in.reader, in.size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.path, err)
	}
	return header, nil
}
