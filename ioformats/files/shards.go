package files

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gqtui/ioformats/folder"
)

// shardsOf returns every file of the set that path belongs to.
func (s *Sources) shardsOf(path string, set *Set) ([]string, error) {
	if strings.HasSuffix(path, folder.IndexSuffix) {
		return s.readIndex(path, set)
	}
	dir, name := filepath.Split(path)
	if !slices.Contains(folder.ModelNames, name) && (filepath.Ext(name) == folder.SafetensorsSuffix || folder.IsTorch(name)) {
		for _, index := range []string{folder.Stem(name) + filepath.Ext(name) + folder.IndexSuffix, folder.Index} {
			if paths, err := s.readIndex(dir+index, set); err == nil && slices.Contains(paths, filepath.Clean(path)) {
				return paths, nil
			}
		}
		set.Indexed = nil
	}
	match := folder.ShardPattern.FindStringSubmatch(name)
	if match == nil {
		return []string{path}, nil
	}
	count, _ := strconv.Atoi(match[3])
	paths := make([]string, max(count, 1))
	for i := range paths {
		paths[i] = dir + folder.ShardName(match[1], i, count, match[4])
	}
	return paths, nil
}

func (s *Sources) readIndex(path string, set *Set) ([]string, error) {
	file, err := s.sideFile(path, folder.Index)
	if err != nil {
		return nil, err
	}
	text, err := file()
	if err != nil {
		return nil, err
	}
	var index struct {
		WeightMap map[string]string `json:"weight_map"`
	}
	if err := json.Unmarshal(text, &index); err != nil {
		return nil, fmt.Errorf("%s is not a shard index: %w", path, err)
	}
	if len(index.WeightMap) == 0 {
		return nil, fmt.Errorf("%s lists no tensors under weight_map", path)
	}
	set.Indexed = index.WeightMap
	paths := slices.Compact(slices.Sorted(maps.Values(index.WeightMap)))
	for i, name := range paths {
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%s names a shard outside its folder: %q", path, name)
		}
		paths[i] = filepath.Join(filepath.Dir(path), name)
	}
	return paths, nil
}
