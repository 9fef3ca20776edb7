//go:build interop

package interop

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gqtui/internal/testmodel"
)

// A tree is the hash of each file under a folder.
type tree map[string][sha256.Size]byte

// treeOf leaves out what is hidden, unless asked. A hidden folder counts even if it is empty.
func treeOf(t *testing.T, root string, hidden bool) tree {
	t.Helper()
	files := tree{}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, root)
		if err == nil && (hidden || !strings.Contains(name, "/.")) && (!entry.IsDir() || strings.Contains(name, "/.gqtui")) {
			data, _ := os.ReadFile(path)
			files[name] = sha256.Sum256(data)
		}
		return nil
	})
	return files
}

func empty(t *testing.T, dir string) {
	t.Helper()
	must(t, os.RemoveAll(dir))
	must(t, os.Mkdir(dir, 0o700))
}

// killAtRandom runs a command until so many runs have been killed, each in a
// folder that prepare has set. After a kill, judge looks at the folder, and the
// same command must then leave what an undisturbed run does, and nothing else.
func killAtRandom(t *testing.T, kills int, dir string, args []string, prepare func(), judge func(older, newer, found tree)) {
	t.Helper()
	program, random := binary(t), rand.New(rand.NewPCG(1, 2))
	prepare()
	older := treeOf(t, dir, false)
	began := time.Now()
	execute(t, program, args...)
	span, newer, whole := time.Since(began), treeOf(t, dir, false), treeOf(t, dir, true)
	littered := 0
	for killed := 0; killed < kills; {
		prepare()
		command := exec.Command(program, args...)
		must(t, command.Start())
		began := time.Now()
		timer := time.AfterFunc(span/4+time.Duration(random.Int64N(int64(span*3/4))), func() { _ = command.Process.Kill() })
		err := command.Wait()
		if timer.Stop(); err == nil {
			span = time.Since(began)
			continue
		}
		killed++
		found := treeOf(t, dir, false)
		if !maps.Equal(found, older) || len(treeOf(t, dir, true)) > len(found) {
			littered++
		}
		judge(older, newer, found)
		if execute(t, program, args...); !maps.Equal(treeOf(t, dir, true), whole) {
			t.Fatalf("the next run leaves %q", slices.Sorted(maps.Keys(treeOf(t, dir, true))))
		}
	}
	t.Logf("%d kills, %d of them after writing began", kills, littered)
}

func TestKilledExportsAndSaves(t *testing.T) {
	slow(t)
	model := testmodel.Tiny().Dir(t)
	source := treeOf(t, model, true)
	for _, test := range []struct{ name, out, older, newer string }{
		{"a file", "x.gguf", "quantize --scheme q4_0", "quantize --scheme q8_0"},
		{"splits", "x.gguf", "quantize --scheme q4_0 --split 300kB", "quantize --scheme q8_0 --split 300kB"},
		{"a new folder", "x", "", "quantize --scheme affine8_g32"},
		{"a folder", "x", "quantize --scheme affine4_g64 --split 500kB", "quantize --scheme affine8_g32"},
		{"a recipe", "x.toml", "fit --bpw 4 --effort quick", "fit --bpw 5 --effort quick"},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir, template := t.TempDir(), t.TempDir()
			line := func(words, dir string) []string {
				return append(strings.Fields(words), model, "--backend", "cpu", "--force", "-o", filepath.Join(dir, test.out))
			}
			if test.older != "" {
				gqtui(t, line(test.older, template)...)
			}
			prepare := func() {
				empty(t, dir)
				must(t, os.CopyFS(dir, os.DirFS(template)))
			}
			killAtRandom(t, 20, dir, line(test.newer, dir), prepare, func(older, newer, found tree) {
				switch {
				case maps.Equal(found, older), maps.Equal(found, newer):
				case len(older) > 1 && (isPartOf(found, older) || isPartOf(found, newer)):
					t.Log("killed between two renames")
				default:
					t.Errorf("found %q, which is neither output", slices.Sorted(maps.Keys(found)))
				}
			})
		})
	}
	if !maps.Equal(treeOf(t, model, true), source) {
		t.Error("the source changed")
	}
}

func isPartOf(part, whole tree) bool {
	for name, hash := range part {
		if whole[name] != hash {
			return false
		}
	}
	return true
}

// serveModel starts a hub whose repository o/m is a folder.
func serveModel(t *testing.T, dir string) {
	t.Helper()
	commit := strings.Repeat("a", 40)
	var listing []map[string]any
	for name, hash := range treeOf(t, dir, false) {
		info, _ := os.Stat(dir + name)
		listing = append(listing, map[string]any{"type": "file", "path": name[1:], "size": info.Size(), "lfs": map[string]string{"oid": fmt.Sprintf("%x", hash)}})
	}
	routes := http.NewServeMux()
	for path, reply := range map[string]any{"revision/main": map[string]string{"sha": commit}, "tree/" + commit: listing} {
		routes.HandleFunc("/api/models/o/m/"+path, func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(reply) })
	}
	routes.Handle("/o/m/resolve/", http.StripPrefix("/o/m/resolve/"+commit, http.FileServer(http.Dir(dir))))
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	for name, value := range map[string]string{"HF_ENDPOINT": server.URL, "HF_HOME": t.TempDir(), "HF_HUB_OFFLINE": "0", "HF_TOKEN": "none"} {
		t.Setenv(name, value)
	}
}

