package lora

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/ioformats/files"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/hub"
)

// An Adapter is one whose files have been found.
type Adapter struct {
	// HoldsBase says that a PEFT model was saved whole, with its base's tensors among its own.
	HoldsBase bool

	config  *Config
	set     *files.Set
	tensors []*checkpoint.Tensor
}

// Find returns the adapter that a set of files is, or nil.
func Find(set *files.Set) (*Adapter, error) {
	path, read := set.Weights[0].Path, set.Side[folder.AdapterConfig]
	isNamed := slices.Contains(folder.AdapterNames, filepath.Base(path))
	if read == nil && isNamed {
		return nil, fmt.Errorf("%s is an adapter, and the %s that says how to merge it is missing; put that beside it", path, folder.AdapterConfig)
	}
	if read == nil {
		return nil, nil
	}
	if container, _ := set.Weights[0].Container(); container != files.Safetensors && container != files.Torch && !isNamed {
		return nil, nil
	}
	tensors, err := dialect.ReadPlain(set)
	if err != nil {
		return nil, err
	}
	if !isNamed && !slices.ContainsFunc(tensors, isPiece) {
		if !set.IsFolder {
			return nil, nil
		}
		return nil, fmt.Errorf("%s has an %s but no adapter's weights; put those there, or if they are merged already, name %s in place of the folder",
			filepath.Dir(path), folder.AdapterConfig, filepath.Base(path))
	}
	text, err := read()
	if err != nil {
		return nil, err
	}
	a := &Adapter{set: set, tensors: tensors}
	if a.config, err = parseConfig(text); err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(filepath.Dir(path), folder.AdapterConfig), err)
	}
	a.HoldsBase = !isNamed && slices.ContainsFunc(tensors, func(t *checkpoint.Tensor) bool {
		return strings.HasSuffix(t.Name, ".base_layer.weight") && arch.Classify(t.Name).Layer != arch.NoLayer
	})
	return a, nil
}

// FindBase opens the files of the base, with the adapter's own tokenizer and template in place of its.
func (a *Adapter) FindBase(ctx context.Context, c *checkpoint.Checkpoint, options files.Options) (base *files.Set, err error) {
	path, named := a.set.Weights[0].Path, a.config.Base
	if c.Base = cmp.Or(options.Base, named); c.Base == "" {
		return nil, fmt.Errorf("%s is an adapter that names no base; %s", path, checkBase)
	}
	switch near := a.nearby(named); {
	case options.Base != "":
		c.BaseGiven = true
		base, err = c.Sources.Find(ctx, options.Base, options)
	case near != "":
		c.Base = near // as named, a relative path could pass for a hub id
		base, err = c.Sources.Find(ctx, near, options)
	case !hub.IsID(named) && !hub.IsID(legacyIDs[named]):
		err = errors.New("it is not here")
	default:
		c.Base = cmp.Or(legacyIDs[named], named)
		base, err = c.Sources.FindOnHub(ctx, strings.TrimSuffix(c.Base+"@"+a.config.Revision, "@"), options)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is an adapter of %.200q, which cannot be opened: %w; %s", path, c.Base, err, checkBase)
	}
	if other, err := Find(base); err != nil {
		return nil, err
	} else if other != nil {
		return nil, fmt.Errorf("the base of %s, %s, is an adapter too; export that with `--scheme f32 --target safetensors`, and give the result as --base", path, c.Base)
	}
	a.overlay(base)
	c.AdapterCard = a.set.Side[folder.ModelCard]
	return base, nil
}

// legacyIDs are the hub's names without an owner that adapters still give.
var legacyIDs = map[string]string{
	"gpt2": "openai-community/gpt2", "gpt2-medium": "openai-community/gpt2-medium", "gpt2-large": "openai-community/gpt2-large",
	"gpt2-xl": "openai-community/gpt2-xl", "distilgpt2": "distilbert/distilgpt2",
}

// nearby finds a base that is named by a path: from here, or from a folder above the adapter, where its trainer may have run.
// An adapter from the hub is a stranger's, so it cannot name one of the user's folders.
func (a *Adapter) nearby(named string) string {
	dir, _ := filepath.Abs(filepath.Dir(a.set.Weights[0].Path))
	if cache, _ := filepath.Abs(hub.CacheDir()); a.set.OnHub || strings.HasPrefix(dir, cache+"/") {
		return ""
	}
	for path := named; ; path, dir = filepath.Join(dir, named), filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(path, folder.Config)); err == nil {
			return path
		}
		if filepath.IsAbs(named) || dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// overlay gives a base the adapter's side files, and takes away those of its own that they supersede.
func (a *Adapter) overlay(base *files.Set) {
	own := a.set.Side
	hasVocabulary := slices.ContainsFunc(tokenizer.Forms, func(name string) bool { return own[name] != nil })
	hasTemplate := tokenizer.HasTemplateIn(func(name string) []byte {
		if own[name] == nil {
			return nil
		}
		text, _ := own[name]() // reading the tokenizer reports the error
		return text
	})
	maps.DeleteFunc(base.Side, func(name string, _ files.SideFile) bool {
		return hasVocabulary && tokenizer.HoldsTokens(name) || hasTemplate && tokenizer.HoldsTemplate(name)
	})
	for name, read := range own {
		if name != folder.Config && name != folder.ModelCard {
			base.Side[name] = read
		}
	}
}

// MergeInto changes a base that has been read, and not yet indexed.
func (a *Adapter) MergeInto(c *checkpoint.Checkpoint) error {
	if a.HoldsBase {
		a.tensors = slices.DeleteFunc(slices.Clone(c.Tensors), func(t *checkpoint.Tensor) bool { return !isPiece(t) })
		c.Tensors = slices.DeleteFunc(c.Tensors, isPiece)
	} else {
		if err := a.checkBase(c); err != nil {
			return err
		}
		c.AddField("adapter.base", c.Base)
		for _, in := range a.set.Weights {
			c.Bytes += in.Size
		}
	}
	c.Name, c.Path, c.Format, c.Recipe = a.set.Name, a.set.Weights[0].Path, "lora", ""
	return merge(c, a.config, a.tensors)
}

func (a *Adapter) checkBase(c *checkpoint.Checkpoint) error {
	switch {
	case c.GGUF != nil, c.Lone:
		return fmt.Errorf("its base, %s, is not a folder as transformers saves it; %s", c.Path, checkBase)
	case c.Rescaled:
		return fmt.Errorf("its base, %s, was exported with --rescale, so no adapter fits it; %s", c.Path, checkBase)
	case c.Config == nil || a.set.Side[folder.Config] == nil:
		return nil
	}
	text, err := a.set.Side[folder.Config]()
	if err != nil {
		return err
	}
	if own, err := arch.ParseConfig(checkpoint.SpellInfinity(text)); err == nil && !own.AttendsLike(c.Config) {
		return fmt.Errorf("the %s beside it has another rope or window than its base's; "+
			"remove it, or give --base a copy of the base that has the settings of the training", folder.Config)
	}
	return nil
}
