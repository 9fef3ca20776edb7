// Package ioformats opens checkpoints and writes exports. Readers translate
// every dialect into one form in memory, and targets translate out of it.
package ioformats

import (
	"fmt"
	"slices"
	"sync"

	"gqtui/internal/arch"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats/gguf"
	"gqtui/quant"
)

// A Checkpoint is an opened model. It is never written to, and is safe for concurrent use.
type Checkpoint struct {
	Name   string // for display
	Path   string // the first file of weights
	Format string // the container, or the dialect of its quantized tensors
	Bytes  int64  // of the files of weights

	// Config is nil where the model cannot be run, and ConfigErr then says why.
	Config    *arch.Config
	ConfigErr error

	Tensors  []*Tensor
	Metadata []Field
	Recipe   string // the recipe that an export of ours recorded

	home      *Target
	lone      bool          // tensors only, with no model around them
	floatType *quant.Scheme // of the weights that are not quantized
	byName    map[string]*Tensor
	side      map[string]sideFile
	gguf      *ggufSource // nil for other containers
	sources   sources
	kinds     sync.Map // by *Target, a func() Kinds

	sideFiles      func() (map[string][]byte, error)
	sideDamage     func() error
	tokenizer      func() (*tokenizer.Tokenizer, error)
	ollamaSettings func() (string, error)
	modelMetadata  func() (gguf.Metadata, error)
}

// A Field is an item of a file's metadata, as text that may be shortened.
type Field struct{ Key, Value string }

func newCheckpoint() *Checkpoint {
	c := &Checkpoint{floatType: quant.BF16}
	c.sideFiles = sync.OnceValues(c.readSideFiles)
	c.sideDamage = sync.OnceValue(c.checkSideFiles)
	c.tokenizer = sync.OnceValues(c.readTokenizer)
	c.modelMetadata = sync.OnceValues(c.describeModel)
	c.ollamaSettings = sync.OnceValues(c.describeForOllama)
	return c
}

// Tensor returns the tensor of a Hugging Face name, or nil.
func (c *Checkpoint) Tensor(name string) *Tensor { return c.byName[name] }

// Home returns the target nearest to the way that the checkpoint is stored.
func (c *Checkpoint) Home() *Target { return c.home }

// IsQuantized reports whether any weights are stored as codes.
func (c *Checkpoint) IsQuantized() bool {
	return slices.ContainsFunc(c.Tensors, (*Tensor).IsQuantized)
}

// Tokenizer parses the tokenizer on first use.
func (c *Checkpoint) Tokenizer() (*tokenizer.Tokenizer, error) { return c.tokenizer() }

// Fingerprint differs once any file that the checkpoint was read from has changed.
func (c *Checkpoint) Fingerprint() string {
	return fmt.Sprint(slices.Sorted(slices.Values(c.sources.stamps)))
}

// IsSource reports whether a path leads to one of the checkpoint's files, by any link.
func (c *Checkpoint) IsSource(path string) bool { return c.sources.includes(path) }

// Close unmaps the files. No weight may be read afterwards.
func (c *Checkpoint) Close() error { return c.sources.close() }

func (c *Checkpoint) readTokenizer() (*tokenizer.Tokenizer, error) {
	parsed, err := c.parseTokenizer()
	if err != nil {
		return nil, fmt.Errorf("the tokenizer of %s: %w", c.Path, err)
	}
	return parsed, nil
}

func (c *Checkpoint) parseTokenizer() (*tokenizer.Tokenizer, error) {
	if c.gguf != nil {
		vocabulary, err := readVocabulary(c.gguf.metadata)
		if err != nil {
			return nil, err
		}
		return tokenizer.FromVocabulary(vocabulary)
	}
	files, err := c.sideFiles()
	if err != nil {
		return nil, err
	}
	return tokenizer.Parse(files)
}
