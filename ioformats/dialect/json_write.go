package dialect

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/export"
	"gqtui/ioformats/safetensors"
)

// recordField holds our metadata. It goes in the first tensor's object, since entrenar takes every top-level key for a tensor.
const recordField = "gqtui"

// WriteJSON spells out tensors that are staged as safetensors. Each group is a tensor's codes or values, and then its scales.
func WriteJSON(dst io.Writer, staged io.ReaderAt, groups [][]*export.Output, records map[string]checkpoint.TensorRecord, metadata map[string]string) error {
	w := &jsonWriter{Writer: bufio.NewWriterSize(dst, 1<<20), staged: staged, buffer: make([]byte, 1<<18)}
	w.text("{")
	for i, group := range groups {
		o := group[0]
		if i > 0 {
			w.text(",")
		}
		w.text("\n%s:{\"shape\":%s,", checkpoint.Marshal(o.Name, ""), checkpoint.Marshal(append([]int{}, o.Shape...), ""))
		if form, isInteger := IntegerFormNamed(records[o.Name].Scheme); isInteger {
			w.parameters(form, group)
		} else {
			w.text(`"dtype":"%s",`, o.DType)
		}
		w.numbers("data", o)
		if i == 0 {
			w.text(`,"%s":%s`, recordField, checkpoint.Marshal(metadata, ""))
		}
		w.text("}")
	}
	w.text("\n}\n")
	return errors.Join(w.err, w.Flush())
}

// A jsonWriter keeps its first error.
type jsonWriter struct {
	*bufio.Writer
	staged          io.ReaderAt
	buffer, spelled []byte
	err             error
}

func (w *jsonWriter) text(format string, args ...any) { fmt.Fprintf(w, format, args...) }

func (w *jsonWriter) parameters(form IntegerForm, group []*export.Output) {
	codes, scales := group[0], group[1]
	granularity, mode := `"PerChannel"`, "Symmetric"
	if form.PerTensor {
		granularity = `"PerTensor"`
	} else if scales.Shape[0] != codes.Shape[0] {
		granularity = fmt.Sprintf(`{"PerGroup":%d}`, checkpoint.Product(codes.Shape)/scales.Shape[0])
	}
	w.text(`"params":{`)
	w.numbers("scales", scales)
	w.text(",")
	if form.Symmetric {
		w.text(`"zero_points":[]`)
	} else {
		mode = "Asymmetric"
		w.numbers("zero_points", group[2])
	}
	w.text(`,"granularity":%s,"mode":"%s","bits":%d},`, granularity, mode, form.Bits)
}

func (w *jsonWriter) numbers(key string, o *export.Output) {
	w.text(`"%s":[`, key)
	for at := int64(0); at < o.Bytes && w.err == nil; at += int64(len(w.buffer)) {
		chunk := w.buffer[:min(int64(len(w.buffer)), o.Bytes-at)]
		_, w.err = w.staged.ReadAt(chunk, o.Offset+at)
		if w.spelled = spell(w.spelled[:0], chunk, o.DType); w.spelled == nil {
			w.err = fmt.Errorf("JSON cannot hold the NaN or infinity in tensor %q; use target safetensors", o.Name)
			return
		}
		text := w.spelled
		if at == 0 {
			text = text[1:]
		}
		_, _ = w.Write(text) // Flush reports it
	}
	w.text("]")
}

// HoldsInJSON reports whether the elements of a dtype can be spelled.
func HoldsInJSON(dtype safetensors.DType) bool { return numberFormats[dtype] != nil }
