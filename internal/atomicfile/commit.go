package atomicfile

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// rename is a variable so that a test can stop a commit at each step.
var rename = syscall.Rename

// Write replaces a file.
func Write(path string, data []byte) error {
	dir, name := filepath.Split(path)
	a, err := Open(cmp.Or(dir, "."))
	if err != nil {
		return Failure(path, err)
	}
	defer a.Close()
	file, err := a.Create(name)
	if err != nil {
		return Failure(path, err)
	}
	_, err = file.Write(data)
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return Failure(path, err)
	}
	return Failure(path, a.Commit([]string{name}, nil))
}

// Failure names the file that the user asked for, in place of its temporary. It returns nil for nil.
func Failure(what string, err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return &fs.PathError{Op: "cannot write", Path: what, Err: err}
}

// CommitFolder makes the files a new folder, in one step.
func (a *Area) CommitFolder(name string) error {
	syncFolder(a.Dir())
	defer syncFolder(a.dir)
	return rename(a.Dir(), filepath.Join(a.dir, name))
}

// Commit puts the named files in place, and removes the stale ones. One file
// takes one step. Several cannot, so all the old ones leave before a new one
// comes: a reader may find a set incomplete, but never mixed.
func (a *Area) Commit(names, stale []string) error {
	defer syncFolder(a.dir)
	if len(names) == 1 && len(stale) == 0 {
		return rename(a.in(newName, names[0]), filepath.Join(a.dir, names[0]))
	}
	if err := os.Mkdir(a.in(oldName), 0o700); err != nil {
		return err
	}
	for _, name := range slices.Backward(weightsLast(slices.Concat(names, stale))) {
		if err := move(name, a.dir, a.in(oldName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := rename(a.Dir(), a.in(doneName)); err != nil {
		return err
	}
	return a.settle()
}

// settle moves in the new files if the old ones are all aside, and else moves those back. It replaces nothing.
func (a *Area) settle() error {
	from := a.in(doneName)
	if !isOwnFolder(from) {
		if from = a.in(oldName); !isOwnFolder(from) {
			return nil
		}
	}
	var names []string
	err := fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range weightsLast(names) {
		if _, err := os.Lstat(filepath.Join(a.dir, name)); err == nil {
			continue
		}
		if err := move(name, from, a.dir); err != nil {
			return err
		}
	}
	// Before ready goes, or else a kill while the area is being removed would bring the old files back.
	return os.RemoveAll(a.in(oldName))
}

// move takes a file from one folder to another, with the subfolder that it may be in.
func move(name, from, to string) error {
	if err := makeSubfolder(to, name); err != nil {
		return err
	}
	err := rename(filepath.Join(from, name), filepath.Join(to, name))
	if inner := filepath.Dir(name); inner != "." {
		_ = syscall.Rmdir(filepath.Join(from, inner)) // once it is empty
	}
	return err
}

// weightsLast orders a model's files, since a loader misses its weights but may do without the rest.
func weightsLast(names []string) []string {
	var rest, weights []string
	for _, name := range names {
		if strings.HasSuffix(name, ".safetensors") || strings.HasSuffix(name, ".gguf") {
			weights = append(weights, name)
		} else {
			rest = append(rest, name)
		}
	}
	return append(rest, weights...)
}

// syncFolder makes renames outlast a power cut, where the file system can.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
}
