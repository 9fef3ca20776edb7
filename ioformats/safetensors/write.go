package safetensors

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
)

// Encode lays the tensors out, wide dtypes first so that each is aligned, and
// sets their Offset and Bytes. It returns the bytes that begin the file, and
// the size of the whole file.
func (h *Header) Encode() (head []byte, size int64, err error) {
	order := make([]*Tensor, len(h.Tensors))
	seen := make(map[string]bool, len(h.Tensors))
	for i := range h.Tensors {
		tensor := &h.Tensors[i]
		if seen[tensor.Name] || tensor.Name == metadataKey {
			return nil, 0, fmt.Errorf("two entries would be named %q", tensor.Name)
		}
		if err := CheckName(tensor.Name); err != nil {
			return nil, 0, err
		}
		if tensor.Bytes, err = tensor.DType.Bytes(tensor.Shape); err != nil {
			return nil, 0, fmt.Errorf("tensor %q: %w", tensor.Name, err)
		}
		seen[tensor.Name], order[i] = true, tensor
	}
	slices.SortStableFunc(order, func(a, b *Tensor) int { return cmp.Compare(b.DType.Bits(), a.DType.Bits()) })

	head = append(make([]byte, prefixBytes, 128*len(order)+prefixBytes), '{')
	if len(h.Metadata) > 0 {
		head = appendJSON(append(head, `"`+metadataKey+`":`...), h.Metadata)
	}
	for _, tensor := range order {
		tensor.Offset = size
		size += tensor.Bytes
		head = appendEntry(head, tensor)
	}
	head = append(head, '}')
	for len(head)%8 != 0 {
		head = append(head, ' ')
	}
	if len(head)-prefixBytes > maxHeaderBytes {
		return nil, 0, fmt.Errorf("a header of %d bytes is over the format's limit of %d; export to a folder, with --split", len(head), maxHeaderBytes)
	}
	binary.LittleEndian.PutUint64(head, uint64(len(head)-prefixBytes))
	for _, tensor := range order {
		tensor.Offset += int64(len(head))
	}
	return head, size + int64(len(head)), nil
}

func appendEntry(head []byte, tensor *Tensor) []byte {
	if head[len(head)-1] != '{' {
		head = append(head, ',')
	}
	head = fmt.Appendf(appendJSON(head, tensor.Name), `:{"dtype":"%s","shape":[`, tensor.DType)
	for i, dim := range tensor.Shape {
		if i > 0 {
			head = append(head, ',')
		}
		head = strconv.AppendInt(head, int64(dim), 10)
	}
	return fmt.Appendf(head, `],"data_offsets":[%d,%d]}`, tensor.Offset, tensor.Offset+tensor.Bytes)
}

func appendJSON[T string | map[string]string](dst []byte, value T) []byte {
	text, _ := json.Marshal(value) // strings always marshal
	return append(dst, text...)
}
