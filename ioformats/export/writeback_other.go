//go:build !linux

package export

import "os"

func reserve(file *os.File, size int64) error { return file.Truncate(size) }

func startWriteback(*os.File) {}
