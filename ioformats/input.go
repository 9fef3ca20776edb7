package ioformats

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"unsafe"

	"github.com/edsrzf/mmap-go"
	"golang.org/x/sys/unix"
)

// An input is one file of weights.
type input struct {
	path   string
	size   int64
	reader io.ReaderAt
	data   []byte // the whole file, mapped; nil if it is remote
}

// bytesAt returns a range that the file's header has vouched for.
func (in input) bytesAt(offset, length int64) []byte {
	if in.data == nil || length == 0 {
		return nil
	}
	return in.data[offset : offset+length : offset+length]
}

// sources are the local files that a checkpoint was read from.
type sources struct {
	infos    []fs.FileInfo
	stamps   []string // what changes whenever a file does
	files    []openFile
	mappings []mmap.MMap
}

// An openFile remembers how it was when it was mapped.
type openFile struct {
	*os.File
	was fs.FileInfo
}

// open maps a file, which stays mapped until close.
func (s *sources) open(path string) (input, error) {
	size, err := s.note(path)
	if err != nil {
		return input{}, err
	}
	if size == 0 {
		return input{}, fmt.Errorf("%s is empty; download it again", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return input{}, err
	}
	s.files = append(s.files, openFile{file, s.infos[len(s.infos)-1]})
	mapping, err := mmap.MapRegion(file, int(size), mmap.RDONLY, 0, 0)
	if err != nil {
		return input{}, fmt.Errorf("mapping %s: %w", path, err)
	}
	s.mappings = append(s.mappings, mapping)
	return input{path: path, size: size, reader: file, data: mapping}, nil
}

// note records a file as one that no export may replace, and returns its size.
func (s *sources) note(path string) (int64, error) {
	info, err := lookUp(path)
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a regular file", path)
	}
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	// Tools can set a file's time of modification back, but not its time of change.
	s.infos, s.stamps = append(s.infos, info), append(s.stamps, fmt.Sprint(stat.Ino, stat.Size, stat.Mtim, stat.Ctim))
	return info.Size(), nil
}

// lookUp tells a broken link from an absent file, since a model may do without some of its files.
func lookUp(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return info, err
	}
	if target, err := os.Readlink(path); err == nil {
		return nil, fmt.Errorf("%s is a link to %s, which is missing; download it again, or copy the model with `cp -rL`", path, target)
	}
	return nil, fmt.Errorf("%s: %w", path, fs.ErrNotExist)
}

// includes reports whether a path leads to one of the files, by any link.
func (s *sources) includes(path string) bool {
	info, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(s.infos, func(source fs.FileInfo) bool { return os.SameFile(source, info) })
}

// maps reports whether data lies in one of the files, and so not on the heap.
func (s *sources) maps(data []byte) bool {
	address := func(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }
	return slices.ContainsFunc(s.mappings, func(m mmap.MMap) bool { return address(data)-address(m) < uintptr(len(m)) })
}

// Changed returns an error if a file of weights has been written to since it was opened. What was read may then be
// wrong with no other sign: a mapping reads zeros up to the end of a page, and a file copied over gives its new bytes.
func (c *Checkpoint) Changed() error {
	for _, file := range c.sources.files {
		if now, err := file.Stat(); err == nil && (now.Size() != file.was.Size() || !now.ModTime().Equal(file.was.ModTime())) {
			return fmt.Errorf("%s was shortened or changed while in use; open the model again once it is whole", file.Name())
		}
	}
	return nil
}

func (s *sources) close() error {
	var err error
	for _, mapping := range s.mappings {
		err = errors.Join(err, mapping.Unmap())
	}
	for _, file := range s.files {
		err = errors.Join(err, file.Close())
	}
	s.files, s.mappings = nil, nil
	return err
}
