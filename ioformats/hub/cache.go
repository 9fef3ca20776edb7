package hub

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gqtui/internal/atomicfile"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats/folder"
)

// CacheDir returns the folder that holds downloaded models.
func CacheDir() string {
	return expand(cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home(), "hub")))
}

func home() string {
	return cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache"), "huggingface"))
}

// expand reads ~ and $NAME in a path, as huggingface_hub does.
func expand(name string) string {
	if strings.HasPrefix(name+"/", "~/") {
		name = userHome() + name[1:]
	}
	return os.ExpandEnv(name)
}

// userHome asks the system where HOME is not set, as Python does.
func userHome() string {
	if home := os.Getenv("HOME"); home != "" {
		return home
	}
	if account, err := user.Current(); err == nil {
		return account.HomeDir
	}
	return "/"
}

// A listing is the files of a commit by path.
type listing map[string]entry

// An entry describes a file, with the field names of the cache's trees folder.
type entry struct {
	Size    int64  `json:"size"`
	BlobID  string `json:"blob_id"`
	SHA256  string `json:"lfs_sha256,omitempty"`
	LFSSize int64  `json:"lfs_size,omitempty"`
	XetHash string `json:"xet_hash,omitempty"`
}

func (e entry) hash() string { return cmp.Or(e.SHA256, e.BlobID) }

type savedListing struct {
	Version int     `json:"format_version"`
	Files   listing `json:"files"`
}

const listingVersion = 1

var hashPattern = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// A repoCache is a repository's folder in the cache.
type repoCache struct{ root, name string }

func openCache(repo string) (repoCache, error) {
	root, err := filepath.Abs(CacheDir())
	return repoCache{root: root, name: "models--" + strings.ReplaceAll(repo, "/", "--")}, err
}

func (c repoCache) in(part, name string) string { return filepath.Join(c.root, c.name, part, name) }

func (c repoCache) snapshot(commit, file string) string {
	return c.in("snapshots", filepath.Join(commit, file))
}

func (c repoCache) lock(hash string) string {
	return filepath.Join(c.root, ".locks", c.name, hash+".lock")
}

// commit returns what a revision stood for when it was last fetched, or "".
func (c repoCache) commit(revision string) string {
	if saved, err := os.ReadFile(c.in("refs", revision)); err == nil {
		revision = strings.TrimSpace(string(saved))
	}
	return hashPattern.FindString(revision)
}

// listing returns a commit's files. Older caches kept no list, and then it is
// the files that are present.
func (c repoCache) listing(commit string) (files listing, whole bool) {
	var saved savedListing
	data, err := os.ReadFile(c.in("trees", commit+".json"))
	if err == nil && json.Unmarshal(data, &saved) == nil && saved.Version == listingVersion {
		maps.DeleteFunc(saved.Files, func(name string, _ entry) bool { return !isFileName(name) })
		return saved.Files, true
	}
	files, snapshot := listing{}, os.DirFS(c.snapshot(commit, ""))
	_ = fs.WalkDir(snapshot, ".", func(name string, _ fs.DirEntry, _ error) error {
		if info, err := fs.Stat(snapshot, name); err == nil && !info.IsDir() {
			files[name] = entry{Size: info.Size()}
		}
		return nil
	})
	return files, false
}

func (c repoCache) saveListing(commit string, files listing) error {
	data, err := json.Marshal(savedListing{Version: listingVersion, Files: files})
	if err != nil {
		return err
	}
	return save(c.in("trees", commit+".json"), data)
}

func save(name string, data []byte) error {
	if err := makeParent(name); err != nil {
		return err
	}
	return atomicfile.Write(name, data)
}

func makeParent(name string) error { return os.MkdirAll(filepath.Dir(name), 0o777) }

func hasSize(name string, size int64) bool {
	info, err := os.Stat(name)
	return err == nil && info.Size() == size
}

// How much of a model the cache has.
type cacheState int

const (
	lacking  cacheState = iota
	usable              // the weights, but the hub may have more or better
	complete            // no need to ask the hub
)

func (m *model) findCached() cacheState {
	if m.commit = m.cache.commit(m.revision); m.commit == "" {
		return lacking
	}
	files, whole := m.cache.listing(m.commit)
	var err error
	if m.choice, err = choose(files, m.selector); err != nil || len(m.absentFiles(false)) > 0 {
		return lacking
	}
	weights := m.choice.weights
	_, hasConfig := files[path.Join(path.Dir(weights.name), folder.Config)]
	_, hasTokenizer := files[path.Join(path.Dir(weights.name), tokenizer.DefinitionFile)]
	switch {
	case len(weights.files) < weights.shards && !whole:
		return lacking
	case whole || hasConfig && hasTokenizer || weights.name == m.selector:
		return complete
	}
	return usable
}

// absentFiles returns the files that the cache lacks, of those that are spare or of the rest.
func (m *model) absentFiles(spare bool) []string {
	return slices.DeleteFunc(m.choice.files(), func(name string) bool {
		return m.choice.isSpare(name) != spare || hasSize(m.cache.snapshot(m.commit, name), m.choice.listing[name].Size)
	})
}
