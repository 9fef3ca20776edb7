package checkpoint

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"gqtui/internal/tokenizer"
	"gqtui/ioformats/folder"
)

// ReadSide returns one side file, or nil if the model has none of that name.
func (c *Checkpoint) ReadSide(name string) ([]byte, error) {
	read := c.Side[name]
	if read == nil {
		return nil, nil
	}
	data, err := read()
	if strings.HasSuffix(name, folder.Config) {
		data = SpellInfinity(data)
	}
	return data, err
}

// readKinds returns the side files of some kinds.
func (c *Checkpoint) readKinds(wanted func(folder.Kind) bool) (files map[string][]byte, err error) {
	files = map[string][]byte{}
	for name := range c.Side {
		if wanted(folder.KindOf(name)) {
			if files[name], err = c.ReadSide(name); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

// descriptions are read once, for the tokenizer and for an export. The map must not be changed.
func (c *Checkpoint) descriptions() (map[string][]byte, error) {
	return Derive(c, folder.Description, func() (map[string][]byte, error) {
		return c.readKinds(func(kind folder.Kind) bool { return kind == folder.Description })
	})
}

// readSideFiles returns what goes with the weights into a folder. It refuses a damaged file even if nothing parses it.
func (c *Checkpoint) readSideFiles() (map[string][]byte, error) {
	if c.GGUF != nil && !c.Lone {
		return c.GGUF.MakeSideFiles()
	}
	descriptions, err := c.descriptions()
	if err != nil {
		return nil, err
	}
	files, err := c.readKinds(func(kind folder.Kind) bool { return kind.IsCarried() && kind != folder.Description })
	if err != nil {
		return nil, err
	}
	maps.Copy(files, descriptions)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !slices.Contains(tokenizer.FileNames, name) && !strings.HasSuffix(name, folder.Config) && !tokenizer.HoldsTemplate(name) {
			continue
		}
		if err := tokenizer.CheckFile(name, files[name]); err != nil {
			return nil, fmt.Errorf("%s: %w", filepath.Join(filepath.Dir(c.Path), name), err)
		}
	}
	if parsed, err := c.Tokenizer(); err == nil { // one that we cannot parse may suit its own runtime
		return files, parsed.Mend(files)
	}
	return files, nil
}

var (
	usualCode = regexp.MustCompile(`^(modeling|configuration|tokenization|(image_|video_)?processing|feature_extraction)_\w+\.py$`)
	imports   = regexp.MustCompile(`(?m)^\s*(?:from\s+\.(\w+)|from\s+\.\s+import\s+(\w+)|import\s+\.(\w+))`)
)

// SortCode keeps of the Python files those that the model is made of, since a training script may hold secrets.
// It returns the names of the others.
func (c *Checkpoint) SortCode() (others []string) {
	others = slices.DeleteFunc(slices.Sorted(maps.Keys(c.Side)), func(name string) bool { return folder.KindOf(name) != folder.Code })
	if len(others) == 0 {
		return nil
	}
	wanted := append(c.namedCode(), slices.DeleteFunc(slices.Clone(others), func(name string) bool { return !usualCode.MatchString(name) })...)
	for i := 0; i < len(wanted); i++ {
		if at := slices.Index(others, wanted[i]); at >= 0 {
			others = slices.Delete(others, at, at+1)
			text, _ := c.ReadSide(wanted[i]) // an export reads it again, and reports the error
			for _, match := range imports.FindAllSubmatch(text, -1) {
				wanted = append(wanted, string(slices.Concat(match[1:]...))+".py")
			}
		}
	}
	for _, name := range others {
		delete(c.Side, name)
	}
	return others
}

// namedCode lists the Python files that the configs refer to.
func (c *Checkpoint) namedCode() (names []string) {
	for name := range c.Side {
		if !strings.HasSuffix(name, folder.Config) && name != folder.ModuleList {
			continue
		}
		text, _ := c.ReadSide(name)
		config := gjson.ParseBytes(text)
		names = append(names, config.Get("model_file").Str)
		for _, reference := range slices.Concat(config.Get("auto_map.@values.@flatten").Array(), config.Get("#.type").Array()) {
			module, _, _ := strings.Cut(reference.Str, ".")
			names = append(names, module+".py")
		}
	}
	return names
}
