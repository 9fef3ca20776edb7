package dialect

import (
	"cmp"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/files"
)

func Read(c *checkpoint.Checkpoint, set *files.Set) error {
	c.Name, c.Path = set.Name, set.Weights[0].Path
	kinds, err := readEach(set.Weights, files.Input.Container)
	if err != nil {
		return err
	}
	for _, in := range set.Weights {
		c.Bytes += in.Size
	}
	switch kinds[0] {
	case files.GGUF:
		err = readGGUF(c, set)
	case files.JSON:
		err = readJSON(c, set)
	case files.Safetensors:
		err = readSafetensors(c, set)
	}
	if err != nil {
		return err
	}
	return c.Index()
}

// readEach reads several files at once, since each may wait on a disk or the hub. The first file's error wins.
func readEach[T any](files []files.Input, read func(files.Input) (T, error)) ([]T, error) {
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

func readHeader[T any](in files.Input, read func(io.ReaderAt, int64) (*T, error)) (*T, error) {
	header, err := read(in.Reader, in.Size)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Path, err)
	}
	return header, nil
}
