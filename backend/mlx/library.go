// Package mlx is the device that computes with Apple's MLX: on Metal, else on
// CUDA, else on MLX's own CPU stream. It loads mlx-c at run time.
package mlx

import (
	"errors"
	"runtime"

	"gqtui/internal/store"
)

const libraryVariable = "GQTUI_MLXC"

// releases are those of mlx-c whose signatures the binding has.
const releases = "mlx-c 0.6 to 0.8"

// ErrNotFound says that there is no library to try, or that this build cannot load one.
var ErrNotFound = errors.New("MLX is not available")

// A Library is an mlx-c that has passed its check.
type Library struct {
	Path    string
	Version string // MLX's, as mlx-c does not tell its own
	Device  string // "metal", "cuda" or "cpu"
	GPU     bool
	Tested  bool // the conformance suite has passed on this version and device
}

// CacheDir returns the folder in which checks of libraries are remembered, or "" if the user has none.
func CacheDir() string { return store.Folder("mlx") }

func installAdvice() string {
	if runtime.GOOS == "darwin" {
		return "run `brew install mlx-c`, or set " + libraryVariable + " to the libmlxc.dylib of " + releases
	}
	return "build " + releases + " with -DBUILD_SHARED_LIBS=ON, and set " + libraryVariable + " to its libmlxc.so"
}
