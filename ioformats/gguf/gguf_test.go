package gguf

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
)

var sampleValues = map[string]any{
	"u8": uint8(1), "i16": int16(-2), "f32": float32(0.5), "flag": true, "text": "héllo", "u64": uint64(1 << 40), "f64": 0.1,
	"words": []string{"a", "", strings.Repeat("long", 1<<19)}, "ids": []int32{1, -2}, "none": []float32{},
}

func sample(tb testing.TB, values map[string]any) (*Header, []byte) {
	tb.Helper()
	header := &Header{Tensors: []Tensor{{Name: "a", Type: 8, Shape: []int{3, 32}}, {Name: "b", Type: 0, Shape: []int{8}}}}
	for key, value := range values {
		header.Metadata.Set(key, value)
	}
	head, size, err := header.Encode()
	if err != nil {
		tb.Fatal(err)
	}
	data := make([]byte, size)
	copy(data, bytes.Join(head, nil))
	return header, data
}

func read(data []byte) (*Header, error) { return Read(bytes.NewReader(data), int64(len(data))) }

func TestEncodeThenRead(t *testing.T) {
	want, data := sample(t, sampleValues)
	got, err := read(data)
	if err != nil || !reflect.DeepEqual(got.Tensors, want.Tensors) {
		t.Fatalf("read %+v, %v; want %+v", got, err, want.Tensors)
	}
	if gap := got.Tensors[1].Offset - got.Tensors[0].Offset; gap != 128 {
		t.Errorf("102 bytes were padded to %d, want 128", gap)
	}
	for key, value := range sampleValues {
		if !reflect.DeepEqual(got.Metadata.Get(key), value) {
			t.Errorf("key %s changed", key)
		}
	}
}

func TestEveryCutIsReported(t *testing.T) {
	_, data := sample(t, map[string]any{"words": []string{"a", "b"}, AlignmentKey: uint32(8)})
	for size := range data {
		if _, err := read(data[:size]); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("at %d of %d bytes: %v", size, len(data), err)
		}
	}
}

func TestMalformed(t *testing.T) {
	// With no keys, the first tensor's rank is at byte 33, its row length at 37, its type at 53 and its offset at 57.
	for want, patch := range map[string]struct {
		at    int
		bytes []byte
	}{
		"not a GGUF":            {0, []byte("gguf")},
		"version 1":             {4, []byte{1}},
		"big-endian":            {4, []byte{0, 0, 0, 3}},
		"over the limit":        {13, []byte{1}},
		"limit of 1024":         {30, []byte{1}},
		"rank 5":                {33, []byte{5}},
		"rows of 33":            {37, []byte{33}},
		"impossible shape":      {44, []byte{0x40}},
		"type 4 is retired":     {53, []byte{4}},
		`"a" has offset 32`:     {57, []byte{32}},
		`"a": it is listed twi`: {73, []byte("a")},
	} {
		_, data := sample(t, nil)
		copy(data[patch.at:], patch.bytes)
		if _, err := read(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	_, data := sample(f, map[string]any{"words": []string{"a", "b"}, "ids": []int32{1}, "flag": true})
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		header, err := read(data)
		if err != nil {
			return
		}
		for _, entry := range header.Metadata {
			if entry.Value() == nil {
				t.Fatalf("key %q has no value", entry.Key)
			}
		}
		for _, tensor := range header.Tensors {
			if tensor.Offset < 0 || tensor.Bytes < 0 || tensor.Offset+tensor.Bytes > int64(len(data)) {
				t.Fatalf("%+v lies outside %d bytes", tensor, len(data))
			}
		}
	})
}
