package publish

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gqtui/internal/atomicfile"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/target"
)

const (
	recordName    = "release.json"
	recordVersion = 1
)

// A Folder is a release's, which one process has open. Its exported fields are its record.
type Folder struct {
	Version int `json:"version"`
	// Settings is a digest of the model and of all that its files have in common.
	Settings string   `json:"settings"`
	GGUFHome string   `json:"gguf_home"` // the repository of the GGUF files
	Models   []*Model `json:"models"`
	Extras   []File   `json:"extras"` // the imatrix and the licences

	dir  string
	lock *os.File
}

// A Model is one size.
type Model struct {
	Target string `json:"target"`
	Size   string `json:"size"`
	Path   string `json:"path"` // the file or the folder that was asked for
	// Files has the one that a runtime opens first. It is empty until all are written.
	Files []File `json:"files"`
	Facts
}

// A File has its path from the release's folder.
type File struct {
	Path   string `json:"path"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// Facts are what a card says of a model.
type Facts struct {
	Bytes         int64            `json:"bytes"`
	BitsPerWeight float64          `json:"bits_per_weight"`
	Speeds        []Speed          `json:"speeds,omitempty"`
	Commands      []target.Command `json:"commands,omitempty"` // for within its repository
	Score         *Score           `json:"score,omitempty"`
}

// A Speed is the expected one of decoding, over that of a yardstick.
type Speed struct {
	Processor string  `json:"processor"`
	Ratio     float64 `json:"ratio"`
	Basis     string  `json:"basis"`
}

// A Score is a model's measured damage.
type Score struct {
	On     string  `json:"on"` // a digest of the text
	Damage float64 `json:"damage"`
	StdErr float64 `json:"stderr"`
	Top1   float64 `json:"top1_agreement"`
	Count  int     `json:"count"` // of tokens or texts
}

// Open makes a release's folder, or takes up one that was begun with the same settings.
func Open(dir, settings, ggufHome string) (f *Folder, err error) {
	f = &Folder{Version: recordVersion, Settings: settings, GGUFHome: ggufHome, dir: dir}
	if err := os.MkdirAll(dir, 0o777); err != nil { //nolint:gosec // it is to be published, and the umask applies
		return nil, err
	}
	if f.lock, err = os.Open(dir); err != nil {
		return nil, err
	}
	if err = f.read(); errors.Is(unix.Flock(int(f.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		err = fmt.Errorf("another release is being made in %s; wait for it, or choose another folder", dir)
	} else if err == nil && f.Settings != settings {
		err = fmt.Errorf("%s holds a release of another model, or with other settings; give those, or choose another folder", dir)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Close lets other processes have the folder.
func (f *Folder) Close() error { return f.lock.Close() }

func (f *Folder) read() error {
	text, err := os.ReadFile(f.Place(recordName))
	if errors.Is(err, fs.ErrNotExist) {
		return f.checkUnused()
	}
	if err == nil {
		err = json.Unmarshal(text, f)
	}
	if err == nil && (f.Version != recordVersion || !f.staysInside()) {
		err = errors.New("it is of a later version, or damaged")
	}
	if err != nil {
		return fmt.Errorf("%s: %w; choose another folder", f.Place(recordName), err)
	}
	return nil
}

// checkUnused takes what a new repository of the hub has for nothing.
func (f *Folder) checkUnused() error {
	entries, err := os.ReadDir(f.dir)
	for _, entry := range entries {
		if name := entry.Name(); name != folder.ModelCard && !strings.HasPrefix(name, ".") {
			return fmt.Errorf("%s holds %s, and no release; choose a new or empty folder", f.dir, name)
		}
	}
	return err
}

func (f *Folder) staysInside() bool {
	if slices.Contains(f.Models, nil) {
		return false
	}
	paths := []string{f.GGUFHome}
	for _, m := range f.Models {
		paths = append(paths, m.Path)
	}
	for _, file := range f.files(".") {
		paths = append(paths, file.Path)
	}
	return !slices.ContainsFunc(paths, func(p string) bool { return !filepath.IsLocal(p) || p != path.Clean(p) })
}

// Save writes the record, from which a release that is stopped goes on.
func (f *Folder) Save() error {
	text, err := json.MarshalIndent(f, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(f.Place(recordName), append(text, '\n'))
}

// Place returns where a path from the release's folder lies.
func (f *Folder) Place(name string) string { return filepath.Join(f.dir, name) }

// Find returns nil for a rung that has not been begun.
func (f *Folder) Find(r Rung) *Model {
	for _, m := range f.Models {
		if m.Target == r.Target.Name && m.Size == r.Size {
			return m
		}
	}
	return nil
}

// Verify forgets the files of any model of which one is gone, so that it is written again. It refuses a file that has changed.
func (f *Folder) Verify() error {
	for _, m := range f.Models {
		for _, file := range m.Files {
			now, err := f.Describe(file.Path)
			switch {
			case errors.Is(err, fs.ErrNotExist):
				m.Files = nil
			case err != nil:
				return err
			case now != file:
				return fmt.Errorf("%s has changed since it was written and scored; move it away, and it is made again", f.Place(file.Path))
			}
		}
	}
	return nil
}

// Describe reads a file.
func (f *Folder) Describe(name string) (File, error) {
	file, err := os.Open(f.Place(name))
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	sum := sha256.New()
	bytes, err := io.Copy(sum, file)
	return File{name, bytes, hex.EncodeToString(sum.Sum(nil))}, err
}

// Write adds a small file.
func (f *Folder) Write(name string, data []byte) (File, error) {
	return File{name, int64(len(data)), Digest(string(data))}, atomicfile.Write(f.Place(name), data)
}

// AddExtra writes a file that belongs to no one model, in place of any earlier one.
func (f *Folder) AddExtra(name string, data []byte) error {
	file, err := f.Write(name, data)
	f.Extras = append(slices.DeleteFunc(f.Extras, func(other File) bool { return other.Path == name }), file)
	return err
}

// Digest is the SHA-256 of a text.
func Digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// Repository returns the folder that the model is uploaded with.
func (m *Model) Repository() string {
	if path.Ext(m.Path) == folder.GGUFSuffix {
		return path.Dir(m.Path)
	}
	return m.Path
}

// Opened returns the path that a runtime is given.
func (m *Model) Opened() string {
	if m.Path == m.Repository() {
		return m.Path
	}
	return m.Files[0].Path
}

// Written lists the models that are whole.
func (f *Folder) Written() []*Model {
	return slices.DeleteFunc(slices.Clone(f.Models), func(m *Model) bool { return len(m.Files) == 0 })
}

// repositories lists the folders that are uploaded, each by itself.
func (f *Folder) repositories() (dirs []string) {
	for _, m := range f.Written() {
		dirs = append(dirs, m.Repository())
	}
	return slices.Compact(slices.Sorted(slices.Values(dirs)))
}

// files lists those within a folder of the release.
func (f *Folder) files(dir string) []File {
	all := slices.Clone(f.Extras)
	for _, m := range f.Models {
		all = append(all, m.Files...)
	}
	return slices.DeleteFunc(all, func(file File) bool { return within(dir, file.Path) == "" })
}

// within returns a path from a folder, or "" if it lies elsewhere.
func within(dir, name string) string {
	if relative, err := filepath.Rel(dir, name); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return ""
}
