// Package hub fetches models from the Hugging Face hub into the cache that
// huggingface_hub uses, so that either can use what the other downloaded.
package hub

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"gqtui/internal/atomicfile"
	"gqtui/ioformats/folder"
)

// An id is OWNER/NAME, then optionally @REVISION and :WEIGHTS.
var idPattern = regexp.MustCompile(`^(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+))?(?::([\w ./+-]+))?$`)

// IsID reports whether a word has the form of a hub id, and not that of a model file.
func IsID(word string) bool {
	parts := idPattern.FindStringSubmatch(word)
	if parts == nil || strings.Contains(word, "..") || strings.Contains(parts[1], "--") {
		return false
	}
	switch strings.ToLower(path.Ext(parts[1])) {
	case folder.GGUFSuffix, folder.SafetensorsSuffix, folder.JSONSuffix, ".bin", ".pt", ".pth":
		return parts[3] != "" // some repositories are named like a file
	}
	return true
}

// Repository returns an id without its revision and weights.
func Repository(id string) string { return idPattern.ReplaceAllString(id, "$1") }

var addressPattern = regexp.MustCompile(`^https?://(?:huggingface|hf)\.co/([\w.-]+/[\w.-]+)`)

// IDInAddress returns the id in the address of a model's page or file, or "".
func IDInAddress(word string) string {
	if parts := addressPattern.FindStringSubmatch(word); parts != nil {
		return parts[1]
	}
	return ""
}

// A model is one set of weights in one revision of a repository.
type model struct {
	repo, revision, selector string
	cache                    repoCache
	client                   *client

	commit string
	choice choice
}

// Download returns the path of a model in the cache: its folder, or the first
// file of weights that have a name of their own. A model that is already there
// needs no network. progress, if not nil, is called from one goroutine at a time.
func Download(ctx context.Context, id string, progress func(Progress)) (string, error) {
	m, cached, err := locate(ctx, id)
	if err == nil && !cached {
		err = m.download(ctx, progress)
	} else if err == nil {
		m.fetchSpares(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", id, err)
	}
	// A run that was killed at its very end leaves a whole model, so no later write would clear up after it.
	atomicfile.Sweep(filepath.Dir(m.cache.in("refs", m.revision)))
	return m.path(), nil
}

func (m *model) path() string { return m.cache.snapshot(m.commit, m.choice.open) }

// locate finds a model's files, in the cache if they are all there and else on the hub.
func locate(ctx context.Context, id string) (m *model, cached bool, err error) {
	if !IsID(id) {
		return nil, false, errors.New("a hub id has the form OWNER/NAME[@REVISION][:WEIGHTS]")
	}
	parts := idPattern.FindStringSubmatch(id)
	m = &model{repo: parts[1], revision: parts[2], selector: parts[3]}
	if m.revision == "" {
		m.revision = "main"
	}
	if m.cache, err = openCache(m.repo); err != nil {
		return nil, false, err
	}
	state := m.findCached()
	if state == complete {
		return m, true, nil
	}
	online := *m
	if err = online.findOnline(ctx); err == nil {
		return &online, false, nil
	}
	if state == usable && ctx.Err() == nil {
		return m, true, nil
	}
	return nil, false, m.explainMiss(err)
}

func (m *model) explainMiss(err error) error {
	if absent := m.absentFiles(false); len(absent) > 0 {
		return fmt.Errorf("the cache lacks %q, and %w", absent[0], err)
	}
	if errors.Is(err, errOffline) {
		return fmt.Errorf("no such file or folder, nor a model in the cache, and %w", err)
	}
	return err
}

func (m *model) findOnline(ctx context.Context) (err error) {
	if m.client, err = newClient(); err != nil {
		return err
	}
	if m.commit, err = m.client.commit(ctx, m.repo, m.revision); err != nil {
		return err
	}
	files, err := m.client.list(ctx, m.repo, m.commit)
	if err != nil {
		return err
	}
	m.choice, err = choose(files, m.selector)
	return err
}
