// Package imatrix reads and writes llama.cpp's importance matrices: for each
// weight, the squares of its inputs summed over a text.
package imatrix

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gqtui/ioformats/gguf"
)

// A Matrix is the content of one file.
type Matrix struct {
	Datasets          []string
	Chunks, ChunkSize int
	Entries           map[string]Entry // by the weight's GGUF name
}

// An Entry holds a weight's sums, one for each column of each expert, and how
// many tokens each expert saw. A legacy file has one count for all experts.
type Entry struct{ Sums, Counts []float32 }

const (
	typeKey, fileType = "general.type", "imatrix"
	datasetsKey       = "imatrix.datasets"
	chunksKey         = "imatrix.chunk_count"
	chunkSizeKey      = "imatrix.chunk_size"

	sumsSuffix, countsSuffix = ".in_sum2", ".counts"
)

var le = binary.LittleEndian

// Parse reads either form: GGUF, or the older one that usually ends in .dat.
func Parse(data []byte) (*Matrix, error) {
	parse := parseLegacy
	if bytes.HasPrefix(data, []byte(gguf.Magic)) {
		parse = parseGGUF
	}
	m, err := parse(data)
	if err != nil {
		return nil, err
	}
	if len(m.Entries) == 0 {
		return nil, errors.New("this imatrix has no entries")
	}
	for _, name := range slices.Sorted(maps.Keys(m.Entries)) {
		if err := m.Entries[name].check(); err != nil {
			return nil, fmt.Errorf("entry %q %w; compute the imatrix again", name, err)
		}
	}
	return m, nil
}

func (e Entry) check() error {
	impossible := func(x float32) bool { return !(x >= 0 && x <= math.MaxFloat32) }
	switch {
	case len(e.Sums) == 0 || len(e.Counts) == 0 || len(e.Sums)%len(e.Counts) != 0:
		return fmt.Errorf("has %d sums and %d counts", len(e.Sums), len(e.Counts))
	case slices.ContainsFunc(e.Sums, impossible), slices.ContainsFunc(e.Counts, impossible):
		return errors.New("holds values that are negative or not finite")
	}
	return nil
}

func parseGGUF(data []byte) (*Matrix, error) {
	header, err := gguf.Read(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	if header.Metadata.Get(datasetsKey) == nil {
		return nil, fmt.Errorf("this GGUF is not an imatrix: it has no %s", datasetsKey)
	}
	m := &Matrix{Entries: map[string]Entry{}}
	m.Datasets, _ = header.Metadata.Get(datasetsKey).([]string)
	m.Chunks, _ = header.Metadata.Int(chunksKey)
	m.ChunkSize, _ = header.Metadata.Int(chunkSizeKey)
	for _, t := range header.Tensors {
		name, isSums := strings.CutSuffix(t.Name, sumsSuffix)
		if !isSums {
			if name = strings.TrimSuffix(name, countsSuffix); name == t.Name {
				continue // llama.cpp too skips what it does not know
			}
		}
		if t.Type.String() != "f32" {
			return nil, fmt.Errorf("tensor %q is %s, not f32", t.Name, t.Type)
		}
		var values []float32
		if t.Bytes > 0 {
			values = floats(data[t.Offset:][:t.Bytes])
		}
		entry := m.Entries[name]
		if isSums {
			entry.Sums = values
		} else {
			entry.Counts = values
		}
		m.Entries[name] = entry
	}
	return m, nil
}

func floats(data []byte) []float32 {
	values := make([]float32, len(data)/4)
	_, _ = binary.Decode(data, le, values) // the lengths agree
	return values
}

// Encode returns the matrix as a GGUF file.
func (m *Matrix) Encode() ([]byte, error) {
	var header gguf.Header
	header.Metadata.Set(typeKey, fileType)
	header.Metadata.Set(datasetsKey, m.Datasets)
	header.Metadata.Set(chunksKey, uint32(m.Chunks))
	header.Metadata.Set(chunkSizeKey, uint32(m.ChunkSize))
	f32, _ := gguf.TypeNamed("f32")
	var contents [][]float32
	for _, name := range slices.Sorted(maps.Keys(m.Entries)) {
		e := m.Entries[name]
		experts := len(e.Counts)
		header.Tensors = append(header.Tensors,
			gguf.Tensor{Name: name + sumsSuffix, Type: f32, Shape: []int{experts, len(e.Sums) / experts}},
			gguf.Tensor{Name: name + countsSuffix, Type: f32, Shape: []int{experts, 1}})
		contents = append(contents, e.Sums, e.Counts)
	}
	head, size, err := header.Encode()
	if err != nil {
		return nil, err
	}
	file := make([]byte, size)
	copy(file, bytes.Join(head, nil))
	for i, t := range header.Tensors {
		_, _ = binary.Encode(file[t.Offset:], le, contents[i]) // the header made room for them
	}
	return file, nil
}
