package ioformats

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var shardPattern = regexp.MustCompile(`^(.*)-(\d{5})-of-(\d{5})(\.\w+)$`)

func shardName(stem string, index, count int, suffix string) string {
	return fmt.Sprintf("%s-%05d-of-%05d%s", stem, index+1, count, suffix)
}

// stem returns a file's name without its shard number and its suffix.
func stem(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), indexSuffix)
	if match := shardPattern.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// shardsOf returns every file of the set that path belongs to.
func (s *sources) shardsOf(path string, set *fileSet) ([]string, error) {
	if strings.HasSuffix(path, indexSuffix) {
		return s.readIndex(path, set)
	}
	dir, name := filepath.Split(path)
	if name != weightsName && filepath.Ext(name) == safetensorsSuffix {
		for _, index := range []string{stem(name) + safetensorsSuffix + indexSuffix, indexName} {
			if paths, err := s.readIndex(dir+index, set); err == nil && slices.Contains(paths, filepath.Clean(path)) {
				return paths, nil
			}
		}
		set.indexed = nil
	}
	match := shardPattern.FindStringSubmatch(name)
	if match == nil {
		return []string{path}, nil
	}
	count, _ := strconv.Atoi(match[3])
	paths := make([]string, max(count, 1))
	for i := range paths {
		paths[i] = dir + shardName(match[1], i, count, match[4])
	}
	return paths, nil
}

func (s *sources) readIndex(path string, set *fileSet) ([]string, error) {
	file, err := s.sideFile(path)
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
	set.indexed = index.WeightMap
	paths := slices.Compact(slices.Sorted(maps.Values(index.WeightMap)))
	for i, name := range paths {
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%s names a shard outside its folder: %q", path, name)
		}
		paths[i] = filepath.Join(filepath.Dir(path), name)
	}
	return paths, nil
}
