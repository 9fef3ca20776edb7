package arch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"gqtui/internal/nn"
)

// A Family is one architecture.
type Family struct {
	Name  string // config.json's model_type
	Class string // config.json's architectures entry
	GGUF  string // general.architecture
	About string // for the manual

	// newVariant returns a struct for the family's own keys, whose methods do the rest.
	newVariant func() variant
	// defaults is what transformers assumes for the keys that a config leaves out.
	defaults string
	// fixed are the keys that have just one implemented value.
	fixed           object
	activation      nn.Activation // the one that the runtimes have
	learnsPositions bool
	encodes         bool     // it is like BERT: only ever an embedder or a reranker, with no final norm
	ropeExtras      []string // see Rope.checkExtras

	wrappers []wrapper
	// alone is the family that it amounts to without its tower, if that is another.
	alone *Family
	naming

	ggufBothWays    string                // the architecture of its embedders that attend both ways, if that is another
	ggufWithExperts string                // the architecture of its mixtures, if that is another
	isInGGUF        func(*keyReader) bool // tells it from the others of its architecture; may be nil
	mlxType         string                // the model_type by which mlx-lm knows it without a wrapper, if that is another
	// QuantizesRouters says that its routers are small enough to bear it, and are layers that mlx-lm can quantize.
	QuantizesRouters bool
	// ggufLacks and mlxLacks are the options that llama.cpp and mlx-lm do not have in this family.
	ggufLacks, mlxLacks []option
	// ggufWindows and mlxWindows say where the runtime keeps to a sliding window, and does not attend past it.
	ggufWindows bool
	mlxWindows  func(*Config) bool
}

// A naming says how a family's names differ from those that the blocks have in Llama.
type naming struct {
	root    string // of Hugging Face's names, if it is not "model."
	mlxRoot string // the same in MLX, without a wrapper
	// These are pairs of a usual word and the family's. Those for MLX apply after those for Hugging Face.
	names, ggufNames, mlxNames []string
	finalNorm                  string // if it is not "norm"
	// GGUF interleaves the halves of each head of the queries and keys.
	pairsNeighbours bool
	// MLX stores a norm's gain with its offset added, as GGUF always does.
	mlxAddsOffsets bool
}

// A wrapper is a multimodal model around a family.
type wrapper struct {
	name, class string
	// root and headRoot begin Hugging Face's names.
	root, headRoot  string
	tied            bool   // by default
	defaults        string // beyond the family's; may be empty
	mlxRoot         string // if it is not olderNesting
	keepsTowerNames bool   // in MLX
	eye             *eye   // nil if its vision tower is not implemented
	onlyInMLXVLM    bool   // mlx-lm does not know it
}

func (w *wrapper) ties(config gjson.Result) bool {
	for _, key := range []string{"tie_word_embeddings", "text_config.tie_word_embeddings"} {
		if tied := config.Get(key); tied.IsBool() {
			return tied.Bool()
		}
	}
	return w.tied
}

// The two ways in which transformers has nested a language model.
const (
	olderNesting = "language_model.model."
	newerNesting = "model.language_model."
)

// A variant is a family's own keys, and what it does with them.
type variant interface {
	// rename fills in the common keys that the family spells otherwise.
	rename(s *settings)
	configure(c *Config, s *settings) error
	// layer composes the layer that the builder is at.
	layer(b *builder) nn.Layer
	// finish adds what lies outside the layers, beyond the embedding and the head.
	finish(b *builder, embedding *nn.Embedding)

	writeGGUF(c *Config, w *keyWriter)
	readGGUF(r *keyReader, s *settings)
	spellOutForMLX(c *Config, language object)
}

// decoder is the variant that the others start from.
type decoder struct{}

func (decoder) rename(*settings)                   {}
func (decoder) configure(*Config, *settings) error { return nil }
func (decoder) finish(*builder, *nn.Embedding)     {}
func (decoder) writeGGUF(*Config, *keyWriter)      {}
func (decoder) readGGUF(*keyReader, *settings)     {}
func (decoder) spellOutForMLX(*Config, object)     {}
func (decoder) layer(b *builder) nn.Layer          { return b.preNormed(b.attention(), b.denseMLP()) }

var families []*Family

// register lists a family, with the type of its variant.
func register[Keys any, Variant interface {
	*Keys
	variant
}](f Family) *Family {
	f.newVariant = func() variant { return Variant(new(Keys)) }
	families = append(families, &f)
	slices.SortFunc(families, func(a, b *Family) int { return cmp.Compare(a.Name, b.Name) })
	return &f
}

// Families lists the families that can be run and converted.
func Families() []*Family { return slices.Clone(families) }

// Wrappers lists the values of model_type of the multimodal models that the family is part of.
func (f *Family) Wrappers() (names []string) {
	for _, w := range f.wrappers {
		names = append(names, w.name)
	}
	return names
}

// findFamily takes a model_type, and that of the text_config if there is one.
func findFamily(name, inner string) (*Family, *wrapper) {
	var found *Family
	var around *wrapper
	for _, f := range families {
		if f.Name == name {
			return f, nil
		}
		i := slices.Index(f.Wrappers(), name)
		if i >= 0 && (inner == "" || inner == f.Name || strings.HasPrefix(inner, name)) {
			found, around = f, &f.wrappers[i]
		}
	}
	return found, around
}

func familyNames() string {
	names := make([]string, len(families))
	for i, family := range families {
		names[i] = family.Name
	}
	return strings.Join(names, ", ")
}

// IsInFirstRelease reports whether version 1 of saved work knew the model's family. It listed the tensors of any other by name.
func (c *Config) IsInFirstRelease() bool {
	const known = "llama mistral mixtral qwen2 qwen3 qwen3_moe gemma gemma2 gemma3_text gemma3 phi3 gpt2"
	return !c.BothWays && slices.Contains(strings.Fields(known), cmp.Or(orZero(c.wrapper).name, c.Family.Name))
}
