package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gqtui/internal/tokenizer"
	"gqtui/ioformats/folder"
)

// maxSideFileBytes is several times the largest tokenizer in use.
const maxSideFileBytes = 256 << 20

// A SideFile yields a config, a tokenizer or a template, when it is needed.
type SideFile func() ([]byte, error)

// findSideFiles sorts what lies beside the weights.
func (s *Sources) findSideFiles(dir string, set *Set) error {
	names, err := folder.List(dir)
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err != nil { // a folder may be open to us without being listed
		names = slices.DeleteFunc(slices.Clone(tokenizer.FileNames), func(name string) bool {
			_, err := os.Lstat(filepath.Join(dir, name))
			return err != nil
		})
	}
	for _, name := range names {
		path, kind := filepath.Join(dir, name), folder.KindOf(name)
		if !kind.IsSide() || !isOwnFile(path) && !slices.Contains(tokenizer.FileNames, name) {
			if kind != folder.Tensors || !s.Includes(path) {
				set.Others = append(set.Others, name)
			}
		} else if set.Side[name], err = s.sideFile(path, name); err != nil {
			return err
		}
	}
	return nil
}

// isOwnFile keeps a link in a stranger's repository from putting one of the user's files into an export.
func isOwnFile(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	if info, _ := os.Stat(target); err != nil || info == nil || !info.Mode().IsRegular() {
		return false
	}
	dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
	return filepath.Base(target) == filepath.Base(path) && filepath.Ext(path) != ".py" ||
		filepath.Dir(target) == dir || filepath.Base(filepath.Dir(target)) == "blobs"
}

func (s *Sources) sideFile(path, name string) (SideFile, error) {
	size, err := s.note(path, name)
	if err != nil {
		return nil, err
	}
	return func() ([]byte, error) {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return Input{Path: path, Size: size, Reader: file}.whole(name)
	}, nil
}

// whole reads a side file. Text with a byte order mark comes as plain UTF-8.
func (in Input) whole(name string) ([]byte, error) {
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
	if !folder.IsText(name) {
		return data, nil
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Path, err)
	}
	return data, nil
}
