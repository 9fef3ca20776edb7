// Package files finds the files of a model, on the disk or the hub, and maps them.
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

// Options say how to find a model.
type Options struct {
	// Base replaces the model that an adapter names as its base.
	Base string
	// HeadersOnly leaves the weights on the hub, so they must not be read.
	HeadersOnly bool
	// Progress follows a download. It may be nil.
	Progress func(hub.Progress)
}

// A Set is the files of one model, found but not yet parsed.
type Set struct {
	Name    string
	Weights []Input
	Side    map[string]SideFile
	Indexed map[string]string // from the index: the file that should hold each tensor
	Others  []string          // the rest of its folder

	IsFolder bool // its folder was named, and not its weights
	OnHub    bool
}

// IsFolders reports whether the weights are the model of their folder, and not some file that lies there.
func (s *Set) IsFolders() bool {
	return s.IsFolder || folder.SharesStem(s.Weights[0].Path, folder.ModelNames)
}

// IsLocal reports whether Find looks for a model on the disk, and not on the hub.
func IsLocal(model string) bool {
	_, err := os.Lstat(model)
	return !errors.Is(err, fs.ErrNotExist) || !hub.IsID(model)
}

// Find opens the files of the model at a path or a hub id.
func (s *Sources) Find(ctx context.Context, model string, options Options) (*Set, error) {
	if id := hub.IDInAddress(model); id != "" {
		return nil, fmt.Errorf("%s is a web address; give the model by its id, %s", model, id)
	}
	if IsLocal(model) {
		return s.locate(model)
	}
	return s.FindOnHub(ctx, model, options)
}

// FindOnHub opens the files of a hub id, even if a local path is spelt the same.
func (s *Sources) FindOnHub(ctx context.Context, id string, options Options) (set *Set, err error) {
	remote := &hub.Remote{}
	if options.HeadersOnly {
		remote, err = hub.Browse(ctx, id)
	} else {
		remote.Path, err = hub.Download(ctx, id, options.Progress)
	}
	if err != nil {
		return nil, err
	}
	if remote.Path == "" {
		return remoteSet(id, remote.Files), nil
	}
	if set, err = s.locate(remote.Path); err == nil {
		set.OnHub = true
	}
	return set, err
}

func remoteSet(id string, files []hub.File) *Set {
	set := &Set{Name: path.Base(id), Side: map[string]SideFile{}, OnHub: true}
	for _, file := range files {
		in := Input{Path: id + "/" + file.Name, Size: file.Size, Reader: file.ReaderAt}
		if folder.KindOf(file.Name).IsSide() {
			set.Side[file.Name] = func() ([]byte, error) { return in.whole(file.Name) }
		} else if folder.IsWeights(file.Name) {
			set.Weights = append(set.Weights, in)
		}
	}
	slices.SortFunc(set.Weights, func(a, b Input) int { return cmp.Compare(a.Path, b.Path) })
	return set
}
