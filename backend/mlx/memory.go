//go:build cgo && unix

package mlx

// #include "binding.h"
import "C"

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// memoryUse returns the bytes that MLX's live arrays take, and the most that they should.
func memoryUse() (active, limit int64) {
	active, limit = int64(C.active_memory()), int64(C.memory_limit())
	check()
	return active, limit
}

// roomFor reports whether so many more bytes would leave three quarters of MLX's memory free.
func roomFor(bytes int) bool {
	active, limit := memoryUse()
	return active+int64(bytes) < limit/4
}

// checkMemory enforces MLX's limit, which it takes only as advice. Past it
// Metal fails in a thread of its own, and that ends the process under MLX 0.31.
func checkMemory() {
	if active, limit := memoryUse(); active > limit {
		panic(fmt.Sprintf("the weights take more than its limit of %s", humanize.Bytes(uint64(limit))))
	}
}

// ActiveMemory returns the bytes that MLX's live arrays take.
func (*Device) ActiveMemory() (bytes int64, err error) {
	err = do(func() { bytes, _ = memoryUse() })
	return bytes, err
}
