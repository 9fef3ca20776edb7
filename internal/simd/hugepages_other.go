//go:build !linux

package simd

// PreferHugePages does nothing outside Linux.
func PreferHugePages([]byte) {}
