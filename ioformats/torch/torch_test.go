package torch

import (
	"archive/zip"
	"bytes"
	"fmt"
	"strings"
	"testing"
)

// view pickles a tensor of bytes, in the pickle's text form.
func view(start int, shape, strides []int) string {
	tuple := func(numbers []int) (text string) {
		for _, number := range numbers {
			text += fmt.Sprintf("I%d\n", number)
		}
		return "(" + text + "t"
	}
	return fmt.Sprintf("ctorch._utils\n_rebuild_tensor_v2\n((Vstorage\nctorch\nByteStorage\nV0\nVcpu\nI6\ntQI%d\n%s%sI00\nNtR", start, tuple(shape), tuple(strides))
}

func dict(key, value string) string { return "(V" + key + "\n" + value + "d" }

func archive(tb testing.TB, pickle string, method uint16) []byte {
	tb.Helper()
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for name, content := range map[string]string{"x/data.pkl": pickle + ".", "x/data/0": "abcdef"} {
		record, err := w.CreateHeader(&zip.FileHeader{Name: name, Method: method})
		if err == nil {
			_, err = record.Write([]byte(content))
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		tb.Fatal(err)
	}
	return file.Bytes()
}

func TestViewsOfAStorage(t *testing.T) {
	for want, pickle := range map[string]string{
		"abcdef": dict("w", view(0, []int{2, 3}, []int{3, 1})),
		"adbecf": dict("w", view(0, []int{3, 2}, []int{1, 3})),
		"cde":    "(Vepoch\nI3\nVoptimizer\n(lVmodel\n" + dict("w", view(2, []int{3}, []int{1})) + "d",
		"ff":     dict("w", view(5, []int{2}, []int{0})),
	} {
		file := archive(t, pickle, zip.Store)
		a, err := Read(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			t.Fatal(err)
		}
		data, err := a.Data(a.Tensors[0], file)
		if err != nil || string(data) != want || a.Tensors[0].Name != "w" {
			t.Errorf("got %q, %v; want %q", data, err, want)
		}
		if want == "cde" && &data[0] != &file[bytes.Index(file, []byte(want))] {
			t.Error("contiguous data was copied")
		}
	}
}

func TestWhatIsNotPlainTensorsIsRefused(t *testing.T) {
	whole := dict("w", view(0, []int{6}, []int{1}))
	for want, file := range map[string][]byte{
		`"posix.system"`:     archive(t, "cposix\nsystem\n(Vtrue\ntR", zip.Store),
		"outside its":        archive(t, dict("w", view(1, []int{6}, []int{1})), zip.Store),
		"outside its stor":   archive(t, dict("w", view(0, []int{5}, []int{1 << 62})), zip.Store),
		"not contiguous":     archive(t, dict("w", view(0, []int{1 << 40}, []int{0})), zip.Store),
		`"ema" is not`:       archive(t, dict("ema", whole), zip.Store),
		"no dictionary":      archive(t, view(0, []int{6}, []int{1}), zip.Store),
		"compressed":         archive(t, whole, zip.Deflate),
		"cut short":          archive(t, whole, zip.Store)[:200],
		"pickle cannot be r": archive(t, "\x8e\x00\x00\x00\x00\x00\x00\x00\x01", zip.Store), // asks for 2⁵⁶ bytes
	} {
		if _, err := Read(bytes.NewReader(file), int64(len(file))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzTensor varies what the pickle says of a tensor. The unpickler itself may crash, in its own process.
func FuzzTensor(f *testing.F) {
	file := archive(f, dict("w", view(0, []int{6}, []int{1})), zip.Store)
	a, err := Read(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(int64(0), 3, 2, 1, 3)
	f.Fuzz(func(t *testing.T, start int64, rows, cols, rowStride, colStride int) {
		tensor := Tensor{DType: "U16", Storage: "0", Start: start, Shape: []int{rows, cols}, Strides: []int{rowStride, colStride}}
		if a.copied = maxCopiedBytes - 1<<10; a.check(tensor, int64(len(file))) != nil {
			return
		}
		if data, err := a.Data(tensor, file); err != nil || len(data) != 2*rows*cols || strings.Trim(string(data), "abcdef") != "" {
			t.Errorf("got %q, %v", data, err)
		}
	})
}
