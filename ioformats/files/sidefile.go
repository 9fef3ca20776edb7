package files

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSideFileBytes is several times the largest tokenizer in use.
const maxSideFileBytes = 256 << 20

// A SideFile yields a config, a tokenizer or a template, when it is needed.
type SideFile func() ([]byte, error)

func (s *Sources) sideFile(path string) (SideFile, error) {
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
		return Input{Path: path, Size: size, Reader: file}.text()
	}, nil
}

// text reads a whole side file. One with a byte order mark comes as plain UTF-8.
func (in Input) text() ([]byte, error) {
	if in.Size > maxSideFileBytes {
		return nil, fmt.Errorf("%s has %d bytes, over the limit of %d for a file of its kind", in.Path, in.Size, maxSideFileBytes)
	}
	data := make([]byte, in.Size)
	if _, err := io.ReadFull(io.NewSectionReader(in.Reader, 0, in.Size), data); err != nil {
		return nil, fmt.Errorf("%s: %w", in.Path, err)
	}
	if bytes.HasPrefix(data, []byte(lfsPointer)) {
		return nil, lfsError(in.Path)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Path, err)
	}
	return data, nil
}
