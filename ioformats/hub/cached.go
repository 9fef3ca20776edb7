package hub

import (
	"os"
	"path"
	"strings"

	"gqtui/ioformats/folder"
)

// Cached lists the ids of the models whose main revision has weights in the cache.
func Cached() (ids []string) {
	entries, _ := os.ReadDir(CacheDir())
	for _, entry := range entries {
		name, isModel := strings.CutPrefix(entry.Name(), "models--")
		repo := strings.ReplaceAll(name, "--", "/")
		if cache, err := openCache(repo); err == nil && isModel && IsID(repo) {
			ids = append(ids, cache.ids(repo)...)
		}
	}
	return ids
}

// ids names the repository, or each of its sets of weights where the cache lacks the one that it would open.
func (c repoCache) ids(repo string) (ids []string) {
	m := &model{repo: repo, revision: "main", cache: c}
	if m.findCached() != lacking {
		return []string{repo}
	}
	if m.commit == "" {
		return nil
	}
	files, _ := c.listing(m.commit)
	for _, set := range weightSets(files) {
		if m.selector = set.name; path.Ext(set.files[0]) == folder.GGUFSuffix && m.findCached() != lacking && IsID(repo+":"+set.name) {
			ids = append(ids, repo+":"+set.name)
		}
	}
	return ids
}
