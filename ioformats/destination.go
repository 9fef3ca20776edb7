package ioformats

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

	"gqtui/ioformats/gguf"
	"gqtui/ioformats/safetensors"
)

// ErrExists reports an output that only Force would replace.
var ErrExists = errors.New("already exists; choose another path, or replace it with --force")

// A destination is where an export's files go. It decides what they may replace.
type destination struct {
	path     string
	isFolder bool
	names    []string
	force    bool
	sources  *sources
}

func (d destination) dir() string {
	if d.isFolder {
		return d.path
	}
	dir, _ := filepath.Split(d.path) // not cleaned: "link/.." is not "."
	if dir == "" {
		return "."
	}
	return dir
}

func (d destination) pathOf(name string) string {
	return strings.TrimPrefix(strings.TrimSuffix(d.dir(), "/")+"/"+name, "./")
}

// check refuses what would harm a file. It returns the names that an earlier
// export left and that this one makes stale.
func (d destination) check() (stale []string, err error) {
	present, err := visibleNames(d.dir())
	switch {
	case errors.Is(err, fs.ErrNotExist) && d.isFolder:
		return nil, nil
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("cannot write %s: the folder %s does not exist", d.path, d.dir())
	case errors.Is(err, unix.ENOTDIR) && d.isFolder:
		return nil, fmt.Errorf("%s is a file, and this export is a folder; choose another path", d.path)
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
		occupied = d.path
	}
	if occupied != "" && !d.force {
		return nil, fmt.Errorf("%s %w", occupied, ErrExists)
	}
	return stale, nil
}

// checkReplaced returns the path of one of the names that exists, if any does.
func (d destination) checkReplaced(names []string) (occupied string, err error) {
	for _, name := range names {
		path := d.pathOf(name)
		if _, err := os.Lstat(path); err != nil {
			continue
		}
		if d.sources.includes(path) {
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
func (d destination) checkNeighbours(present, earlier []string) error {
	adds := isModelFile(d.names[0]) && !slices.Contains(present, d.names[0])
	if !d.isFolder && !adds {
		return nil
	}
	for _, name := range present {
		foreign := name == configName || strings.HasSuffix(name, indexSuffix)
		if d.isFolder {
			foreign = foreign || isModelFile(name) || slices.Contains(d.names, name)
		} else if isModelFile(name) {
			record, ours := d.recordOf(name)
			foreign = !ours || record[filesKey] != ""
		}
		if foreign && !slices.Contains(earlier, name) {
			return fmt.Errorf("%s holds another model's %s, which even --force leaves alone; choose another path", d.dir(), name)
		}
	}
	return nil
}

func isModelFile(name string) bool {
	return strings.HasPrefix(name, "model") && strings.HasSuffix(name, safetensorsSuffix)
}

// earlierExport returns those of the names that we wrote for this same path.
func (d destination) earlierExport(present []string) []string {
	var written []string
	for _, name := range present {
		switch {
		case d.isFolder && isModelFile(name):
			var listed []string
			record, _ := d.recordOf(name)
			if json.Unmarshal([]byte(record[filesKey]), &listed) == nil && slices.Contains(listed, name) {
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

func (d destination) isSplit(name string) bool {
	match := shardPattern.FindStringSubmatch(name)
	return match != nil && match[4] == ggufSuffix && match[1]+ggufSuffix == filepath.Base(d.path)
}

// recordOf returns a safetensors file's metadata, and whether we wrote the file.
func (d destination) recordOf(name string) (record map[string]string, ours bool) {
	var files sources
	defer files.close()
	in, err := files.open(d.pathOf(name))
	if err != nil {
		return nil, false
	}
	if header, err := gguf.Read(in.reader, in.size); err == nil {
		return nil, header.Metadata.Text(versionKey) != ""
	}
	header, err := safetensors.Read(in.reader, in.size)
	if err != nil {
		return nil, false
	}
	return header.Metadata, header.Metadata[versionKey] != ""
}

// checkSpace counts nothing that will be replaced, since that goes only at the end.
func (d destination) checkSpace(dir string, needed int64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return fmt.Errorf("%s: %w", d.dir(), err)
	}
	// Some network file systems report no blocks at all.
	if free := disk.Bavail * uint64(disk.Bsize); disk.Blocks > 0 && free < uint64(needed) {
		return fmt.Errorf("%s needs %s, and its disk has %s free; make room or choose another path",
			d.path, humanize.Bytes(uint64(needed)), humanize.Bytes(free))
	}
	return nil
}
