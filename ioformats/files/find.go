package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"gqtui/ioformats/folder"
	"gqtui/ioformats/hub"
)

// Options say how to reach a model on the hub.
type Options struct {
	// HeadersOnly leaves the weights on the hub, so they must not be read.
	HeadersOnly bool
	// Progress follows a download. It may be nil.
	Progress func(hub.Progress)
}

func (s *Sources) Find(ctx context.Context, model string, options Options) (*Set, error) {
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

func remoteSet(id string, files []hub.File) *Set {
	set := &Set{Name: path.Base(id), Side: map[string]SideFile{}}
	for _, file := range files {
		in := Input{Path: id + "/" + file.Name, Size: file.Size, Reader: file.ReaderAt}
		if hub.IsWeights(file.Name) {
			set.Weights = append(set.Weights, in)
		} else if slices.Contains(folder.SideFileNames, file.Name) {
			set.Side[file.Name] = in.text
		}
	}
	slices.SortFunc(set.Weights, func(a, b Input) int { return cmp.Compare(a.Path, b.Path) })
	return set
}
