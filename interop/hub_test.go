//go:build interop

package interop

import (
	"path/filepath"
	"slices"
	"testing"

	"gqtui/ioformats/hub"
)

func TestHubCacheOfPythonOpensOffline(t *testing.T) {
	want := snapshot(t, smolLM2)
	t.Setenv("HF_HUB_OFFLINE", "1")
	if got, err := hub.Download(t.Context(), smolLM2, nil); got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestHubCacheOfOursOpensInPython(t *testing.T) {
	slow(t)
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	folder := succeed(hub.Download(t.Context(), smolLM2, nil))
	got := decode[struct {
		Warnings []string
		Repos    map[string][]string
		Found    string
	}](t, python(t, "hub.py", smolLM2))
	if len(got.Warnings) > 0 || !slices.Equal(got.Repos[smolLM2], []string{"main"}) || got.Found != filepath.Join(folder, "model.safetensors") {
		t.Errorf("huggingface_hub reports %+v for %s", got, folder)
	}
}
