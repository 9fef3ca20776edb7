package export

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/files"
	"gqtui/ioformats/folder"
)

// ErrExists reports an output that only Force would replace.
var ErrExists = errors.New("already exists; choose another path, or replace it with --force")

// A Destination is where an export's files go. It decides what they may replace.
type Destination struct {
	Path     string
	isFolder bool
	names    []string
	Force    bool
	Inputs   []string // the files that the export is made from, which it never replaces
}

func (d Destination) dir() string {
	if d.isFolder {
		return d.Path
	}
	dir, _ := filepath.Split(d.Path) // not cleaned: "link/.." is not "."
	if dir == "" {
		return "."
	}
	return dir
}

func (d Destination) pathOf(name string) string {
	return strings.TrimPrefix(strings.TrimSuffix(d.dir(), "/")+"/"+name, "./")
}

// check refuses what would harm a file. It returns the names that an earlier
// export left and that this one makes stale.
func (d Destination) check() (stale []string, err error) {
	present, err := folder.List(d.dir())
	switch {
	case errors.Is(err, fs.ErrNotExist) && d.isFolder:
		return nil, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("cannot write %s: the folder %s does not exist", d.Path, d.dir())
	case errors.Is(err, unix.ENOTDIR) && d.isFolder:
		return nil, fmt.Errorf("%s is a file, and this export is a folder; choose another path", d.Path)
	case err != nil:
		return nil, err
	}
	earlier := d.earlierExport(present)
	stale = slices.DeleteFunc(slices.Clone(earlier), func(name string) bool { return slices.Contains(d.names, name) })
	occupied, err := d.checkReplaced(slices.Concat(d.names, stale))
	if err != nil {
		return nil, err
	}
	if err := d.checkNeighbours(present, earlier); err != nil {
		return nil, err
	}
	if d.isFolder && len(present) > 0 {
		occupied = d.Path
	}
	if occupied != "" && !d.Force {
		return nil, fmt.Errorf("%s %w", occupied, ErrExists)
	}
	return stale, nil
}

// checkReplaced returns the path of one of the names that exists, if any does.
func (d Destination) checkReplaced(names []string) (occupied string, err error) {
	for _, name := range names {
		path := d.pathOf(name)
		if _, err := os.Lstat(path); err != nil {
			continue
		}
		if slices.ContainsFunc(d.Inputs, func(input string) bool { return sameFile(input, path) }) {
			return "", fmt.Errorf("%s is one of the export's source files, which are never replaced; choose another path", path)
		}
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return "", fmt.Errorf("%s is a folder or a device, and this export is a file; choose another path", path)
		}
		occupied = path
	}
	return occupied, nil
}

// checkNeighbours keeps the export out of another model's folder, because
// loaders read every model*.safetensors that they find.
func (d Destination) checkNeighbours(present, earlier []string) error {
	adds := folder.IsModelFile(d.names[0]) && !slices.Contains(present, d.names[0])
	if !d.isFolder && !adds {
		return nil
	}
	for _, name := range present {
		foreign := name == folder.Config || strings.HasSuffix(name, folder.IndexSuffix)
		if d.isFolder {
			isTaken := func(ours string) bool { return ours == name || strings.HasPrefix(ours, name+"/") }
			foreign = foreign || folder.IsModelFile(name) || name == folder.AdapterConfig || slices.ContainsFunc(d.names, isTaken)
		} else if folder.IsModelFile(name) {
			foreign = d.recorded(name, checkpoint.VersionKey) == "" || d.recorded(name, checkpoint.FilesKey) != ""
		}
		if foreign && !slices.Contains(earlier, name) {
			return fmt.Errorf("%s holds another model's %s, which even --force leaves alone; choose another path", d.dir(), name)
		}
	}
	return nil
}

// earlierExport returns those of the names that we wrote for this same path.
func (d Destination) earlierExport(present []string) []string {
	var written []string
	for _, name := range present {
		switch {
		case d.isFolder && folder.IsModelFile(name):
			var listed []string
			if json.Unmarshal([]byte(d.recorded(name, checkpoint.FilesKey)), &listed) == nil && slices.Contains(listed, name) {
				written = append(written, listed...)
			}
		case d.isFolder:
		case name == filepath.Base(d.Path) && d.isSplit(d.names[0]), // the splits take the place of a file that has their name
			(d.isSplit(name) || name == folder.ProjectorName(filepath.Base(d.Path))) && d.recorded(name, checkpoint.VersionKey) != "":
			written = append(written, name)
		}
	}
	// A list comes from a file, so it only ever selects among what is present.
	return slices.DeleteFunc(slices.Clone(present), func(name string) bool { return !slices.Contains(written, name) })
}

func (d Destination) isSplit(name string) bool {
	match := folder.ShardPattern.FindStringSubmatch(name)
	return match != nil && match[4] == folder.GGUFSuffix && match[1] == strings.TrimSuffix(filepath.Base(d.Path), folder.GGUFSuffix)
}

func (d Destination) recorded(name, key string) string {
	return files.MetadataText(d.pathOf(name), key)
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// CheckSpace is for files at a path, which will be on the disk of dir. It counts nothing that will be replaced, since that goes only at the end.
func CheckSpace(path, dir string, needed int64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	// Some network file systems report no blocks at all.
	if free := disk.Bavail * uint64(disk.Bsize); disk.Blocks > 0 && free < uint64(needed) {
		return fmt.Errorf("%s needs %s, and its disk has %s free; make room or choose another path",
			path, humanize.Bytes(uint64(needed)), humanize.Bytes(free))
	}
	return nil
}
