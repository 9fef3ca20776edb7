package ioformats

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gqtui/internal/tokenizer"
)

// maxSideFileBytes is several times the largest tokenizer in use.
const maxSideFileBytes = 256 << 20

// A sideFile yields a config, a tokenizer or a template, when it is needed.
type sideFile func() ([]byte, error)

func (s *sources) sideFile(path string) (sideFile, error) {
	size, err := s.note(path)
	if err != nil {
		return nil, err
	}
	return func() ([]byte, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return input{path: path, size: size, reader: file}.text()
	}, nil
}

// text reads a whole side file. One with a byte order mark comes as plain UTF-8.
func (in input) text() ([]byte, error) {
	if in.size > maxSideFileBytes {
		return nil, fmt.Errorf("%s has %d bytes, over the limit of %d for a file of its kind", in.path, in.size, maxSideFileBytes)
	}
	data := make([]byte, in.size)
	if _, err := io.ReadFull(io.NewSectionReader(in.reader, 0, in.size), data); err != nil {
		return nil, fmt.Errorf("%s: %w", in.path, err)
	}
	if bytes.HasPrefix(data, []byte(lfsPointer)) {
		return nil, lfsError(in.path)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.path, err)
	}
	return data, nil
}

// readSideFiles returns the config, tokenizer and template as a folder holds them.
func (c *Checkpoint) readSideFiles() (map[string][]byte, error) {
	if c.gguf != nil && !c.lone {
		return c.sideFilesOfGGUF()
	}
	files := map[string][]byte{}
	for name, read := range c.side {
		var err error
		if files[name], err = read(); err != nil {
			return nil, err
		}
		if strings.HasSuffix(name, configName) {
			files[name] = spellInfinity(files[name])
		}
	}
	return files, nil
}

// checkSideFiles keeps an export from copying a damaged file that it has no need to parse.
func (c *Checkpoint) checkSideFiles() error {
	files, err := c.sideFiles()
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
