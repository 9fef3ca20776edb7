package folder

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gqtui/internal/tokenizer"
)

const (
	Config  = "config.json"
	Weights = "model.safetensors"
	Index   = Weights + IndexSuffix

	SafetensorsSuffix = ".safetensors"
	GGUFSuffix        = ".gguf"
	JSONSuffix        = ".json"
	IndexSuffix       = ".index.json"
)

// SideFileNames are the files that go with a model's weights.
var SideFileNames = append(slices.Clone(tokenizer.FileNames), "preprocessor_config.json", "processor_config.json")

var ShardPattern = regexp.MustCompile(`^(.*)-(\d{5})-of-(\d{5})(\.\w+)$`)

func ShardName(stem string, index, count int, suffix string) string {
	return fmt.Sprintf("%s-%05d-of-%05d%s", stem, index+1, count, suffix)
}

// Stem returns a file's name without its shard number and its suffix.
func Stem(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), IndexSuffix)
	if match := ShardPattern.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return strings.TrimSuffix(name, filepath.Ext(name))
}

func IsModelFile(name string) bool {
	return strings.HasPrefix(name, "model") && strings.HasSuffix(name, SafetensorsSuffix)
}
