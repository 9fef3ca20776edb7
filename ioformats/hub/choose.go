package hub

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gqtui/internal/tokenizer"
)

const (
	safetensorsSuffix = ".safetensors"
	ggufSuffix        = ".gguf"
	standardWeights   = "model" + safetensorsSuffix
	indexSuffix       = ".index.json"
)

// PickleAdvice says what to do with weights that are never read, since a pickle is a program.
const PickleAdvice = "convert to safetensors first, with transformers' from_pretrained and save_pretrained, " +
	"or with safetensors.torch.save_file(torch.load(FILE, weights_only=True), OUT)"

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
	weights, err := pick(weightSets(files), selector)
	if err != nil {
		return choice{}, err
	}
	c := choice{listing: files, weights: weights, open: weights.files[0]}
	if path.Base(weights.name) == standardWeights {
		c.open = path.Dir(weights.name)
	}
	if path.Ext(weights.name) == ggufSuffix {
		return c, nil
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		isIndex := name == weights.name+indexSuffix && weights.files[0] != weights.name
		base := path.Base(name)
		describes := strings.HasSuffix(base, "_config.json") || slices.Contains(tokenizer.FileNames, base)
		if isIndex || describes && path.Dir(name) == path.Dir(weights.name) {
			c.side = append(c.side, name)
		}
	}
	return c, nil
}

// IsWeights reports whether a file's name is that of a model's weights, and not of a vision part or an imatrix beside them.
func IsWeights(name string) bool {
	suffix, base := path.Ext(name), strings.ToLower(path.Base(name))
	return (suffix == safetensorsSuffix || suffix == ggufSuffix) && !strings.Contains(base, "mmproj") && !strings.HasPrefix(base, "imatrix")
}

func weightSets(files listing) []weightSet {
	sets := map[string]weightSet{}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		if !IsWeights(file) {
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
		return weightSet{}, errors.New("it has no safetensors or GGUF weights; if it has PyTorch pickles, " + PickleAdvice)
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
	patterns := []string{`^model\.safetensors$`, `^[^/]*\.safetensors$`, `.`, `[._-]bf16\.gguf$`, `[._-]fp?16\.gguf$`, `[._-]fp?32\.gguf$`}
	if selector != "" {
		word := regexp.QuoteMeta(strings.TrimSuffix(shardNumber.ReplaceAllString(selector, ""), "/"))
		patterns = []string{`^` + word + `$`, `^` + word + `/model\.safetensors$`, `^` + word + `/`, `(^|[/.-])` + word + `\.\w+$`, word}
	}
	expressions := make([]*regexp.Regexp, len(patterns))
	for i, pattern := range patterns {
		expressions[i] = regexp.MustCompile(`(?i)` + pattern)
	}
	return expressions
}
