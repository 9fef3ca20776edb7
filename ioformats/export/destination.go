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
	"gqtui/ioformats/gguf"
	"gqtui/ioformats/safetensors"
)

// ErrExists reports an output that only Force would replace.
var ErrExists = errors.New("already exists; choose another path, or replace it with --force")

// A Destination is where an export's files go. It decides what they may replace.
type Destination struct {
	Path     string
	isFolder bool
	names    []string
	Force    bool
	Sources  *files.Sources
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
	present, err := files.VisibleNames(d.dir())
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
		if d.Sources.Includes(path) {
			return "", fmt.Errorf("%s is one of the model's source files, which are never replaced; choose another path", path)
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
			foreign = foreign || folder.IsModelFile(name) || slices.Contains(d.names, name)
		} else if folder.IsModelFile(name) {
			record, ours := d.recordOf(name)
			foreign = !ours || record[checkpoint.FilesKey] != ""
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
			record, _ := d.recordOf(name)
			if json.Unmarshal([]byte(record[checkpoint.FilesKey]), &listed) == nil && slices.Contains(listed, name) {
				written = append(written, listed...)
			}
		case !d.isFolder && d.isSplit(name):
			if _, ours := d.recordOf(name); ours {
				written = append(written, name)
			}
		}
	}
	// A list comes from a file, so it only ever selects among what is present.
	return slices.DeleteFunc(slices.Clone(present), func(name string) bool { return !slices.Contains(written, name) })
}

func (d Destination) isSplit(name string) bool {
	match := folder.ShardPattern.FindStringSubmatch(name)
	return match != nil && match[4] == folder.GGUFSuffix && match[1]+folder.GGUFSuffix == filepath.Base(d.Path)
}

// recordOf returns a safetensors file's metadata, and whether we wrote the file.
func (d Destination) recordOf(name string) (record map[string]string, ours bool) {
	var files files.Sources
	defer files.Close()
	in, err := files.Open(d.pathOf(name))
	if err != nil {
		return nil, false
	}
	if header, err := gguf.Read(in.Reader, in.Size); err == nil {
		return nil, header.Metadata.Text(checkpoint.VersionKey) != ""
	}
	header, err := safetensors.Read(in.Reader, in.Size)
	if err != nil {
		return nil, false
	}
	return header.Metadata, header.Metadata[checkpoint.VersionKey] != ""
}

// checkSpace counts nothing that will be replaced, since that goes only at the end.
func (d Destination) checkSpace(dir string, needed int64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return fmt.Errorf("%s: %w", d.dir(), err)
	}
	// Some network file systems report no blocks at all.
	if free := disk.Bavail * uint64(disk.Bsize); disk.Blocks > 0 && free < uint64(needed) {
		return fmt.Errorf("%s needs %s, and its disk has %s free; make room or choose another path",
			d.Path, humanize.Bytes(uint64(needed)), humanize.Bytes(free))
	}
	return nil
}
