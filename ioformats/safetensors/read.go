// Package safetensors reads and lays out the headers of safetensors files.
package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	prefixBytes    = 8
	maxHeaderBytes = 100_000_000
	metadataKey    = "__metadata__"
)

// ErrNotSafetensors reports a file that does not begin as safetensors files do.
var ErrNotSafetensors = errors.New("not a safetensors file")

// A Header lists what a file holds.
type Header struct {
	Metadata map[string]string
	Tensors  []Tensor // in the order of their data
}

// A Tensor is one entry of a header.
type Tensor struct {
	Name   string
	DType  DType
	Shape  []int
	Offset int64 // from the start of the file
	Bytes  int64
}

type entry struct {
	DType   DType   `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
}

// Read parses the header of a file of the given size, and checks that its
// tensors cover the rest of the file exactly.
func Read(file io.ReaderAt, size int64) (*Header, error) {
	text, err := readHeaderText(file, size)
	if err != nil {
		return nil, err
	}
	dataStart := prefixBytes + int64(len(text))
	header, err := parse(text, dataStart)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(header.Tensors, func(a, b Tensor) int {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Bytes, b.Bytes))
	})
	return header, checkCoverage(header.Tensors, dataStart, size)
}

func readHeaderText(file io.ReaderAt, size int64) ([]byte, error) {
	var start [prefixBytes + 1]byte
	if size < int64(len(start)) {
		return nil, fmt.Errorf("cut short: it has %d bytes, too few for a header; download it again", size)
	}
	if _, err := file.ReadAt(start[:], 0); err != nil {
		return nil, err
	}
	length := binary.LittleEndian.Uint64(start[:])
	switch {
	case start[prefixBytes] != '{':
		return nil, ErrNotSafetensors
	case length > maxHeaderBytes:
		return nil, fmt.Errorf("its header claims %d bytes, over the format's limit of %d", length, maxHeaderBytes)
	case int64(length) > size-prefixBytes:
		return nil, fmt.Errorf("cut short inside its header: expected at least %d bytes, found %d; download it again",
			length+prefixBytes, size)
	}
	text := make([]byte, length)
	_, err := io.ReadFull(io.NewSectionReader(file, prefixBytes, int64(length)), text)
	return text, err
}

// parse walks the object key by key, because decoding into a map hides duplicates.
func parse(text []byte, dataStart int64) (*Header, error) {
	if !json.Valid(text) {
		return nil, errors.New("its header is not valid JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	header, seen := &Header{}, map[string]bool{}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		name, _ := key.(string)
		if seen[name] {
			return nil, fmt.Errorf("its header lists %q twice", name)
		}
		seen[name] = true
		if name == metadataKey {
			if err := decoder.Decode(&header.Metadata); err != nil {
				return nil, fmt.Errorf("its metadata must hold only strings: %w", err)
			}
			continue
		}
		tensor, err := parseTensor(decoder, name, dataStart)
		if err != nil {
			return nil, fmt.Errorf("tensor %q: %w", name, err)
		}
		header.Tensors = append(header.Tensors, tensor)
	}
	return header, nil
}

func parseTensor(decoder *json.Decoder, name string, dataStart int64) (Tensor, error) {
	const maxOffset = 1 << 60
	var e entry
	if err := decoder.Decode(&e); err != nil {
		return Tensor{}, err
	}
	if e.Shape == nil || len(e.Offsets) != 2 {
		return Tensor{}, errors.New("it needs a shape and two data_offsets")
	}
	size, err := e.DType.Bytes(e.Shape)
	if err != nil {
		return Tensor{}, err
	}
	begin, end := e.Offsets[0], e.Offsets[1]
	if begin < 0 || end < begin || end > maxOffset || end-begin != size {
		return Tensor{}, fmt.Errorf("shape %v of %s takes %d bytes, but its offsets are [%d, %d]",
			e.Shape, e.DType, size, begin, end)
	}
	return Tensor{Name: name, DType: e.DType, Shape: e.Shape, Offset: dataStart + begin, Bytes: size}, nil
}

func checkCoverage(tensors []Tensor, dataStart, size int64) error {
	end := dataStart
	for _, tensor := range tensors {
		if tensor.Offset != end {
			return fmt.Errorf("tensor %q starts at byte %d, but what comes before it ends at %d", tensor.Name, tensor.Offset, end)
		}
		end += tensor.Bytes
	}
	if size < end {
		return fmt.Errorf("cut short: expected %d bytes, found %d; download it again", end, size)
	}
	if size > end {
		return fmt.Errorf("longer than its header says: expected %d bytes, found %d; download it again", end, size)
	}
	return nil
}
