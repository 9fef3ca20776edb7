package export

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// reserve gives the file its size and its blocks, so that a full disk shows at
// once, and so that writes need not allocate.
func reserve(file *os.File, size int64) error {
	err := unix.Fallocate(int(file.Fd()), 0, 0, size)
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EINVAL) {
		return file.Truncate(size)
	}
	return err
}

// startWriteback asks for the file's dirty pages to be written, without waiting
// for them. A failure shows in the final sync.
func startWriteback(file *os.File) {
	_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}
