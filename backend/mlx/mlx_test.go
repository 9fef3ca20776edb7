//go:build cgo && unix

package mlx

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func useScratchCache(t *testing.T) {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GQTUI_CACHE_HOME", t.TempDir())
}

func realLibrary(t *testing.T) Library {
	t.Helper()
	useScratchCache(t)
	library, err := Find()
	if errors.Is(err, ErrNotFound) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return library
}

// compile builds a shared library.
func compile(t *testing.T, source string, linked ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "libmlxc.so")
	command := exec.CommandContext(t.Context(), "cc", append([]string{"-shared", "-fPIC", "-o", path, "-x", "c", "-", "-x", "none"}, linked...)...)
	command.Stdin = strings.NewReader(source)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return path
}

func wantRefusal(t *testing.T, path, cause string) {
	t.Helper()
	t.Setenv(libraryVariable, path)
	_, err := Find()
	for _, part := range []string{path, cause, libraryVariable} {
		if err == nil || errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want a refusal with %q", err, part)
		}
	}
}

func TestWhatIsNotTheLibraryIsRefused(t *testing.T) {
	useScratchCache(t)
	wantRefusal(t, filepath.Join(t.TempDir(), "missing.so"), "no such file")
	wantRefusal(t, os.DevNull, "does not work as mlx-c")
	wantRefusal(t, compile(t, "int unrelated;"), "no function mlx_set_error_handler")
}

// Each library here is the real one, but for one function with another signature.
func TestAnotherABIIsRefused(t *testing.T) {
	const prelude = `
		#include <stdbool.h>
		typedef void *handle;
		int mlx_sum_axis(handle *, handle, int, bool, handle), mlx_abs(handle *, handle, handle);
	`
	path := realLibrary(t).Path
	for cause, function := range map[string]string{
		"crashed":          "int mlx_max_axis(handle *out, handle a, int *axis, bool keep, handle s) { return mlx_sum_axis(out, a, *axis, keep, s); }",
		"reductions gives": "int mlx_max_axis(handle *out, handle a, bool keep, int axis, handle s) { return mlx_sum_axis(out, a, axis, keep, s); }",
		"MLX: ":            "int mlx_round(handle *out, handle a, handle s) { return mlx_abs(out, a, s); }",
	} {
		wantRefusal(t, compile(t, prelude+function, path, "-Wl,-rpath,"+filepath.Dir(path)), cause)
	}
}

func TestAResultIsRememberedUntilTheFileChanges(t *testing.T) {
	library := realLibrary(t)
	if saved, found := recall(library.Path); !found || saved.Library != library {
		t.Errorf("recalled %+v for %+v", saved, library)
	}
	other := compile(t, "int unrelated;")
	wantRefusal(t, other, "no function")
	wantRefusal(t, other, "to check again")
	if err := errors.Join(os.Remove(other), os.Symlink(library.Path, other)); err != nil {
		t.Fatal(err)
	}
	if _, err := Find(); err != nil {
		t.Errorf("after the library was replaced: %v", err)
	}
}

func TestABadCallIsAnError(t *testing.T) {
	if _, err := realLibrary(t).Open(); err != nil {
		t.Fatal(err)
	}
	err := do(func() { zeros(2, 3).matmul(zeros(2, 3)) })
	if err == nil || !strings.Contains(err.Error(), "[matmul]") || strings.Contains(err.Error(), ".cpp") {
		t.Errorf("got %v", err)
	}
	if err := probe(); err != nil {
		t.Errorf("after the bad call: %v", err)
	}
}

// Load widens floats while it has room, so the conformance suite never meets narrow ones.
func TestNarrowFloatsAreWidenedInUse(t *testing.T) {
	if _, err := realLibrary(t).Open(); err != nil {
		t.Fatal(err)
	}
	narrow := func() *weights {
		return &weights{rows: 2, cols: 2, floats: vector([]float32{1, 2, 3, 4}).as(bfloat16Type).reshape(2, 2)}
	}
	x := func() array { return vector([]float32{100.25, 1}) } // which BF16 would round
	err := errors.Join(
		expect("gather", []float32{3, 4}, func() array { return narrow().gather(indices(1)) }),
		expect("product", []float32{102.25, 304.75}, func() array { return narrow().multiply(x().reshape(1, 2)) }),
		expect("one expert", []float32{304.75}, func() array {
			return narrow().multiplyExperts(x().reshape(1, 1, 1, 2), indices(1).reshape(1, 1), 2)
		}),
		expect("every expert", []float32{304.75, 102.25}, func() array {
			return narrow().multiplyExperts(x().reshape(1, 1, 1, 2), indices(1, 0).reshape(1, 2), 2)
		}),
	)
	if err != nil {
		t.Error(err)
	}
}
