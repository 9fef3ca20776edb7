//go:build cgo && unix

package mlx

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"gqtui/internal/child"
)

// tested lists where the conformance suite has passed.
var tested = []string{"0.31.1 cpu"}

// A library of another ABI has the same symbols, and may crash or answer wrongly.
var checkJob = child.Job[string, Library]{Name: "mlx-check", Limit: 2 * time.Minute, Work: func(path string) (Library, error) {
	library, err := connect(path)
	if err != nil {
		return library, err
	}
	library.Tested = slices.Contains(tested, library.Version+" "+library.Device)
	return library, probe()
}}

func init() { checkJob.Serve() }

// Find locates mlx-c and checks its answers in a child process. A pass is
// remembered until the library or this program changes.
func Find() (Library, error) {
	path, err := locate()
	if err != nil {
		return Library{}, err
	}
	var library Library
	record := recordPath(path)
	if saved, err := os.ReadFile(record); err == nil && json.Unmarshal(saved, &library) == nil {
		return library, nil
	}
	if library, err = checkJob.Run(path); err != nil {
		return Library{}, fmt.Errorf("%s does not work as mlx-c 0.6: %w; %s", path, err, installAdvice())
	}
	if saved, err := json.Marshal(library); err == nil && record != "" && os.MkdirAll(filepath.Dir(record), 0o700) == nil {
		_ = renameio.WriteFile(record, saved, 0o600) // without a record, it is checked again
	}
	return library, nil
}

func locate() (string, error) {
	if path := os.Getenv(libraryVariable); path != "" {
		if _, err := os.Stat(path); err != nil {
			return "", fmt.Errorf("%s: %w; %s", libraryVariable, err, installAdvice())
		}
		return filepath.Abs(path)
	}
	name, folders := "libmlxc.so", []string{"/usr/local/lib", "/usr/local/lib64", "/usr/lib", "/usr/lib64"}
	if runtime.GOOS == "darwin" {
		name, folders = "libmlxc.dylib", []string{"/opt/homebrew/lib", "/usr/local/lib", "/opt/local/lib"}
	}
	for _, variable := range []string{"HOMEBREW_PREFIX", "CONDA_PREFIX"} {
		if prefix := os.Getenv(variable); filepath.IsAbs(prefix) {
			folders = append(folders, filepath.Join(prefix, "lib"))
		}
	}
	for _, folder := range folders {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			return filepath.Join(folder, name), nil
		}
	}
	return "", fmt.Errorf("%w: found no %s; %s", ErrNotFound, name, installAdvice())
}

// recordPath names the record of a pass after the files that took part, or is "".
func recordPath(library string) string {
	cache := CacheDir()
	if cache == "" {
		return ""
	}
	program, _ := os.Executable()
	// Package managers update MLX apart from mlx-c.
	core := filepath.Join(filepath.Dir(library), "libmlx"+filepath.Ext(library))
	identity := sha256.New()
	for _, file := range []string{library, core, program} {
		if info, err := os.Stat(file); err == nil {
			_, _ = fmt.Fprintln(identity, file, info.Size(), info.ModTime().UnixNano())
		}
	}
	return filepath.Join(cache, fmt.Sprintf("%.12x.json", identity.Sum(nil)))
}

// A Device computes with MLX. It implements quant.Device and llm.Device.
type Device struct{ library Library }

// Name returns "mlx" and the hardware that it runs on.
func (d *Device) Name() string { return "mlx " + d.library.Device }

// The process has one device, as a library cannot be unloaded.
var opened struct {
	sync.Mutex
	device *Device
}

// Open loads the library, which stays loaded.
func (l Library) Open() (*Device, error) {
	opened.Lock()
	defer opened.Unlock()
	if opened.device == nil {
		library, err := connect(l.Path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; %s", l.Path, err, installAdvice())
		}
		opened.device = &Device{library}
	}
	return opened.device, nil
}
