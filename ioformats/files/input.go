package files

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

	"gqtui/ioformats/folder"
)

// An Input is one file of weights.
type Input struct {
	Path   string
	Size   int64
	Reader io.ReaderAt
	Data   []byte // the whole file, mapped; nil if it is remote
}

// BytesAt returns a range that the file's header has vouched for.
func (in Input) BytesAt(offset, length int64) []byte {
	if in.Data == nil || length == 0 {
		return nil
	}
	return in.Data[offset : offset+length : offset+length]
}

// Sources are the local files that a checkpoint was read from.
type Sources struct {
	noted    []noted
	files    []openFile
	mappings []mmap.MMap
}

// A noted file is one that the model is made of.
type noted struct {
	path, stamp string
	kind        folder.Kind
	info        fs.FileInfo
}

// An openFile remembers how it was when it was mapped.
type openFile struct {
	*os.File
	was fs.FileInfo
}

// Open maps a file, which stays mapped until close.
func (s *Sources) Open(path string) (Input, error) {
	size, err := s.note(path, folder.Weights)
	if err != nil {
		return Input{}, err
	}
	if size == 0 {
		return Input{}, fmt.Errorf("%s is empty; download it again", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return Input{}, err
	}
	s.files = append(s.files, openFile{file, s.noted[len(s.noted)-1].info})
	mapping, err := mmap.MapRegion(file, int(size), mmap.RDONLY, 0, 0)
	if err != nil {
		return Input{}, fmt.Errorf("mapping %s: %w", path, err)
	}
	s.mappings = append(s.mappings, mapping)
	return Input{Path: path, Size: size, Reader: file, Data: mapping}, nil
}

// note records a file as one that no export may replace, and returns its size.
func (s *Sources) note(path, name string) (int64, error) {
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
	s.noted = append(s.noted, noted{path, fmt.Sprint(stat.Ino, stat.Size, stat.Mtim, stat.Ctim), folder.KindOf(name), info})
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

// Includes reports whether a path leads to one of the files, by any link.
func (s *Sources) Includes(path string) bool {
	info, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(s.noted, func(source noted) bool { return os.SameFile(source.info, info) })
}

// Paths lists the files.
func (s *Sources) Paths() (paths []string) {
	for _, file := range s.noted {
		paths = append(paths, file.path)
	}
	return paths
}

// Maps reports whether data lies in one of the files, and so not on the heap.
func (s *Sources) Maps(data []byte) bool {
	address := func(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }
	return slices.ContainsFunc(s.mappings, func(m mmap.MMap) bool { return address(data)-address(m) < uintptr(len(m)) })
}

// Changed returns an error if a file of weights has been written to since it was opened. What was read may then be
// wrong with no other sign: a mapping reads zeros up to the end of a page, and a file copied over gives its new bytes.
func (s *Sources) Changed() error {
	for _, file := range s.files {
		if now, err := file.Stat(); err == nil && (now.Size() != file.was.Size() || !now.ModTime().Equal(file.was.ModTime())) {
			return fmt.Errorf("%s was shortened or changed while in use; open the model again once it is whole", file.Name())
		}
	}
	return nil
}

// Close unmaps the files.
func (s *Sources) Close() error {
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
