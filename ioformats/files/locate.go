package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gqtui/ioformats/folder"
	"gqtui/ioformats/hub"
)

// A Set is the files of one model, found but not yet parsed.
type Set struct {
	Name    string
	Weights []Input
	Side    map[string]SideFile
	Indexed map[string]string // from the index: the file that should hold each tensor
}

// locate finds the model that a path leads to.
func (s *Sources) locate(path string) (*Set, error) {
	info, err := lookUp(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() && filepath.Base(path) == folder.Config {
		return s.locate(filepath.Dir(path))
	}
	if manifest := readManifest(path, info); manifest != nil {
		return s.locateBlobs(path, manifest)
	}
	set := &Set{Side: map[string]SideFile{}}
	var paths []string
	if info.IsDir() {
		path, paths, err = s.shardsIn(path, set)
	} else {
		paths, err = s.shardsOf(path, set)
	}
	if err != nil {
		return nil, err
	}
	set.Name = modelName(path)
	for _, shard := range paths {
		in, err := s.Open(shard)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("shard %w; download it", err)
		}
		if err != nil {
			return nil, err
		}
		set.Weights = append(set.Weights, in)
	}
	return set, s.findSideFiles(filepath.Dir(path), set)
}

func (s *Sources) findSideFiles(dir string, set *Set) error {
	for _, name := range folder.SideFileNames {
		file, err := s.sideFile(filepath.Join(dir, name))
		if err == nil {
			set.Side[name] = file
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// shardsIn returns the file that stands for a folder's model, and all of its files of weights.
func (s *Sources) shardsIn(dir string, set *Set) (path string, paths []string, err error) {
	names, err := VisibleNames(dir)
	if err != nil {
		return "", nil, err
	}
	if path, err = weightsAmong(dir, names); err != nil {
		return "", nil, err
	}
	paths, err = s.shardsOf(path, set)
	// mlx-lm reads no index, so a model that was converted for it may keep the original's, whose files are all absent.
	exists := func(path string) bool { _, err := os.Lstat(path); return err == nil }
	if i := slices.IndexFunc(names, folder.IsModelFile); err == nil && i >= 0 && !slices.ContainsFunc(paths, exists) {
		path = filepath.Join(dir, names[i])
		paths, err = s.shardsOf(path, set)
	}
	return path, paths, err
}

func weightsAmong(dir string, names []string) (string, error) {
	hasModel := slices.ContainsFunc(names, hub.IsWeights)
	for _, suffix := range []string{folder.SafetensorsSuffix + folder.IndexSuffix, folder.SafetensorsSuffix, folder.GGUFSuffix} {
		sets := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !strings.HasSuffix(name, suffix) || hasModel && !hub.IsWeights(strings.TrimSuffix(name, folder.IndexSuffix))
		})
		sets = slices.CompactFunc(sets, func(a, b string) bool { return folder.Stem(a) == folder.Stem(b) })
		switch {
		case slices.Contains(names, folder.Weights): // as transformers does, even beside a stale index
			return filepath.Join(dir, folder.Weights), nil
		case slices.Contains(sets, folder.Index):
			return filepath.Join(dir, folder.Index), nil
		case len(sets) == 1:
			return filepath.Join(dir, sets[0]), nil
		case len(sets) > 1:
			return "", fmt.Errorf("%s holds several models (%s); name one of the files", dir, strings.Join(sets, ", "))
		}
	}
	if slices.ContainsFunc(names, pickleName.MatchString) {
		return "", fmt.Errorf("%s holds only PyTorch pickles; %s", dir, hub.PickleAdvice)
	}
	return "", fmt.Errorf("%s holds no .safetensors or .gguf file", dir)
}

var pickleName = regexp.MustCompile(`^pytorch_model|\.(pth?|ckpt)$`)

// VisibleNames lists a folder in order, without its hidden files.
func VisibleNames(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// modelName is the file's stem, or the folder's name where the file's says nothing.
func modelName(path string) string {
	absolute, err := filepath.Abs(path)
	if folder.Stem(path) != "model" || err != nil {
		return folder.Stem(path)
	}
	dir := filepath.Dir(absolute)
	if snapshots := filepath.Dir(dir); filepath.Base(snapshots) == "snapshots" {
		repository := strings.Split(filepath.Base(filepath.Dir(snapshots)), "--")
		return repository[len(repository)-1]
	}
	return filepath.Base(dir)
}
