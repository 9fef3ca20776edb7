package ioformats

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/google/renameio/v2"
)

// writebackBytes is how much is written between requests to flush it.
const writebackBytes = 4 << 20

// staging holds an export's files under temporary names until all are whole.
type staging struct {
	destination
	files   []*renameio.PendingFile
	madeDir bool

	written  atomic.Int64
	flushing sync.Mutex
}

func stage(d destination, sizes []int64, space int64) (*staging, error) {
	if _, err := d.check(); err != nil {
		return nil, err
	}
	s := &staging{destination: d}
	if d.isFolder {
		err := os.Mkdir(d.path, 0o777)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, writeError(d.path, err)
		}
		s.madeDir = err == nil
	}
	if err := s.create(sizes, space); err != nil {
		s.abort()
		return nil, err
	}
	return s, nil
}

func (s *staging) create(sizes []int64, space int64) error {
	if err := s.checkSpace(space); err != nil {
		return err
	}
	for i, name := range s.names {
		file, err := s.pending(name)
		if err != nil {
			return err
		}
		s.files = append(s.files, file)
		if err := reserve(file.File, sizes[i]); err != nil {
			return writeError(humanize.Bytes(uint64(sizes[i]))+" to "+s.pathOf(name), err)
		}
	}
	return nil
}

func (s *staging) pending(name string) (*renameio.PendingFile, error) {
	file, err := renameio.NewPendingFile(s.pathOf(name), renameio.WithTempDir(s.dir()), renameio.WithPermissions(0o666),
		renameio.WithExistingPermissions())
	return file, writeError(s.pathOf(name), err)
}

// writeError names the file that the user asked for, not its temporary.
func writeError(what string, err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot write %s: %w", what, err)
}

// write may be called from many goroutines.
func (s *staging) write(file int, offset int64, data []byte) error {
	if _, err := s.files[file].WriteAt(data, offset); err != nil {
		return writeError(s.pathOf(s.names[file]), err)
	}
	// The disk works while we encode, so that the final sync has little left to do.
	after := s.written.Add(int64(len(data)))
	if after/writebackBytes > (after-int64(len(data)))/writebackBytes && s.flushing.TryLock() {
		go func() {
			defer s.flushing.Unlock()
			startWriteback(s.files[file].File)
		}()
	}
	return nil
}

// rewrite replaces the first file by what convert makes of it.
func (s *staging) rewrite(convert func(dst io.Writer, staged io.ReaderAt) error) error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	final, err := s.pending(s.names[0])
	if err != nil {
		return err
	}
	staged := s.files[0]
	defer staged.Cleanup() //nolint:errcheck // nothing more could be done
	s.files[0] = final
	return writeError(s.pathOf(s.names[0]), convert(final, staged))
}

// commit replaces nothing until every file is on the disk.
func (s *staging) commit() (result Result, err error) {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	for i, file := range s.files {
		info, err := file.Stat()
		if err = errors.Join(err, file.Sync()); err != nil {
			return Result{}, writeError(s.pathOf(s.names[i]), err)
		}
		result.Files, result.Bytes = append(result.Files, s.pathOf(s.names[i])), result.Bytes+info.Size()
	}
	stale, err := s.check() // the folder may have changed since we began
	if err != nil {
		return Result{}, err
	}
	for i, file := range s.files {
		if err := file.CloseAtomicallyReplace(); err != nil {
			return Result{}, writeError(result.Files[i], err)
		}
	}
	s.madeDir = false
	for _, name := range stale {
		err = errors.Join(err, os.Remove(s.pathOf(name)))
	}
	return result, err
}

// abort removes whatever commit has not put in place.
func (s *staging) abort() {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	for _, file := range s.files {
		_ = file.Cleanup()
	}
	if s.madeDir {
		_ = os.Remove(s.path)
	}
}
