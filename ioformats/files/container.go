package files

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"

	"gqtui/ioformats/folder"
	"gqtui/ioformats/safetensors"
	"gqtui/ioformats/torch"
)

// ByteOrderMark is what some editors put before a text.
const ByteOrderMark = "\uFEFF"

const lfsPointer = "version https://git-lfs"

func lfsError(path string) error {
	return fmt.Errorf("%s is a Git LFS pointer, not the file itself; run `git lfs pull` in %s, or open the model by its hub id",
		path, filepath.Dir(path))
}

// A Container is a kind of file that holds tensors.
type Container int

// The containers.
const (
	Safetensors Container = iota
	GGUF
	JSON
	Torch
)

// Container tells a file's kind from its first bytes, since blobs have no suffix.
func (in Input) Container() (Container, error) {
	start := make([]byte, min(in.Size, 32))
	if _, err := io.ReadFull(io.NewSectionReader(in.Reader, 0, in.Size), start); err != nil {
		return 0, fmt.Errorf("%s: %w", in.Path, err)
	}
	text := bytes.TrimLeft(start, ByteOrderMark+" \t\r\n")
	switch {
	case bytes.HasPrefix(start, []byte("GGUF")):
		return GGUF, nil
	case len(start) <= 8 && filepath.Ext(in.Path) == folder.SafetensorsSuffix, len(start) > 8 && start[7] == 0 && safetensors.OpensHeader(start[8]):
		return Safetensors, nil
	case bytes.HasPrefix(text, []byte(lfsPointer)):
		return 0, lfsError(in.Path)
	case bytes.HasPrefix(text, []byte("{")):
		return JSON, nil
	case bytes.HasPrefix(text, []byte("<")):
		return 0, fmt.Errorf("%s is a web page, not weights; download the file itself", in.Path)
	case bytes.HasPrefix(start, []byte("PK")):
		return Torch, nil
	case len(start) > 1 && start[0] == 0x80 && start[1] >= 2 && start[1] <= 5:
		return 0, fmt.Errorf("%s is a bare pickle, as PyTorch wrote before its version 1.6; %s", in.Path, torch.Advice)
	}
	return 0, fmt.Errorf("%s is not a safetensors, GGUF, PyTorch or JSON tensor file", in.Path)
}
