package atomicfile

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

type files = map[string]string

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, dir string, contents files) {
	t.Helper()
	for name, content := range contents {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
}

// found reads a folder's files. A folder in it has no content.
func found(dir string) files {
	contents := files{}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		data, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		contents[entry.Name()] = string(data)
	}
	return contents
}

func open(t *testing.T, dir string) *Area {
	t.Helper()
	a, err := Open(dir)
	check(t, err)
	return a
}

func TestAKillAtEachStepOfACommit(t *testing.T) {
	older := files{"a.safetensors": "old", "b.safetensors": "old", "config.json": "old", "tokenizer.json": "old"}
	newer := files{"a.safetensors": "new", "config.json": "new", "tokenizer.json": "new"}
	for steps, finished := 0, false; !finished; steps++ {
		dir := t.TempDir()
		put(t, dir, older)
		a, left := open(t, dir), steps
		put(t, a.Dir(), newer)
		rename = func(from, to string) error {
			if left--; left < 0 {
				return syscall.EIO
			}
			return syscall.Rename(from, to)
		}
		finished = a.Commit(slices.Sorted(maps.Keys(newer)), []string{"b.safetensors"}) == nil
		rename = syscall.Rename
		check(t, a.lock.Close()) // as the end of a process does

		seen := found(dir)
		if ages := slices.Collect(maps.Values(seen)); slices.Contains(ages, "old") && slices.Contains(ages, "new") {
			t.Errorf("after %d steps the folder is mixed: %v", steps, seen)
		}
		if seen["a.safetensors"] != "" && (seen["config.json"] == "" || seen["tokenizer.json"] == "") {
			t.Errorf("after %d steps the weights lack their side files: %v", steps, seen)
		}
		open(t, dir).Close()
		if got := found(dir); !maps.Equal(got, newer) && (finished || !maps.Equal(got, older)) {
			t.Errorf("after %d steps the next run leaves %v", steps, got)
		}
	}
}

func TestOnlyAbandonedAreasAreSwept(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	put(t, elsewhere, files{"precious": "mine"})
	live, killed := open(t, dir), open(t, dir)
	put(t, live.Dir(), files{"x": "live"})
	put(t, killed.Dir(), files{"y": "half"})
	check(t, os.Symlink(elsewhere, killed.in(doneName)))
	check(t, killed.lock.Close())

	check(t, Write(filepath.Join(dir, "z"), []byte("saved")))
	check(t, live.Commit([]string{"x"}, nil))
	live.Close()
	if got := found(dir); !maps.Equal(got, files{"x": "live", "z": "saved"}) || len(found(elsewhere)) != 1 {
		t.Errorf("left %v, and %v elsewhere", got, found(elsewhere))
	}
}

func TestWriteKeepsPermissionsAndNamesItsFile(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, files{"x": "old"})
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if err := Write(filepath.Join(dir, "x"), []byte("new")); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if info, err := os.Stat(filepath.Join(dir, "x")); err != nil || info.Mode().Perm() != 0o600 || found(dir)["x"] != "new" {
		t.Errorf("got %v, %v", found(dir), err)
	}
	if err := Write(dir+"/absent/x", nil); err == nil || !strings.Contains(err.Error(), "cannot write "+dir+"/absent/x") {
		t.Errorf("got %v", err)
	}
}
