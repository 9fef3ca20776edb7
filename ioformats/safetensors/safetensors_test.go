package safetensors

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"strings"
	"testing"
)

func file(header string, dataBytes int) []byte {
	return append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), make([]byte, dataBytes)...)
}

func read(data []byte) (*Header, error) { return Read(bytes.NewReader(data), int64(len(data))) }

func TestEncodeThenRead(t *testing.T) {
	header := &Header{Metadata: map[string]string{"note": "a \"quoted\"\nline"}, Tensors: []Tensor{
		{Name: "odd", DType: U8, Shape: []int{3}},
		{Name: "scalar é", DType: F32, Shape: []int{}},
		{Name: "empty", DType: F16, Shape: []int{0, 4}},
		{Name: "nibbles", DType: "F4", Shape: []int{2, 3}},
	}}
	head, size, err := header.Encode()
	if err != nil || len(head)%8 != 0 || size != int64(len(head))+10 {
		t.Fatalf("%d bytes of header, %d in all, error %v", len(head), size, err)
	}
	got, err := read(append(head, make([]byte, 10)...))
	listed := header.Tensors
	header.Tensors = []Tensor{listed[1], listed[2], listed[0], listed[3]} // wide dtypes first
	if err != nil || !reflect.DeepEqual(got, header) {
		t.Fatalf("read %+v, %v; want %+v", got, err, header)
	}
}

const one = `"a":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}`

var malformed = map[string][]byte{
	"too few for a header":              {1, 2, 3},
	"not a safetensors file":            []byte("some text that is long enough"),
	"over the format's limit":           append(binary.LittleEndian.AppendUint64(nil, 1<<40), '{'),
	"inside its header":                 file("{"+one+"}", 8)[:30],
	"expected 70 bytes, found 69":       file("{"+one+"}", 7),
	"longer than its header says":       file("{"+one+"}", 9),
	"not valid JSON":                    file("{"+one+"}x", 8),
	`lists "a" twice`:                   file("{"+one+","+one+"}", 8),
	"must hold only strings":            file(`{"__metadata__":{"n":1}}`, 0),
	`"a": unknown dtype "F128"`:         file(`{"a":{"dtype":"F128","shape":[],"data_offsets":[0,16]}}`, 16),
	`"a": shape [1000 1000] of F32`:     file(`{"a":{"dtype":"F32","shape":[1000,1000],"data_offsets":[0,4]}}`, 4),
	"impossible shape [4294967296 4294": file(`{"a":{"dtype":"U8","shape":[4294967296,4294967296],"data_offsets":[0,0]}}`, 0),
	"impossible shape [-1]":             file(`{"a":{"dtype":"U8","shape":[-1],"data_offsets":[0,1]}}`, 1),
	"needs a shape":                     file(`{"a":{"dtype":"U8"}}`, 0),
	`"b" starts at byte`:                file("{"+one+`,"b":{"dtype":"F32","shape":[1],"data_offsets":[4,8]}}`, 8),
}

func TestMalformed(t *testing.T) {
	for want, data := range malformed {
		if _, err := read(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(file("{"+one+"}", 8))
	for _, data := range malformed {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		header, err := read(data)
		if err != nil {
			return
		}
		for _, tensor := range header.Tensors {
			if tensor.Offset < 0 || tensor.Bytes < 0 || tensor.Offset+tensor.Bytes > int64(len(data)) {
				t.Fatalf("%+v lies outside %d bytes", tensor, len(data))
			}
		}
	})
}
