package folder

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"gqtui/internal/tokenizer"
)

// A Kind is what a file in a model's folder is for.
type Kind int

// The kinds of file.
const (
	Other        Kind = iota // no loader reads it
	Description              // a config, a tokenizer, a template or a processor
	Module                   // a step that sentence-transformers runs after the model
	Code                     // Python, which is only ever copied
	Licence                  // its terms, which go with the weights
	Card                     // README.md, which describes the source and not an export
	Settings                 // how the source was adapted or quantized, which is then folded into its weights
	TrainerState             // what only resuming a training run needs
	Tensors                  // weights, or their index
)

// IsSide reports whether files of the kind are read with the weights.
func (k Kind) IsSide() bool { return Description <= k && k <= Settings }

// IsCarried reports whether files of the kind go into an export as they are.
func (k Kind) IsCarried() bool { return Description <= k && k <= Licence }

var (
	subfolders   = regexp.MustCompile(`^(` + tokenizer.TemplateFolder + `|\d+_[A-Z]\w*)$`)
	descriptions = regexp.MustCompile(`(?i)(tokeniz|vocab|merges|piece|spm|processor|template|tekken|normalizer|sentence_|tiktoken).*` +
		`\.(json|txt|model|model\.v\d+\w*|jinja|spm|bpe|codes)$|\.tiktoken$`)
	licences     = regexp.MustCompile(`(?i)^([\w-]+[_-])?(licen[cs]e|copying|notice|use_policy)([_-][\w.-]+)?(\.(txt|md|rst|pdf))?$`)
	trainerFiles = regexp.MustCompile(`^(training_args|trainer_(state|log)|optimizer|scheduler|rng_state|random_states|scaler|sampler|dl_state_dict|` +
		`(all|train|eval)_results|zero_to_fp32|latest$|checkpoint-\d|global_step\d|runs$|wandb$)`)
	settingsFiles = []string{AdapterConfig, "quantize_config.json", "quant_config.json", "quantization_config.json", "hf_quant_config.json"}
)

// KindOf goes by a file's path within the folder. One that could lead out of it is Other.
func KindOf(name string) Kind {
	dir, base := path.Split(name)
	switch {
	case !fs.ValidPath(name), strings.HasPrefix(base, "."), dir != "" && !subfolders.MatchString(dir[:len(dir)-1]):
		return Other
	case dir == tokenizer.TemplateFolder+"/":
		return when(path.Ext(base) == ".jinja", Description)
	case dir != "", name == ModuleList:
		return Module
	case trainerFiles.MatchString(name):
		return TrainerState
	case path.Ext(name) == ".py":
		return Code
	case slices.Contains(settingsFiles, name):
		return Settings
	case IsWeights(strings.TrimSuffix(name, IndexSuffix)):
		return Tensors
	case slices.Contains(tokenizer.FileNames, name), descriptions.MatchString(name):
		return Description
	case name == ModelCard:
		return Card
	}
	return when(licences.MatchString(name), Licence)
}

func when(holds bool, kind Kind) Kind {
	if holds {
		return kind
	}
	return Other
}

// IsText reports whether a side file is text, which may begin with a byte order mark.
func IsText(name string) bool {
	return slices.Contains([]string{JSONSuffix, ".jinja", ".txt", ".md"}, path.Ext(name))
}

var copies = regexp.MustCompile(`^(model|pytorch_model(_fsdp\w*)?|adapter_model|consolidated|openvino_\w+|diffusion_pytorch_model)([.-]|$)`)

// IsCopy reports whether weights beside a model are, by their name, the same model in another form.
func IsCopy(name string) bool { return path.Ext(name) == GGUFSuffix || copies.MatchString(Stem(name)) }
