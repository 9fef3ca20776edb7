//go:build cgo && unix

package mlx

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"gqtui/internal/child"
	"gqtui/quant"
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

// over builds a library that is the real one, but for the functions in source.
func over(t *testing.T, library Library, source string) string {
	t.Helper()
	link := []string{library.Path, "-Wl,-rpath," + filepath.Dir(library.Path)}
	if runtime.GOOS == "linux" {
		link = append([]string{"-Wl,--no-as-needed"}, link...)
	}
	return compile(t, source, link...)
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
	library := realLibrary(t)
	for cause, function := range map[string]string{
		"crashed":          "int mlx_max_axis(handle *out, handle a, int *axis, bool keep, handle s) { return mlx_sum_axis(out, a, *axis, keep, s); }",
		"reductions gives": "int mlx_max_axis(handle *out, handle a, bool keep, int axis, handle s) { return mlx_sum_axis(out, a, axis, keep, s); }",
		"MLX: ":            "int mlx_round(handle *out, handle a, handle s) { return mlx_abs(out, a, s); }",
	} {
		wantRefusal(t, over(t, library, prelude+function), cause)
	}
}

func TestAPassIsRememberedUntilTheFileChanges(t *testing.T) {
	library := realLibrary(t)
	link := filepath.Join(t.TempDir(), "libmlxc.so")
	if err := os.Symlink(library.Path, link); err != nil {
		t.Fatal(err)
	}
	t.Setenv(libraryVariable, link)
	linked, err := Find()
	if saved, found := recall(link); err != nil || !found || saved.Library != linked {
		t.Errorf("recalled %+v for %+v, %v", saved, linked, err)
	}
	if err := os.Rename(compile(t, "int unrelated;"), link); err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, link, "no function")
}

func TestAnInterruptedCheckIsMadeAgain(t *testing.T) {
	library := realLibrary(t)
	path := over(t, library, `
		#include <signal.h>
		#include <stdlib.h>
		#include <unistd.h>
		__attribute__((constructor)) static void load(void) { if (getenv("INTERRUPT")) { kill(getpid(), SIGINT); pause(); } }`)
	t.Setenv("INTERRUPT", "1")
	wantRefusal(t, path, "interrupt")
	os.Unsetenv("INTERRUPT")
	if _, err := Find(); err != nil {
		t.Error(err)
	}
}

// The library here is mlx-c 0.6 with the signatures of 0.8, and refuses what is not their default.
func TestLaterSignaturesAreFound(t *testing.T) {
	library := realLibrary(t)
	if _, err := library.Open(); err != nil || revised.attention || revised.gatherQMM {
		t.Skip("this needs mlx-c 0.6", err)
	}
	t.Setenv(libraryVariable, over(t, library, `
		#include <dlfcn.h>
		#include <stdbool.h>
		typedef void *p;
		#define REAL(...) ((int (*)(__VA_ARGS__))dlsym(dlopen("`+library.Path+`", RTLD_NOW), __func__))
		int mlx_fast_scaled_dot_product_attention(p out, p q, p k, p v, float scale, p mode, p mask, p sinks, bool force, p s) {
			return REAL(p,p,p,p,float,p,p,p,p)(out, q, k, v, scale, mode, mask, sinks, force ? 0 : s);
		}
		int mlx_gather_qmm(p out, p x, p w, p scales, p biases, p left, p right, bool t, long group, long bits, p mode, p global, bool sorted, p s) {
			return REAL(p,p,p,p,p,p,p,bool,long,long,p,bool,p)(out, x, w, scales, biases, left, right, t, group, bits, mode, sorted, global ? 0 : s);
		}`))
	if _, err := Find(); err != nil {
		t.Error(err)
	}
}

func TestWeightsPastTheMemoryLimitAreRefused(t *testing.T) {
	path := over(t, realLibrary(t), "int mlx_get_memory_limit(unsigned long *bytes) { *bytes = 1000; return 0; }")
	if _, err := loadJob.Run(path); err == nil || !strings.Contains(err.Error(), "limit of 1.0 kB") || !strings.Contains(err.Error(), "--backend cpu") {
		t.Errorf("got %v", err)
	}
}

// loadJob has a process of its own, as each can open only one library.
var loadJob = child.Job[string, bool]{Name: "mlx-load", Limit: time.Minute, Work: func(path string) (bool, error) {
	device, err := Library{Path: path}.Open()
	if err == nil {
		_, err = device.Load(quant.NewMatrix(quant.Q8_0, 64, 64))
	}
	return err == nil, err
}}

func init() { loadJob.Serve() }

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