func TestKilledDownloads(t *testing.T) {
	slow(t)
	binary(t)
	model := testmodel.Tiny()
	model.Shards = 3
	serveModel(t, model.Dir(t))
	cache := t.TempDir()
	t.Setenv("HF_HUB_CACHE", cache)
	killAtRandom(t, 40, cache, []string{"o/m", "--backend", "cpu", "--json"}, func() { empty(t, cache) }, func(_, newer, found tree) {
		maps.DeleteFunc(found, func(name string, _ [sha256.Size]byte) bool { return strings.HasSuffix(name, ".incomplete") })
		if !isPartOf(found, newer) {
			t.Errorf("one of %q is not whole", slices.Sorted(maps.Keys(found)))
		}
	})
}

func TestFullDisk(t *testing.T) {
	dir := os.Getenv("GQTUI_SMALL_DISK")
	if dir == "" {
		t.Skip("GQTUI_SMALL_DISK does not name an empty file system of 10 to 64 MB")
	}
	model, program := testmodel.Tiny().Dir(t), binary(t)
	serveModel(t, model)
	t.Setenv("HF_HUB_CACHE", dir+"/hub")
	for _, line := range []string{
		"quantize M --scheme q8_0 -o x.gguf", "quantize M --scheme affine4_g64 -o folder", "quantize M --scheme int8_sym_tensor -o x.json",
		"fit M --bpw 5 --effort quick -o x.toml", "imatrix M --effort quick -o i.gguf", "quantize o/m --scheme q4_0 -o x.gguf",
	} {
		args := append(strings.Fields(strings.NewReplacer(" M ", " "+model+" ", "-o ", "-o "+dir+"/").Replace(line)), "--force", "--backend", "cpu")
		if !strings.Contains(line, "o/m") {
			gqtui(t, args...)
		}
		older := treeOf(t, dir, true)
		if os.WriteFile(dir+"/filler", make([]byte, 65<<20), 0o600) == nil {
			t.Fatal("the disk is not small")
		}
		said, err := exec.Command(program, args...).CombinedOutput()
		if err == nil || !bytes.Contains(said, []byte("no space left")) && !bytes.Contains(said, []byte("make room")) {
			t.Errorf("%s: %v: %s", line, err, said)
		}
		t.Logf("%s", said)
		if os.Remove(dir+"/filler") != nil || !maps.Equal(treeOf(t, dir, true), older) {
			t.Errorf("%s left %q", line, slices.Sorted(maps.Keys(treeOf(t, dir, true))))
		}
		gqtui(t, args...)
	}
}

// Each command's source is cut at a random moment. It either had finished reading, and gives
// what an undisturbed run does, or it names the file and leaves nothing.
func TestSourceShortenedUnderEveryCommand(t *testing.T) {
	slow(t)
	const cuts = 10
	program, random := binary(t), rand.New(rand.NewPCG(1, 2))
	model, out := testmodel.Tiny().Dir(t), t.TempDir()
	path := filepath.Join(model, "model.safetensors")
	whole := succeed(os.ReadFile(path))
	for _, command := range everyCommand {
		args := commandLine(t, command, model, out, strings.Repeat("Some words to learn from. ", 20))
		start := func() (*exec.Cmd, *bytes.Buffer) {
			must(t, os.WriteFile(path, whole, 0o600))
			empty(t, out)
			t.Setenv("GQTUI_CACHE_HOME", t.TempDir())
			run, said := exec.CommandContext(t.Context(), program, args...), new(bytes.Buffer)
			run.Stderr = said
			must(t, run.Start())
			return run, said
		}
		run, _ := start()
		span := fastest(1, func() { must(t, run.Wait()) })
		want := treeOf(t, out, true)
		for refused := 0; refused < cuts; {
			run, said := start()
			time.Sleep(time.Duration(random.Int64N(int64(span))))
			must(t, os.Truncate(path, int64(len(whole)-1-random.IntN(2)*random.IntN(len(whole)-8192))))
			err, found := run.Wait(), treeOf(t, out, true)
			switch {
			case err == nil && maps.Equal(found, want):
				span = span * 3 / 4
			case run.ProcessState.ExitCode() == 1 && len(found) == 0 && strings.Contains(said.String(), path):
				refused++
			default:
				t.Fatalf("%s gave %v and left %d files:\n%s", command, err, len(found), tail(said.String()))
			}
		}
	}
}
