package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gqtui/ioformats/folder"
)

// locate finds the model that a path leads to.
func (s *Sources) locate(path string) (*Set, error) {
	info, err := lookUp(path)
	if err != nil {
		return nil, err
	}
	if name := filepath.Base(path); !info.IsDir() && (name == folder.Config || name == folder.AdapterConfig) {
		return s.locate(filepath.Dir(path))
	}
	if manifest := readManifest(path, info); manifest != nil {
		return s.locateBlobs(path, manifest)
	}
	set := &Set{Side: map[string]SideFile{}, IsFolder: info.IsDir()}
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

// shardsIn returns the file that stands for a folder's model, and all of its files of weights.
func (s *Sources) shardsIn(dir string, set *Set) (path string, paths []string, err error) {
	names, err := folder.List(dir)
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

// otherWeights are the kinds of file that a folder's model may be under a name of its own, the best first.
var otherWeights = []func(string) bool{
	func(name string) bool { return strings.HasSuffix(name, folder.SafetensorsSuffix+folder.IndexSuffix) },
	func(name string) bool { return strings.HasSuffix(name, folder.SafetensorsSuffix) },
	func(name string) bool { return strings.HasSuffix(name, folder.GGUFSuffix) },
	folder.IsTorch,
}

func weightsAmong(dir string, names []string) (string, error) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.Contains(name, "/") })
	usual, err := folder.UsualWeights(names)
	if err != nil {
		return "", fmt.Errorf("%s %w", dir, err)
	}
	if usual != "" {
		return filepath.Join(dir, usual), nil
	}
	hasModel := slices.ContainsFunc(names, folder.IsWeights)
	for _, isOfKind := range otherWeights {
		sets := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !isOfKind(name) || hasModel && folder.KindOf(name) != folder.Tensors
		})
		sets = slices.CompactFunc(sets, func(a, b string) bool { return folder.Stem(a) == folder.Stem(b) })
		if len(sets) == 1 {
			return filepath.Join(dir, sets[0]), nil
		}
		if len(sets) > 1 {
			return "", fmt.Errorf("%s holds several models (%s); name one of the files", dir, strings.Join(sets, ", "))
		}
	}
	if runs := slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "checkpoint-") }); len(runs) > 0 {
		return "", fmt.Errorf("%s holds a training run; name one of its folders (%s)", dir, strings.Join(runs, ", "))
	}
	return "", fmt.Errorf("%s holds no .safetensors, .gguf or PyTorch file", dir)
}

// modelName is the file's stem, or the folder's name where the file's says nothing.
func modelName(path string) string {
	absolute, err := filepath.Abs(path)
	if !folder.SharesStem(path, slices.Concat(folder.ModelNames, folder.AdapterNames)) || err != nil {
		return folder.Stem(path)
	}
	dir := filepath.Dir(absolute)
	if snapshots := filepath.Dir(dir); filepath.Base(snapshots) == "snapshots" {
		repository := strings.Split(filepath.Base(filepath.Dir(snapshots)), "--")
		return repository[len(repository)-1]
	}
	return filepath.Base(dir)
}
