package ioformats

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"gqtui/internal/testmodel"
	"gqtui/ioformats/export"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/target"
)

func writeTo(t *testing.T, e Export, path string, force bool) error {
	t.Helper()
	e.Path, e.Force = path, force
	_, err := write(t, e)
	return err
}

func wantListing(t *testing.T, dir string, want ...string) {
	t.Helper()
	if got := listing(t, dir); !slices.Equal(got, want) {
		t.Fatalf("%s holds %v, want %v", dir, got, want)
	}
}

func TestSourcesAreNeverReplaced(t *testing.T) {
	dir, links := testmodel.Tiny().Dir(t), t.TempDir()
	c, weights := open(t, dir), filepath.Join(dir, folder.Weights)
	must(0, errors.Join(os.Symlink(weights, links+"/soft.safetensors"), os.Link(weights, links+"/hard.safetensors"), os.Symlink(dir, links+"/dir")))(t)
	before := listing(t, dir)
	for _, path := range []string{
		weights, dir, links + "/soft.safetensors", links + "/hard.safetensors", links + "/dir", links + "/dir/../tiny/" + folder.Weights,
	} {
		wantError(t, writeTo(t, exportOf(t, c, target.Safetensors, "keep", ""), path, true), "never replaced")
	}
	wantError(t, writeTo(t, exportOf(t, c, target.JSON, "keep", ""), filepath.Join(dir, "tokenizer.json"), true), "never replaced")
	wantError(t, writeTo(t, exportOf(t, c, target.Safetensors, "keep", ""), filepath.Join(dir, "model-8.safetensors"), true), "another model")
	wantListing(t, dir, before...)

	earlier := filepath.Dir(roundTrip(t, exportOf(t, c, target.MLX, "keep", "out")).Path)
	e := exportOf(t, open(t, earlier), target.MLX, "keep", "")
	e.SplitBytes = 1 << 20 // no name in common, but the source would be removed as stale
	wantError(t, writeTo(t, e, earlier, true), "never replaced")
}

func TestForceReplacesAFile(t *testing.T) {
	e := exportOf(t, awkward(t), target.GGUF, "keep", "x.gguf")
	writeFile(t, e.Path, "precious")
	if err := writeTo(t, e, e.Path, false); !errors.Is(err, export.ErrExists) || string(must(os.ReadFile(e.Path))(t)) != "precious" {
		t.Fatalf("without force: %v", err)
	}
	must(0, writeTo(t, e, e.Path, true))(t)
	open(t, e.Path)
	dir := filepath.Dir(e.Path)
	wantError(t, writeTo(t, e, dir, true), "is a folder")
	wantError(t, writeTo(t, e, dir+"/", true), "is a folder")
	wantError(t, writeTo(t, e, dir+"/missing/x.gguf", true), "does not exist")
	wantError(t, writeTo(t, exportOf(t, e.Checkpoint, target.MLX, "keep", ""), e.Path, true), "is a file")
	wantListing(t, dir, "x.gguf")
}

func TestForceReplacesOnlyOurFiles(t *testing.T) {
	c := open(t, testmodel.Tiny().Dir(t))
	e := exportOf(t, c, target.MLX, "keep", "out")
	e.SplitBytes = 1 << 20
	must(write(t, e))(t)
	writeFile(t, filepath.Join(e.Path, "notes.txt"), "mine")
	e.SplitBytes = 0
	if err := writeTo(t, e, e.Path, false); !errors.Is(err, export.ErrExists) {
		t.Fatalf("without force: %v", err)
	}
	must(0, writeTo(t, e, e.Path, true))(t)
	wantListing(t, e.Path, folder.Config, folder.Weights, "notes.txt", "tokenizer.json", "tokenizer_config.json")

	other := sharded(t)
	before := listing(t, other)
	wantError(t, writeTo(t, e, other, true), "another model")
	wantListing(t, other, before...)
}

func TestForceRemovesStaleSplits(t *testing.T) {
	e := exportOf(t, open(t, testmodel.Tiny().Dir(t)), target.GGUF, "keep", "x.gguf")
	dir := filepath.Dir(e.Path)
	writeFile(t, filepath.Join(dir, "x-00001-of-00009.gguf"), "not ours")
	e.SplitBytes = 1 << 20
	must(write(t, e))(t)
	e.SplitBytes = 0
	must(0, writeTo(t, e, e.Path, true))(t)
	wantListing(t, dir, "x-00001-of-00009.gguf", "x.gguf")
}

func TestUnfinishedExportLeavesNothing(t *testing.T) {
	c := open(t, testmodel.Tiny().Dir(t))
	for file, target := range map[string]*target.Target{"x.gguf": target.GGUF, "out": target.MLX} {
		e := exportOf(t, c, target, "keep", file)
		w := must(e.Create())(t)
		must(0, w.WriteRows(0, 0, c.Tensors[0].Weights.Slice(0, 5)))(t)
		_, err := w.Commit()
		wantError(t, err, "5 of its 320 rows")
		must(e.Create())(t).Abort()
		wantListing(t, filepath.Dir(e.Path))
	}
}

func TestNoRoom(t *testing.T) {
	e := exportOf(t, open(t, testmodel.Tiny().Dir(t)), target.GGUF, "keep", "x.gguf")
	writeFile(t, e.Path, "older")
	var limit unix.Rlimit
	must(0, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))(t)
	must(0, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: limit.Max}))(t)
	err := writeTo(t, e, e.Path, true)
	must(0, unix.Setrlimit(unix.RLIMIT_FSIZE, &limit))(t)
	wantError(t, err, e.Path, "file too large")
	wantListing(t, filepath.Dir(e.Path), "x.gguf")
	if got := string(must(os.ReadFile(e.Path))(t)); got != "older" {
		t.Errorf("the older output now holds %.20q", got)
	}
}
