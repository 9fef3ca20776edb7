// Package saved keeps the explorer's work under the XDG state folder: each
// model's history of plans, its prompts and snapshots, and how long jobs ended.
package saved

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gqtui/internal/config"
	"gqtui/internal/plan"
)

// version is the newest version of the files.
const version = 1

// Root returns the folder of all saved work.
func Root() (string, error) { return config.Folder("XDG_STATE_HOME", ".local/state") }

// A Recent is a model that was explored.
type Recent struct {
	Version int       `json:"version"`
	Model   string    `json:"model"` // an absolute path or a hub id
	Opened  time.Time `json:"-"`
	// These find the work again once the model has moved.
	Weights     string `json:"weights,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`

	folder string
}

const recentFile = "model.json"

// Recents lists the models that were explored, the latest first.
func Recents() (recents []Recent) {
	root, err := Root()
	if err != nil {
		return nil
	}
	for _, folder := range newestFirst(root, "*") {
		path := filepath.Join(folder.path, recentFile)
		var recent Recent
		data, _ := os.ReadFile(path)
		if info, err := os.Stat(path); err == nil && json.Unmarshal(data, &recent) == nil && recent.Model != "" {
			recent.Opened, recent.folder = info.ModTime(), folder.path
			recents = append(recents, recent)
		}
	}
	slices.SortFunc(recents, func(a, b Recent) int { return b.Opened.Compare(a.Opened) })
	return recents
}

// makeFolder returns the folder of the model whose weights are at a path, and notes that it was opened.
func makeFolder(model, weights, fingerprint string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(root, fmt.Sprintf("%.8x", sha256.Sum256([]byte(canonical(weights)))))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	if fingerprint != "" && newestFirst(folder, workFiles) == nil {
		followMove(folder, fingerprint)
	}
	if _, err := os.Lstat(model); err == nil {
		model = plan.Absolute(model)
	}
	recent := Recent{Version: version, Model: model, Weights: canonical(weights), Fingerprint: fingerprint}
	return folder, os.WriteFile(filepath.Join(folder, recentFile), line(recent), 0o600)
}

// followMove brings into a model's folder the work that was saved where the same weights no longer are.
func followMove(folder, fingerprint string) {
	for _, was := range Recents() {
		if was.Fingerprint != fingerprint || was.folder == folder {
			continue
		}
		if _, err := os.Lstat(was.Weights); errors.Is(err, fs.ErrNotExist) {
			for _, file := range newestFirst(was.folder, "*") {
				_ = os.Rename(file.path, filepath.Join(folder, filepath.Base(file.path))) // what stays behind is not lost
			}
			_ = os.Remove(was.folder)
		}
	}
}

// canonical gives one name to the ways of reaching a file. The file's own link is
// not followed, as in the hub's cache several models may share what it leads to.
func canonical(path string) string {
	path = plan.Absolute(path)
	if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(folder, filepath.Base(path))
	}
	return path
}

type entry struct {
	path     string
	modified time.Time
}

func newestFirst(folder, pattern string) (entries []entry) {
	found, _ := os.ReadDir(folder)
	for _, f := range found {
		matched, _ := filepath.Match(pattern, f.Name())
		if info, err := f.Info(); matched && err == nil {
			entries = append(entries, entry{filepath.Join(folder, f.Name()), info.ModTime()})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return b.modified.Compare(a.modified) })
	return entries
}

// claim opens a file and locks it until it is closed or the process ends. It is nil for one that is in use.
func claim(path string) *os.File {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil
	}
	if unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == unix.EWOULDBLOCK {
		file.Close()
		return nil
	}
	return file
}

// create makes a file with a name of its own, locked before it has any content.
func create(folder, pattern string, content []byte) (*os.File, error) {
	file, err := os.CreateTemp(folder, pattern)
	if err != nil {
		return nil, err
	}
	_ = unix.Flock(int(file.Fd()), unix.LOCK_EX) // some network file systems have no locks
	if _, err := file.Write(content); err != nil {
		discard(file)
		return nil, err
	}
	return file, nil
}

func discard(file *os.File) {
	os.Remove(file.Name())
	file.Close()
}

func line(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // strings and integers always encode
	}
	return append(data, '\n')
}
