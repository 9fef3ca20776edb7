//go:build cgo && unix

package mlx

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"gqtui/internal/atomicfile"
)

// A record is a library that passed its check.
type record struct {
	Circumstances []string
	Library       Library
}

// circumstances describes all that may change the result.
func circumstances(library string) []string {
	program, _ := os.Executable()
	// Package managers update MLX apart from mlx-c.
	core := filepath.Join(filepath.Dir(library), "libmlx"+filepath.Ext(library))
	var facts []string
	for _, file := range []string{library, core, program} {
		if info, err := os.Stat(file); err == nil {
			facts = append(facts, fmt.Sprint(info.Size(), info.ModTime().UnixNano()))
		}
	}
	for _, variable := range []string{"LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"} {
		facts = append(facts, os.Getenv(variable))
	}
	host, _ := os.Hostname() // machines with different GPUs may share a home folder
	return append(facts, host)
}

func recordPath(library string) string {
	return filepath.Join(CacheDir(), fmt.Sprintf("%.12x.json", sha256.Sum256([]byte(library))))
}

// recall returns a record that still holds, or a blank one to fill in.
func recall(library string) (r record, found bool) {
	now := circumstances(library)
	saved, err := os.ReadFile(recordPath(library))
	if CacheDir() != "" && err == nil && json.Unmarshal(saved, &r) == nil && slices.Equal(r.Circumstances, now) {
		return r, true
	}
	return record{Circumstances: now}, false
}

// save may fail, and the library is then checked again.
func (r record) save(library string) {
	if saved, err := json.Marshal(r); err == nil && os.MkdirAll(CacheDir(), 0o700) == nil {
		_ = atomicfile.Write(recordPath(library), saved)
	}
}
