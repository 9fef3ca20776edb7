// Package folder knows the names in a model's folder, and what each file is for.
package folder

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The names that transformers and PEFT give their files.
const (
	Config        = "config.json"
	Weights       = "model.safetensors"
	Index         = Weights + IndexSuffix
	TorchWeights  = "pytorch_model.bin"
	AdapterConfig = "adapter_config.json"
	ModuleList    = "modules.json"
	ModelCard     = "README.md"
)

// The endings of files.
const (
	SafetensorsSuffix = ".safetensors"
	GGUFSuffix        = ".gguf"
	JSONSuffix        = ".json"
	IndexSuffix       = ".index.json"
)

// ModelNames stand for a folder's model, in the order that transformers prefers, and AdapterNames for its adapter.
var (
	ModelNames   = []string{Weights, Index, TorchWeights, TorchWeights + IndexSuffix}
	AdapterNames = []string{"adapter_model.safetensors", "adapter_model.bin", "adapters.safetensors"}
)

// ShardPattern finds a shard's stem, number, count and suffix.
var ShardPattern = regexp.MustCompile(`^(.*)-(\d{5})-of-(\d{5})(\.\w+)$`)

// ShardName names a shard, counted from 0.
func ShardName(stem string, index, count int, suffix string) string {
	return fmt.Sprintf("%s-%05d-of-%05d%s", stem, index+1, count, suffix)
}

// ProjectorName names the file for the vision tower of a GGUF.
func ProjectorName(model string) string { return "mmproj-" + model }

// Stem returns a file's name without its shard number and its suffix.
func Stem(path string) string {
	name := strings.TrimSuffix(filepath.Base(path), IndexSuffix)
	if match := ShardPattern.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// SharesStem reports whether a path has the stem of one of some names.
func SharesStem(path string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return Stem(name) == Stem(path) })
}

// IsModelFile reports whether mlx-lm would load a file, as it does with every model*.safetensors.
func IsModelFile(name string) bool {
	return strings.HasPrefix(name, "model") && strings.HasSuffix(name, SafetensorsSuffix)
}

// IsTorch reports whether a name is that of weights that torch.save wrote.
func IsTorch(name string) bool {
	return slices.Contains([]string{".bin", ".pt", ".pth", ".ckpt"}, path.Ext(name)) && !trainerFiles.MatchString(path.Base(name))
}

// IsWeights reports whether a name is that of a model's weights, and not of a vision part or an imatrix beside them.
func IsWeights(name string) bool {
	suffix, base := path.Ext(name), strings.ToLower(path.Base(name))
	return (suffix == SafetensorsSuffix || suffix == GGUFSuffix || IsTorch(name)) &&
		!strings.Contains(base, "mmproj") && !strings.HasPrefix(base, "imatrix")
}

// List names a folder's files in order, without the hidden ones. Of its subfolders it enters those that are part of a model.
func List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); subfolders.MatchString(name) && entry.IsDir() {
			inner, err := os.ReadDir(dir + "/" + name)
			if err != nil {
				return nil, err
			}
			for _, entry := range inner {
				names = append(names, name+"/"+entry.Name())
			}
		} else {
			names = append(names, name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(path.Base(name), ".") }), err
}

// UsualWeights picks the file that a loader would take among a folder's, or "" if none has a usual name.
func UsualWeights(names []string) (string, error) {
	firstOf := func(usual []string) string {
		if i := slices.IndexFunc(usual, func(name string) bool { return slices.Contains(names, name) }); i >= 0 {
			return usual[i]
		}
		return ""
	}
	model, adapter := firstOf(ModelNames), firstOf(AdapterNames)
	if model != "" && adapter != "" {
		return "", fmt.Errorf("holds both a model and an adapter; name %s for the model as it is, or %s to merge the adapter into its base",
			model, adapter)
	}
	return model + adapter, nil
}
