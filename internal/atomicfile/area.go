// Package atomicfile writes files and folders so that a kill or a full disk
// leaves the old ones or the whole new ones, and clears up after earlier kills.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
)

const areaPrefix = ".gqtui-partial-"

// What an area holds. Which of these exist tells how far a commit got.
const (
	lockName = "lock"
	newName  = "new"   // the files being written
	oldName  = "old"   // those that they replace, once set aside
	doneName = "ready" // new, renamed once all of old is aside
)

// An Area is a hidden folder in which files wait until all are whole. Its lock
// ends with its process, which tells an abandoned area from one in use.
type Area struct {
	dir, root string
	lock      *flock.Flock
}

// Open makes an area for files that will go into dir. It first settles the
// areas that killed processes left there.
func Open(dir string) (*Area, error) {
	dir, err := filepath.EvalSymlinks(dir) // so that "link/.." survives cleaning
	if err != nil {
		return nil, err
	}
	Sweep(dir)
	for attempts := 1; ; attempts++ {
		a, err := create(dir)
		// Another process may sweep the area away before it is locked.
		if !errors.Is(err, fs.ErrNotExist) || attempts == 10 {
			return a, err
		}
	}
}

func create(dir string) (*Area, error) {
	root, err := os.MkdirTemp(dir, areaPrefix)
	if err != nil {
		return nil, err
	}
	a := areaAt(root)
	// Where the file system has no locks, nobody can lock the area to sweep it either.
	if locked, err := Claim(a.lock); !locked && err == nil {
		return nil, fs.ErrNotExist
	}
	if err := os.Mkdir(a.Dir(), 0o777); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

func areaAt(root string) *Area {
	lock := flock.New(filepath.Join(root, lockName), flock.SetFlag(os.O_CREATE|os.O_RDWR|syscall.O_NOFOLLOW))
	return &Area{dir: filepath.Dir(root), root: root, lock: lock}
}

// Claim takes the lock file of a folder that processes share. It reports false if another has the folder, or is removing it.
func Claim(lock *flock.Flock) (bool, error) {
	if locked, err := lock.TryLock(); !locked {
		return false, err
	}
	held, _ := lock.Stat()
	if current, _ := os.Stat(lock.Path()); !os.SameFile(held, current) {
		return false, lock.Close()
	}
	return true, nil
}

// Sweep finishes or undoes what killed processes left in a folder, and removes their areas.
func Sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if root := filepath.Join(dir, entry.Name()); strings.HasPrefix(entry.Name(), areaPrefix) && isOwnFolder(root) {
			a := areaAt(root)
			if locked, _ := Claim(a.lock); locked {
				a.Close()
			}
		}
	}
}

// isOwnFolder keeps links, and what other users have put in a shared folder, from being taken for ours.
func isOwnFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && (os.Geteuid() == 0 || int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid())
}

// Dir returns the folder of the files being written.
func (a *Area) Dir() string { return a.in(newName) }

func (a *Area) in(names ...string) string { return filepath.Join(a.root, filepath.Join(names...)) }

// Create starts a file, with the permissions of the one that it will replace.
// The caller syncs it before a commit.
func (a *Area) Create(name string) (*os.File, error) {
	if err := makeSubfolder(a.Dir(), name); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(a.in(newName, name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	if old, err := os.Lstat(filepath.Join(a.dir, name)); err == nil && old.Mode().IsRegular() {
		_ = file.Chmod(old.Mode().Perm()) // some file systems have none
	}
	return file, nil
}

// makeSubfolder makes room in a folder for a name that is one level down.
func makeSubfolder(dir, name string) error {
	if inner := filepath.Dir(name); inner != "." {
		if err := os.Mkdir(filepath.Join(dir, inner), 0o777); !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// Close removes the area. A commit that was cut short is first finished or undone.
func (a *Area) Close() {
	settled := a.settle() == nil
	if settled {
		_ = os.RemoveAll(a.root)
	}
	_ = a.lock.Close()
	if settled {
		_ = os.Remove(a.root) // NFS keeps a folder while a file of it is open
	}
}
