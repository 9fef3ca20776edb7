package hub

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gqtui/internal/tokenizer"
	"gqtui/ioformats/folder"
)

// A choice is the files of one model among those of a repository.
type choice struct {
	listing listing
	weights weightSet
	side    []string // the index, configs and tokenizer
	open    string   // the file or folder that stands for the model
}

func (c choice) files() []string { return slices.Concat(c.side, c.weights.files) }

// A weightSet is one file of weights, or the shards of one.
type weightSet struct {
	name   string // its path without shard numbers
	shards int    // how many the names announce
	files  []string
}

var shardNumber = regexp.MustCompile(`(?:\.safetensors)?-\d+-of-(\d+)`)

func choose(files listing, selector string) (choice, error) {
	if _, err := folder.UsualWeights(slices.Collect(maps.Keys(files))); err != nil && selector == "" {
		return choice{}, fmt.Errorf("it %w, after a colon that ends the id", err)
	}
	weights, err := pick(weightSets(files), strings.TrimSuffix(selector, folder.IndexSuffix))
	if err != nil {
		return choice{}, err
	}
	c := choice{listing: files, weights: weights, open: weights.files[0]}
	if path.Base(weights.name) == folder.Weights && selector != weights.name {
		c.open = path.Dir(weights.name)
	}
	if path.Ext(weights.name) == folder.GGUFSuffix {
		return c, nil
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		isIndex := name == weights.name+folder.IndexSuffix && weights.files[0] != weights.name
		if isIndex || folder.KindOf(c.within(name)).IsSide() {
			c.side = append(c.side, name)
		}
	}
	return c, nil
}

// within returns a file's path from the folder of the weights.
func (c choice) within(name string) string {
	relative, _ := filepath.Rel(path.Dir(c.weights.name), name)
	return relative
}

// isSpare reports whether the model is whole without a file, which transformers may then not have fetched.
func (c choice) isSpare(name string) bool {
	inner := c.within(name)
	switch kind := folder.KindOf(inner); {
	case slices.Contains(tokenizer.SlowFiles, inner):
		return slices.Contains(c.side, path.Join(path.Dir(name), tokenizer.DefinitionFile))
	case kind == folder.Description:
		return inner == "special_tokens_map.json" || !slices.Contains(tokenizer.FileNames, inner) && path.Ext(inner) != ".jinja"
	default:
		return kind.IsSide() && kind != folder.Module && inner != folder.AdapterConfig
	}
}

func weightSets(files listing) []weightSet {
	sets := map[string]weightSet{}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if !folder.IsWeights(file) {
			continue
		}
		name := shardNumber.ReplaceAllString(file, "")
		if _, whole := files[name]; whole && name != file {
			continue // transformers too prefers the single file
		}
		set := sets[name]
		set.name, set.files = name, append(set.files, file)
		if number := shardNumber.FindStringSubmatch(file); number != nil {
			set.shards, _ = strconv.Atoi(number[1])
		}
		sets[name] = set
	}
	return slices.SortedFunc(maps.Values(sets), func(a, b weightSet) int { return strings.Compare(a.name, b.name) })
}

// pick narrows the sets by the selector, or else by what is best to quantize from.
func pick(sets []weightSet, selector string) (weightSet, error) {
	if len(sets) == 0 {
		return weightSet{}, errors.New("it has no safetensors, GGUF or PyTorch weights")
	}
	for _, wanted := range preferences(selector) {
		matches := slices.DeleteFunc(slices.Clone(sets), func(set weightSet) bool { return !wanted.MatchString(set.name) })
		if len(matches) == 1 {
			return matches[0], nil
		}
	}
	var names []string
	for _, set := range sets[:min(len(sets), 40)] {
		names = append(names, set.name)
	}
	return weightSet{}, fmt.Errorf("choose its weights by ending the id with a colon and one of %q", names)
}

func preferences(selector string) []*regexp.Regexp {
	patterns := []string{
		`^model\.safetensors$`, `^[^/]*\.safetensors$`, `^(pytorch|adapter)_model\.bin$`, `\.(safetensors|gguf)$`, `.`,
		`[._-]bf16\.gguf$`, `[._-]fp?16\.gguf$`, `[._-]fp?32\.gguf$`,
	}
	if selector != "" {
		word := regexp.QuoteMeta(strings.TrimSuffix(shardNumber.ReplaceAllString(selector, ""), "/"))
		patterns = []string{`^` + word + `$`, `^` + word + `/model\.safetensors$`, `^` + word + `/[^/]*\.safetensors$`, `^` + word + `/`, `(^|[/.-])` + word + `\.\w+$`, word}
	}
	expressions := make([]*regexp.Regexp, len(patterns))
	for i, pattern := range patterns {
		expressions[i] = regexp.MustCompile(`(?i)` + pattern)
	}
	return expressions
}
