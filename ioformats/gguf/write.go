package gguf

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// Encode lays the tensors out in order and sets their Offset and Bytes. It
// returns the pieces that begin the file, which share the metadata's memory,
// and the size of the whole file. Padding must read as zeros.
func (h *Header) Encode() (head [][]byte, size int64, err error) {
	alignment, err := h.alignment()
	if err != nil {
		return nil, 0, err
	}
	preamble := le.AppendUint32([]byte(Magic), version)
	preamble = le.AppendUint64(preamble, uint64(len(h.Tensors)))
	head = append(head, le.AppendUint64(preamble, uint64(len(h.Metadata))))
	for _, entry := range h.Metadata {
		head = append(head, appendString(nil, entry.Key), entry.encoded)
	}
	infos, size, err := h.encodeTensors(alignment)
	if err != nil {
		return nil, 0, err
	}
	head = append(head, infos)

	var start int64
	for _, piece := range head {
		start += int64(len(piece))
	}
	start = padded(start, alignment)
	for i := range h.Tensors {
		h.Tensors[i].Offset += start
	}
	return head, start + size, nil
}

func (h *Header) encodeTensors(alignment int64) (infos []byte, dataBytes int64, err error) {
	const usualInfo = 96
	infos, seen := make([]byte, 0, usualInfo*len(h.Tensors)), make(map[string]bool, len(h.Tensors))
	for i := range h.Tensors {
		tensor := &h.Tensors[i]
		if seen[tensor.Name] {
			return nil, 0, fmt.Errorf("two tensors would be named %q", tensor.Name)
		}
		seen[tensor.Name] = true
		if !utf8.ValidString(tensor.Name) {
			return nil, 0, fmt.Errorf("the name %q is not UTF-8", tensor.Name)
		}
		if len(tensor.Name) > MaxNameBytes || len(tensor.Shape) > MaxRank {
			return nil, 0, fmt.Errorf("tensor %q: GGUF holds names of up to %d bytes and up to %d dimensions",
				tensor.Name, MaxNameBytes, MaxRank)
		}
		if tensor.Bytes, err = tensor.Type.Bytes(tensor.Shape); err != nil {
			return nil, 0, fmt.Errorf("tensor %q: %w", tensor.Name, err)
		}
		tensor.Offset = dataBytes
		dataBytes += padded(tensor.Bytes, alignment)

		infos = le.AppendUint32(appendString(infos, tensor.Name), uint32(len(tensor.Shape)))
		for _, dim := range slices.Backward(tensor.Shape) {
			infos = le.AppendUint64(infos, uint64(dim))
		}
		infos = le.AppendUint64(le.AppendUint32(infos, uint32(tensor.Type)), uint64(tensor.Offset))
	}
	return infos, dataBytes, nil
}
