// Package checkpoint is a model's form in memory, with the ledger of what it leaves out.
// Readers translate every dialect into this form, and targets translate out of it.
package checkpoint

import (
	"fmt"
	"slices"
	"sync"

	"gqtui/internal/arch"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats/files"
	"gqtui/ioformats/gguf"
	"gqtui/quant"
)

// A Checkpoint is an opened model. It is never written to, and is safe for concurrent use.
type Checkpoint struct {
	Name   string // for display
	Path   string // the first file of weights
	Format string // the container, or the dialect of its quantized tensors
	Bytes  int64  // of the files of weights

	// Config is nil where no family describes the model, and ConfigErr then says why. See also Runnable.
	Config    *arch.Config
	ConfigErr error

	Tensors  []*Tensor
	Metadata []Field
	Recipe   string // the recipe that an export of ours recorded
	Rescaled bool   // an export of ours moved scales between its tensors
	Ledger
	Overrides Overrides

	// Base is the model that an adapter was merged into, whose card is among the side files.
	Base        string
	BaseGiven   bool // by the user, and not by the adapter
	AdapterCard files.SideFile

	Lone       bool          // tensors only, with no model around them
	Multimodal bool          // its config describes a part for images or sound
	FloatType  *quant.Scheme // of the weights that are not quantized
	byName     map[string]*Tensor
	Side       map[string]files.SideFile // by path within the folder
	GGUF       *GGUFSource               // nil for other containers
	Sources    files.Sources
	derived    sync.Map

	// SideFiles returns what goes with the weights into a folder. The map must not be changed.
	SideFiles func() (map[string][]byte, error)
	tokenizer func() (*tokenizer.Tokenizer, error)
}

// A Field is an item of a file's metadata, as text that may be shortened.
type Field struct{ Key, Value string }

// New returns an empty checkpoint, for a reader to fill.
func New() *Checkpoint {
	c := &Checkpoint{FloatType: quant.BF16}
	c.SideFiles = sync.OnceValues(c.readSideFiles)
	c.tokenizer = sync.OnceValues(c.readTokenizer)
	return c
}

// Tensor returns the tensor of a Hugging Face name, or nil.
func (c *Checkpoint) Tensor(name string) *Tensor { return c.byName[name] }

// Derive returns what compute gives, which it calls once for each checkpoint and key.
func Derive[T any](c *Checkpoint, key any, compute func() (T, error)) (T, error) {
	once, _ := c.derived.LoadOrStore(key, sync.OnceValues(compute))
	return once.(func() (T, error))()
}

// IsQuantized reports whether any weights are stored as codes.
func (c *Checkpoint) IsQuantized() bool {
	return slices.ContainsFunc(c.Tensors, (*Tensor).IsQuantized)
}

// Retrieval returns what describes an embedder or a reranker, or nil.
func (c *Checkpoint) Retrieval() *arch.Retrieval {
	if c.Config == nil {
		return nil
	}
	return c.Config.Retrieval
}

// Tokenizer parses the tokenizer on first use.
func (c *Checkpoint) Tokenizer() (*tokenizer.Tokenizer, error) { return c.tokenizer() }

// IsSource reports whether a path leads to one of the checkpoint's files, by any link.
func (c *Checkpoint) IsSource(path string) bool { return c.Sources.Includes(path) }

// Close unmaps the files. No weight may be read afterwards.
func (c *Checkpoint) Close() error { return c.Sources.Close() }

func (c *Checkpoint) readTokenizer() (*tokenizer.Tokenizer, error) {
	parsed, err := c.parseTokenizer()
	if err != nil {
		return nil, fmt.Errorf("the tokenizer of %s: %w", c.Path, err)
	}
	return parsed, nil
}

func (c *Checkpoint) parseTokenizer() (*tokenizer.Tokenizer, error) {
	if c.GGUF != nil {
		return c.GGUF.ParseTokenizer()
	}
	files, err := c.descriptions()
	if err != nil {
		return nil, err
	}
	parsed, err := tokenizer.Parse(files)
	if err == nil && c.Config != nil && !c.isEmbedder() {
		parsed.ForGenerating()
	}
	return parsed, err
}

// A GGUFSource is what a GGUF file holds besides its weights.
type GGUFSource struct {
	Metadata gguf.Metadata
	Tables   []Part
	// These make from the metadata what a folder would hold.
	ParseTokenizer func() (*tokenizer.Tokenizer, error)
	MakeSideFiles  func() (map[string][]byte, error)
}

// Changed returns an error if a file of weights has been written to since it was opened.
func (c *Checkpoint) Changed() error { return c.Sources.Changed() }

// The measures of damage.
const (
	ByKL     = "KL"
	ByCosine = "1−cos"
	ByScore  = "Δscore²"
)

// Measure names the damage that quantizing does to the model, in a few characters.
func (c *Checkpoint) Measure() string {
	switch r := c.Retrieval(); {
	case r == nil:
		return ByKL
	case r.Ranks():
		return ByScore
	}
	return ByCosine
}
