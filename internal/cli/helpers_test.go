package cli

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const down = "model.layers.1.mlp.down_proj.weight"

func TestMain(m *testing.M) {
	// No test may reach the hub, or use or change what is cached for the user.
	home, err := os.MkdirTemp("", "gqtui-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	for name, value := range map[string]string{
		"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": home, "XDG_CACHE_HOME": home, "GQTUI_CACHE_HOME": home,
		"GQTUI_MLXC": filepath.Join(home, "absent.so"),
	} {
		os.Setenv(name, value)
	}
	m.Run()
}

type result struct {
	status         int
	stdout, stderr string
}

func execute(t *testing.T, args ...string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	status := run(t.Context(), args, &stdout, &stderr)
	return result{status, stdout.String(), stderr.String()}
}

func succeed(t *testing.T, args ...string) result {
	t.Helper()
	r := execute(t, args...)
	if r.status != exitDone {
		t.Fatalf("%q: status %d: %s", args, r.status, r.stderr)
	}
	return r
}

// fail expects a status, a message that holds want, and no result.
func fail(t *testing.T, status int, want string, args ...string) {
	t.Helper()
	r := execute(t, append(args, "--json")...)
	if r.status != status || r.stdout != "" || !strings.Contains(r.stderr, want) {
		t.Errorf("%q: got %+v, want status %d and %q", args, r, status, want)
	}
}

// An object is JSON as a script sees it, so that the tests spell out each field's name.
type object map[string]any

func query(t *testing.T, args ...string) object {
	t.Helper()
	var o object
	if text := succeed(t, append(args, "--json")...).stdout; json.Unmarshal([]byte(text), &o) != nil {
		t.Fatalf("%q printed %s", args, text)
	}
	return o
}

func (o object) number(key string) float64 { return o[key].(float64) }
func (o object) child(key string) object   { return o[key].(map[string]any) }

func (o object) list(key string) []object {
	var list []object
	for _, item := range o[key].([]any) {
		list = append(list, item.(map[string]any))
	}
	return list
}

// named returns the item of a list that has a name, or nil.
func (o object) named(key, name string) object {
	for _, item := range o.list(key) {
		if item["name"] == name {
			return item
		}
	}
	return nil
}

func (o object) tensor(name string) object { return o.named("tensors", name) }

// expect checks fields, each of which must be present.
func (o object) expect(t *testing.T, want object) {
	t.Helper()
	for key, value := range want {
		got, present := o[key]
		if !present || asJSON(got) != asJSON(value) {
			t.Errorf("%s is %.200s (present: %v), want %.200s", key, asJSON(got), present, asJSON(value))
		}
	}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in\n%s", part, text)
		}
	}
}

func temp(t *testing.T, name string) string {
	t.Helper()
	return filepath.Join(t.TempDir(), name)
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := temp(t, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// content returns the bytes of a file, or of all the files in a folder.
func content(t *testing.T, root string) []byte {
	t.Helper()
	var all []byte
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		all = append(all, data...)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}
