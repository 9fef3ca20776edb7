package imatrix

import (
	"encoding/binary"
	"math"
	"reflect"
	"strings"
	"testing"

	"gqtui/ioformats/gguf"
)

func sample() *Matrix {
	return &Matrix{Datasets: []string{"text.txt"}, Chunks: 3, ChunkSize: 512, Entries: map[string]Entry{
		"blk.0.attn_q.weight":      {[]float32{1, 2, 3}, []float32{1536}},
		"blk.0.ffn_up_exps.weight": {[]float32{4, 5, 6, 0, 0, 0}, []float32{1536, 0}},
	}}
}

func encoded(tb testing.TB, m *Matrix) []byte {
	tb.Helper()
	data, err := m.Encode()
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func legacy(fields ...any) (data []byte) {
	for _, field := range fields {
		if text, ok := field.(string); ok {
			data = append(le.AppendUint32(data, uint32(len(text))), text...)
		} else {
			data, _ = binary.Append(data, le, field)
		}
	}
	return data
}

var oneEntry = []any{int32(1), "blk.0.attn_q.weight", int32(4), int32(2), []float32{8, 12}}

func TestRoundTrip(t *testing.T) {
	if got, err := Parse(encoded(t, sample())); err != nil || !reflect.DeepEqual(got, sample()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestLegacyWithAndWithoutItsTrailer(t *testing.T) {
	want := &Matrix{Entries: map[string]Entry{"blk.0.attn_q.weight": {[]float32{8, 12}, []float32{4}}}}
	if got, err := Parse(legacy(oneEntry...)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	want.Chunks, want.Datasets = 4, []string{"wiki.txt"}
	if got, err := Parse(legacy(append(oneEntry, int32(4), "wiki.txt")...)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	poisoned := sample()
	poisoned.Entries["blk.0.attn_q.weight"].Sums[1] = float32(math.NaN())
	model, _, _ := new(gguf.Header).Encode()
	whole, old := encoded(t, sample()), legacy(oneEntry...)
	for want, data := range map[string][]byte{
		"not an imatrix, in GGUF":     []byte("Some calibration text, given to the wrong flag."),
		"this GGUF is not an imatrix": model[0],
		"cut short: expected":         whole[:len(whole)-40],
		"cut short in entry 1 of 1":   old[:len(old)-1],
		"not finite":                  encoded(t, poisoned),
		"has no entries":              encoded(t, &Matrix{}),
	} {
		if _, err := Parse(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(encoded(f, sample()))
	f.Add(legacy(append(oneEntry, int32(4), "wiki.txt")...))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(data)
		if err != nil {
			return
		}
		if data, err = m.Encode(); err != nil {
			return // a name that GGUF cannot hold
		}
		if again, err := Parse(data); err != nil || !reflect.DeepEqual(again.Entries, m.Entries) {
			t.Errorf("%+v came back as %+v, %v", m, again, err)
		}
	})
}
