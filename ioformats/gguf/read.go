package gguf

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"unicode/utf8"
)

const (
	maxHeaderBytes = 256 << 20
	maxEntries     = 1 << 20 // of keys, and of tensors
	maxItems       = 1 << 24 // of an array
	maxTextBytes   = 1 << 10 // of a key, and of a tensor's name
)

// Read parses the header of a file of the given size, and checks that its
// tensors lie where ggml expects them.
func Read(file io.ReaderAt, size int64) (*Header, error) {
	p := &parser{file: file, size: size}
	tensorCount, keyCount := p.preamble()
	header := &Header{Metadata: p.metadata(keyCount), Tensors: p.tensors(tensorCount)}
	if p.err != nil {
		return nil, p.err
	}
	alignment, err := header.alignment()
	if err != nil {
		return nil, err
	}
	return header, header.locateData(padded(int64(p.at), alignment), alignment, size)
}

func (h *Header) alignment() (int64, error) {
	value := h.Metadata.Get(AlignmentKey)
	if value == nil {
		return defaultAlignment, nil
	}
	alignment, _ := value.(uint32)
	if bits.OnesCount32(alignment) != 1 {
		return 0, fmt.Errorf("%s must be a 32-bit power of two", AlignmentKey)
	}
	return int64(alignment), nil
}

func (h *Header) locateData(start, alignment, size int64) error {
	var next, end int64
	for i := range h.Tensors {
		tensor := &h.Tensors[i]
		if tensor.Offset != next || next > 1<<60 {
			return fmt.Errorf("tensor %q has offset %d, but what comes before it ends at %d", tensor.Name, tensor.Offset, next)
		}
		tensor.Offset += start
		next, end = next+padded(tensor.Bytes, alignment), tensor.Offset+tensor.Bytes
	}
	if size < end {
		return fmt.Errorf("cut short: expected %d bytes, found %d; download it again", start+next, size)
	}
	return nil
}

// A parser reads the header in growing steps, since only parsing tells its
// length. After its first error, it yields zeros.
type parser struct {
	file   io.ReaderAt
	size   int64
	buffer []byte
	at     int
	err    error
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

// take returns the next n bytes, or nil.
func (p *parser) take(n uint64) []byte {
	if n > uint64(len(p.buffer)-p.at) {
		p.fill(n)
	}
	if p.err != nil {
		return nil
	}
	p.at += int(n)
	return p.buffer[p.at-int(n) : p.at : p.at]
}

func (p *parser) fill(n uint64) {
	const firstRead = 1 << 20
	switch {
	case n > uint64(maxHeaderBytes-p.at):
		p.fail("its header claims more than the limit of %d bytes; the file is damaged", maxHeaderBytes)
	case int64(n) > p.size-int64(p.at):
		p.fail("cut short inside its header: expected at least %d bytes, found %d; download it again", p.at+int(n), p.size)
	}
	if p.err != nil {
		return
	}
	have := len(p.buffer)
	want := int(min(p.size, maxHeaderBytes, int64(max(firstRead, 2*have, p.at+int(n)))))
	p.buffer = slices.Grow(p.buffer, want-have)[:want]
	_, p.err = io.ReadFull(io.NewSectionReader(p.file, int64(have), int64(want-have)), p.buffer[have:])
}

func (p *parser) u32() uint32 {
	if data := p.take(4); data != nil {
		return le.Uint32(data)
	}
	return 0
}

func (p *parser) u64() uint64 {
	if data := p.take(8); data != nil {
		return le.Uint64(data)
	}
	return 0
}

func (p *parser) name() string {
	length := p.u64()
	if length > maxTextBytes {
		p.fail("a name in its header claims %d bytes, over the limit of %d; the file is damaged", length, maxTextBytes)
	}
	name := string(p.take(length))
	if !utf8.ValidString(name) {
		p.fail("the name %q is not UTF-8; the file is damaged", name)
	}
	return name
}

func (p *parser) preamble() (tensors, keys uint64) {
	if string(p.take(uint64(len(Magic)))) != Magic {
		p.fail("not a GGUF file")
	}
	switch found := p.u32(); {
	case found == 2 || found == version: // 3 only added big-endian files
	case bits.ReverseBytes32(found) == version, bits.ReverseBytes32(found) == 2:
		p.fail("a big-endian GGUF; convert it with gguf-convert-endian")
	default:
		p.fail("GGUF version %d is not supported, only 2 and 3", found)
	}
	tensors, keys = p.u64(), p.u64()
	if tensors > maxEntries || keys > maxEntries {
		p.fail("it claims %d tensors and %d keys, over the limit of %d; the file is damaged", tensors, keys, maxEntries)
	}
	return tensors, keys
}

func (p *parser) metadata(count uint64) Metadata {
	var metadata Metadata
	seen := map[string]bool{}
	for ; count > 0 && p.err == nil; count-- {
		key := p.name()
		if seen[key] {
			p.fail("its header lists key %q twice", key)
		}
		seen[key] = true
		start := p.at
		p.skipValue(key)
		metadata = append(metadata, Entry{Key: key, encoded: p.buffer[start:p.at:p.at]})
	}
	return metadata
}

func (p *parser) skipValue(key string) {
	kind, count := valueType(p.u32()), uint64(1)
	if kind == arrayType {
		kind, count = valueType(p.u32()), p.u64()
	}
	switch {
	case int(kind) >= len(valueTypes) || kind == arrayType:
		p.fail("key %q has type %d, which is unknown or a nested array", key, kind)
	case count > maxItems:
		p.fail("key %q claims %d items, over the limit of %d; the file is damaged", key, count, maxItems)
	case kind == stringType:
		for ; count > 0 && p.err == nil; count-- {
			p.take(p.u64())
		}
	default:
		p.take(count * uint64(valueTypes[kind].Size()))
	}
}

func (p *parser) tensors(count uint64) []Tensor {
	var tensors []Tensor
	seen := map[string]bool{}
	for ; count > 0 && p.err == nil; count-- {
		tensor, err := p.tensor()
		if seen[tensor.Name] {
			err = errors.New("it is listed twice")
		}
		if err != nil {
			p.fail("tensor %q: %w", tensor.Name, err)
		}
		seen[tensor.Name], tensors = true, append(tensors, tensor)
	}
	return tensors
}

func (p *parser) tensor() (tensor Tensor, err error) {
	tensor.Name = p.name()
	rank := p.u32()
	if rank > MaxRank {
		return tensor, fmt.Errorf("rank %d is over the format's limit of %d", rank, MaxRank)
	}
	tensor.Shape = make([]int, rank)
	for i := range slices.Backward(tensor.Shape) {
		tensor.Shape[i] = int(p.u64())
	}
	tensor.Type, tensor.Offset = Type(p.u32()), int64(p.u64())
	tensor.Bytes, err = tensor.Type.Bytes(tensor.Shape)
	return tensor, err
}
