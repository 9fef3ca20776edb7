package dialect

import (
	"cmp"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/files"
)

// Read fills a checkpoint from a model's files. It is whole once it has been indexed.
func Read(c *checkpoint.Checkpoint, set *files.Set) error {
	c.Name, c.Path = set.Name, set.Weights[0].Path
	containers, err := readEach(set.Weights, files.Input.Container)
	if err != nil {
		return err
	}
	for i, in := range set.Weights {
		if c.Bytes += in.Size; containers[i] != containers[0] {
			return fmt.Errorf("%s is another kind of file than %s; download both again", in.Path, c.Path)
		}
	}
	switch containers[0] {
	case files.GGUF:
		return readGGUF(c, set)
	case files.JSON:
		return readJSON(c, set)
	case files.Torch:
		c.Format = "pytorch"
	case files.Safetensors:
		c.Format = "safetensors"
	}
	p, err := readShards(set, containers[0])
	if err != nil {
		return err
	}
	return readParts(c, p, set)
}

// ReadPlain returns each array of a safetensors or PyTorch model as a tensor, without the wrappers around the whole.
func ReadPlain(set *files.Set) ([]*checkpoint.Tensor, error) {
	container, err := set.Weights[0].Container()
	if err != nil {
		return nil, err
	}
	p, err := readShards(set, container)
	if err != nil {
		return nil, err
	}
	names, _ := unwrapped(p.names)
	if err := p.rename(names); err != nil {
		return nil, fmt.Errorf("%s: %w", set.Weights[0].Path, err)
	}
	tensors := p.plainTensors()
	p.restoreNames(tensors)
	return tensors, nil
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
