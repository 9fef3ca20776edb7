package lora

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gqtui/ioformats/checkpoint"
)

// What an adapter may hold for one module.
const (
	factorA     = "lora_A"
	factorB     = "lora_B"
	factorBias  = "lora_B.bias"
	embeddingA  = "lora_embedding_A"
	embeddingB  = "lora_embedding_B"
	magnitudes  = "lora_magnitude_vector"
	tokenRows   = "trainable_tokens_delta"
	trained     = "trained"  // a copy of the weight, which was trained whole
	original    = "original" // the base's weight, where the trainer changed it
	plainWeight = "weight"   // either of those two
	plainBias   = "bias"
)

// A module is an adapter's tensors for one module of the base.
type module struct {
	name   string
	pieces map[string]*checkpoint.Tensor
	tiedTo string // the module that they were saved for, if it is another
}

// The names carry the adapter's own, such as "default", only where they were saved with their base.
var (
	lowRankName = regexp.MustCompile(`^(.+)\.(?:token_adapter\.)??(lora_[AB]|lora_embedding_[AB]|lora_magnitude_vector|trainable_tokens_delta)` +
		`(?:\.default)?(\.weight|\.bias)?$`)
	adapterWord = regexp.MustCompile(`\.(lora_|modules_to_save\.|trainable_tokens_)`)
	copyWord    = regexp.MustCompile(`\.(modules_to_save(?:\.default)?|original_module|(?:token_adapter\.)?base_layer)\.`)
)

// isPiece reports whether a tensor of a whole model is its adapter's.
func isPiece(t *checkpoint.Tensor) bool { return adapterWord.MatchString(t.Name) }

// sortOut names the module that a tensor is for, and what it is to it. The piece is empty for what is not known.
func sortOut(name string) (module, piece string) {
	if match := lowRankName.FindStringSubmatch(name); match != nil {
		return strings.TrimSuffix(match[1], ".token_adapter"), match[2] + strings.TrimSuffix(match[3], checkpoint.WeightSuffix)
	}
	word := copyWord.FindString(name)
	name = copyWord.ReplaceAllString(name, ".")
	switch module, isBias := strings.CutSuffix(name, ".bias"); {
	case adapterWord.MatchString(name):
		return name, ""
	case isBias && word == ".original_module.":
		return name, original
	case isBias:
		return module, plainBias
	case strings.HasPrefix(word, ".modules_to_save"):
		return checkpoint.ModuleOf(name), trained
	case word != "":
		return checkpoint.ModuleOf(name), original
	}
	return checkpoint.ModuleOf(name), plainWeight
}

func (c *Config) group(tensors []*checkpoint.Tensor) ([]module, error) {
	modules := map[string]module{}
	for _, t := range tensors {
		name, piece := sortOut(t.Name)
		if piece == plainWeight {
			if piece = original; c.saves(name) || c.saves(name[:max(strings.LastIndexByte(name, '.'), 0)]) {
				piece = trained
			}
		}
		switch {
		case piece == "", piece == factorA+".bias":
			return nil, fmt.Errorf("tensor %q is not implemented; "+mergeYourself, t.StoredName)
		case t.Weights == nil || t.IsQuantized():
			return nil, fmt.Errorf("tensor %q is %s %v, and not weights; if it was trained in shards, gather them before saving", t.StoredName, t.Scheme, t.Shape)
		case strings.HasSuffix(name, ".bias"): // the trained copy replaces it
			continue
		case modules[name].pieces == nil:
			modules[name] = module{name: name, pieces: map[string]*checkpoint.Tensor{}}
		}
		modules[name].pieces[piece] = t
	}
	return slices.SortedFunc(maps.Values(modules), func(a, b module) int { return strings.Compare(a.name, b.name) }), nil
}

// has reports whether the module has any of some pieces.
func (m module) has(pieces ...string) bool {
	return slices.ContainsFunc(pieces, func(piece string) bool { return m.pieces[piece] != nil })
}

// shaped returns a piece, which must be there and have a shape.
func (m module) shaped(piece string, shape ...int) (*checkpoint.Tensor, error) {
	switch t := m.pieces[piece]; {
	case t == nil:
		return nil, fmt.Errorf("its %s is missing", piece)
	case !slices.Equal(t.Shape, shape):
		return nil, fmt.Errorf("its %s has shape %v, where the base and the adapter's config imply %v; %s", piece, t.Shape, shape, checkBase)
	default:
		return t, nil
	}
}

const checkBase = "name the model that it was trained on with --base"
