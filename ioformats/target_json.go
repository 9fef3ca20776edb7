package ioformats

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"gqtui/quant"
)

// jsonRules write entrenar's JSON. Text has no fixed offsets, so the tensors
// are first staged as for target safetensors, and spelled out at the end.
type jsonRules struct{ safetensorsRules }

// recordField holds our metadata. It goes in the first tensor's object, since entrenar takes every top-level key for a tensor.
const recordField = "gqtui"

func (jsonRules) catalog() []*quant.Scheme  { return integerCatalog }
func (jsonRules) keeps(t *Tensor) bool      { return slices.Contains(integerCatalog, t.Stored()) }
func (jsonRules) suffix(*Checkpoint) string { return jsonSuffix }

// tensorBytes is an estimate, from the usual length of a number and its comma.
func (jsonRules) tensorBytes(t *Tensor, scheme *quant.Scheme) int64 {
	const floatChars = 12
	form, isInteger := integerFormNamed(scheme.Name)
	chars := 3.3
	switch {
	case !isInteger:
		return floatChars * t.Count()
	case form.bits == 4 && form.symmetric:
		chars = 2.3
	case form.bits == 4:
		chars = 5
	}
	if !form.perTensor {
		chars += floatChars / float64(t.Cols())
	}
	return int64(chars * float64(t.Count()))
}

func (r jsonRules) layout(e Export) (*layout, error) {
	if e.SplitBytes > 0 {
		return nil, errors.New("target json cannot be split")
	}
	b := r.bundle(e)
	for _, group := range b.groups {
		if o := group[0]; numberFormats[o.dtype] == nil {
			return nil, fmt.Errorf("JSON cannot hold tensor %q, which is %s; use target safetensors", o.name, o.dtype)
		}
	}
	if err := b.asOneFile(); err != nil {
		return nil, err
	}
	b.finish, b.finishedSize = b.spellOut, e.Estimate()
	return b.layout, nil
}

func (b *bundle) spellOut(dst io.Writer, staged io.ReaderAt) error {
	w := &jsonWriter{Writer: bufio.NewWriterSize(dst, 1<<20), staged: staged, buffer: make([]byte, 1<<18)}
	w.text("{")
	for i, group := range b.groups {
		o := group[0]
		if i > 0 {
			w.text(",")
		}
		w.text("\n%s:{\"shape\":%s,", marshal(o.name, ""), marshal(append([]int{}, o.shape...), ""))
		if form, isInteger := integerFormNamed(b.records[o.name].Scheme); isInteger {
			w.parameters(form, group)
		} else {
			w.text(`"dtype":"%s",`, o.dtype)
		}
		w.numbers("data", o)
		if i == 0 {
			w.text(`,"%s":%s`, recordField, marshal(b.metadata, ""))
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

func (w *jsonWriter) parameters(form integerForm, group []*output) {
	codes, scales := group[0], group[1]
	granularity, mode := `"PerChannel"`, "Symmetric"
	if form.perTensor {
		granularity = `"PerTensor"`
	} else if scales.shape[0] != codes.shape[0] {
		granularity = fmt.Sprintf(`{"PerGroup":%d}`, product(codes.shape)/scales.shape[0])
	}
	w.text(`"params":{`)
	w.numbers("scales", scales)
	w.text(",")
	if form.symmetric {
		w.text(`"zero_points":[]`)
	} else {
		mode = "Asymmetric"
		w.numbers("zero_points", group[2])
	}
	w.text(`,"granularity":%s,"mode":"%s","bits":%d},`, granularity, mode, form.bits)
}

func (w *jsonWriter) numbers(key string, o *output) {
	w.text(`"%s":[`, key)
	for at := int64(0); at < o.bytes && w.err == nil; at += int64(len(w.buffer)) {
		chunk := w.buffer[:min(int64(len(w.buffer)), o.bytes-at)]
		_, w.err = w.staged.ReadAt(chunk, o.offset+at)
		if w.spelled = spell(w.spelled[:0], chunk, o.dtype); w.spelled == nil {
			w.err = fmt.Errorf("JSON cannot hold the NaN or infinity in tensor %q; use target safetensors", o.name)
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
