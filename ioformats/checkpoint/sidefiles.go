package checkpoint

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"gqtui/internal/tokenizer"
	"gqtui/ioformats/folder"
)

// readSideFiles returns the config, tokenizer and template as a folder holds them.
func (c *Checkpoint) readSideFiles() (map[string][]byte, error) {
	if c.GGUF != nil && !c.Lone {
		return c.GGUF.MakeSideFiles()
	}
	files := map[string][]byte{}
	for name, read := range c.Side {
		var err error
		if files[name], err = read(); err != nil {
			return nil, err
		}
		if strings.HasSuffix(name, folder.Config) {
			files[name] = SpellInfinity(files[name])
		}
	}
	return files, nil
}

// checkSideFiles keeps an export from copying a damaged file that it has no need to parse.
func (c *Checkpoint) checkSideFiles() error {
	files, err := c.SideFiles()
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := tokenizer.CheckFile(name, files[name]); err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(filepath.Dir(c.Path), name), err)
		}
	}
	return nil
}
