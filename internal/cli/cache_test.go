package cli

import (
	"os"
	"path/filepath"
	"testing"

	"gqtui/internal/store"
)

func TestCacheClearsOnlyWhatCanBeComputedAgain(t *testing.T) {
	t.Setenv(store.DirVariable, t.TempDir())
	model := write(t, "blob", "weights")
	t.Setenv("HF_HUB_CACHE", filepath.Dir(model))
	tuning, _ := store.Default()
	for _, name := range []string{"finished", "in use"} {
		entry, err := tuning.Open(t.Context(), nil, name)
		if err != nil || entry.Write("x", make([]byte, 996)) != nil {
			t.Fatal("no entry: ", err)
		}
		defer entry.Close()
		if name == "finished" {
			entry.Close()
		}
	}
	query(t, "cache").named("folders", "tuning").expect(t, object{"bytes": 2000, "path": tuning.Dir})
	contains(t, succeed(t, "cache").stdout, tuning.Dir, "cache clear")

	after := query(t, "cache", "clear")
	after.expect(t, object{"freed_bytes": 1000})
	after.named("folders", "hub").expect(t, object{"bytes": 7, "clearable": false})
	if _, err := os.Stat(model); err != nil {
		t.Error(err)
	}
	fail(t, exitUsage, "unexpected argument", "cache", "purge")
}
