package export

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"gqtui/internal/atomicfile"
)

// writebackBytes is how much is written between requests to flush it.
const writebackBytes = 4 << 20

// staging holds an export's files in a hidden folder until all are whole.
type staging struct {
	Destination
	area      *atomicfile.Area
	newFolder string // the export's name, where it is a folder that does not exist yet
	files     []*os.File

	written  atomic.Int64
	flushing sync.Mutex
}

func stage(d Destination, sizes []int64, space int64) (*staging, error) {
	s, dir := &staging{Destination: d}, d.dir()
	parent, name := filepath.Split(strings.TrimRight(d.Path, "/"))
	if _, err := os.Lstat(d.Path); d.isFolder && errors.Is(err, fs.ErrNotExist) {
		dir, s.newFolder = parent, name
	} else if d.isFolder {
		atomicfile.Sweep(cmp.Or(parent, ".")) // the export that made the folder may have been killed just afterwards
	}
	// The area comes first, since opening it settles what a killed export left.
	area, areaErr := atomicfile.Open(cmp.Or(dir, "."))
	s.area = area
	_, err := d.check()
	if err = cmp.Or(err, atomicfile.Failure(d.Path, areaErr)); err == nil {
		err = s.create(sizes, space)
	}
	if err != nil {
		s.abort()
		return nil, err
	}
	return s, nil
}

func (s *staging) create(sizes []int64, space int64) error {
	if err := CheckSpace(s.Path, s.area.Dir(), space); err != nil {
		return err
	}
	for i, name := range s.names {
		file, err := s.area.Create(name)
		if err != nil {
			return s.failure(i, err)
		}
		s.files = append(s.files, file)
		if err := reserve(file, sizes[i]); err != nil {
			return atomicfile.Failure(humanize.Bytes(uint64(sizes[i]))+" to "+s.pathOf(name), err)
		}
	}
	return nil
}

func (s *staging) failure(file int, err error) error {
	return atomicfile.Failure(s.pathOf(s.names[file]), err)
}

// write may be called from many goroutines.
func (s *staging) write(file int, offset int64, data []byte) error {
	if _, err := s.files[file].WriteAt(data, offset); err != nil {
		return s.failure(file, err)
	}
	// The disk works while we encode, so that the final sync has little left to do.
	after := s.written.Add(int64(len(data)))
	if after/writebackBytes > (after-int64(len(data)))/writebackBytes && s.flushing.TryLock() {
		go func() {
			defer s.flushing.Unlock()
			startWriteback(s.files[file])
		}()
	}
	return nil
}

// rewrite replaces the first file by what convert makes of it.
func (s *staging) rewrite(convert func(dst io.Writer, staged io.ReaderAt) error) error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	staged := s.files[0]
	if err := os.Remove(staged.Name()); err != nil {
		return s.failure(0, err)
	}
	final, err := s.area.Create(s.names[0])
	if err != nil {
		return s.failure(0, err)
	}
	defer staged.Close()
	s.files[0] = final
	return s.failure(0, convert(final, staged))
}

// commit replaces nothing until every file is on the disk.
func (s *staging) commit() (result Result, err error) {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	for i, file := range s.files {
		info, err := file.Stat()
		if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
			return Result{}, s.failure(i, err)
		}
		result.Files, result.Bytes = append(result.Files, s.pathOf(s.names[i])), result.Bytes+info.Size()
	}
	if result.Path = result.Files[0]; s.isFolder {
		result.Path = s.Path
	}
	stale, err := s.check() // the folder may have changed since we began
	if err != nil {
		return Result{}, err
	}
	if s.newFolder != "" {
		return result, atomicfile.Failure(s.Path, s.area.CommitFolder(s.newFolder))
	}
	return result, atomicfile.Failure(s.Path, s.area.Commit(s.names, stale))
}

// abort removes whatever commit has not put in place.
func (s *staging) abort() {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	for _, file := range s.files {
		_ = file.Close()
	}
	if s.area != nil {
		s.area.Close()
		s.area = nil
	}
}
