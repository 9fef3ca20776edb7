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
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/tidwall/gjson"
)

const (
	prefixBytes    = 8
	maxHeaderBytes = 100_000_000
	metadataKey    = "__metadata__"
	shortestEntry  = len(`"":{"dtype":"U8","shape":[],"data_offsets":[0,1]}`)
)

// Limits of our own, far above any real model's.
const (
	MaxTensors   = 1 << 20
	maxNameBytes = 1 << 10
	maxRank      = 64
)

// CheckName refuses what cannot be the name of a tensor or of an item of metadata.
func CheckName(name string) error {
	if len(name) > maxNameBytes {
		return fmt.Errorf("the name %.40q… has %d bytes, over the limit of %d", name, len(name), maxNameBytes)
	}
	if !utf8.ValidString(name) {
		return fmt.Errorf("the name %q is not UTF-8; the file is damaged", name)
	}
	return nil
}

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
	slices.SortFunc(header.Tensors, func(a, b Tensor) int {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Bytes, b.Bytes))
	})
	return header, checkCoverage(header.Tensors, dataStart, size)
}

// OpensHeader reports whether a byte can be a header's first. The reference library allows white space there.
func OpensHeader(first byte) bool { return strings.IndexByte("{ \t\r\n", first) >= 0 }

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
	case !OpensHeader(start[prefixBytes]):
		return nil, errors.New("not a safetensors file")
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

// parse checks the syntax beside the walk, as each takes about as long.
func parse(text []byte, dataStart int64) (*Header, error) {
	valid := make(chan bool, 1)
	go func() { valid <- json.Valid(text) }()
	header, err := walk(unsafe.String(unsafe.SliceData(text), len(text)), dataStart)
	if !<-valid || bytes.TrimSpace(text)[0] != '{' {
		return nil, errors.New("its header is not valid JSON")
	}
	return header, err
}

// walk goes key by key, because decoding into a map hides duplicates.
func walk(text string, dataStart int64) (header *Header, err error) {
	about := min(strings.Count(text, "}"), len(text)/shortestEntry, MaxTensors)
	header, seen := &Header{Tensors: make([]Tensor, 0, about)}, make(map[string]bool, about)
	gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
		if err = CheckName(key.Str); err != nil {
			return false
		}
		if len(seen) > MaxTensors {
			err = fmt.Errorf("its header is over the limit of %d tensors", MaxTensors)
		} else if seen[key.Str] {
			err = fmt.Errorf("its header lists %q twice", key.Str)
		} else if seen[key.Str] = true; key.Str == metadataKey {
			header.Metadata, err = parseMetadata(value)
		} else if err = header.addTensor(key.Str, value, dataStart); err != nil {
			err = fmt.Errorf("tensor %q: %w", key.Str, err)
		}
		return err == nil
	})
	return header, err
}

func parseMetadata(object gjson.Result) (metadata map[string]string, err error) {
	if object.Type == gjson.Null { // as MLX writes it
		return nil, nil
	}
	notStrings := errors.New("its metadata must hold only strings")
	if !object.IsObject() {
		return nil, notStrings
	}
	metadata = map[string]string{}
	object.ForEach(func(key, value gjson.Result) bool {
		if metadata[key.Str], err = value.Str, CheckName(key.Str); value.Type != gjson.String {
			err = notStrings
		} else if len(metadata) > MaxTensors {
			err = fmt.Errorf("its metadata is over the limit of %d keys", MaxTensors)
		}
		return err == nil
	})
	return metadata, err
}

func (h *Header) addTensor(name string, entry gjson.Result, dataStart int64) error {
	const maxOffset = 1 << 60
	var dtype DType
	var shape, offsets []int
	entry.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "dtype":
			dtype = DType(value.Str)
		case "shape":
			shape = integers(value)
		case "data_offsets":
			offsets = integers(value)
		}
		return true
	})
	if shape == nil || len(offsets) != 2 {
		return errors.New("it needs a shape and two data_offsets, all integers")
	}
	size, err := dtype.Bytes(shape)
	if err != nil {
		return err
	}
	begin, end := int64(offsets[0]), int64(offsets[1])
	if begin < 0 || end < begin || end > maxOffset || end-begin != size {
		return fmt.Errorf("shape %v of %s takes %d bytes, but its offsets are [%d, %d]", shape, dtype, size, begin, end)
	}
	h.Tensors = append(h.Tensors, Tensor{Name: name, DType: dtype, Shape: shape, Offset: dataStart + begin, Bytes: size})
	return nil
}

// integers returns nil for anything but a list of integers. It stops once that is too long for a shape.
func integers(list gjson.Result) []int {
	if !list.IsArray() {
		return nil
	}
	values := make([]int, 0, 2)
	for item := range strings.SplitSeq(strings.TrimSuffix(list.Raw[1:], "]"), ",") {
		if item = strings.TrimSpace(item); item == "" || len(values) > maxRank {
			break
		}
		value, err := strconv.Atoi(item)
		if err != nil {
			return nil
		}
		values = append(values, value)
	}
	return values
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
