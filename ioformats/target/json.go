package target

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/ioformats/export"
	"gqtui/ioformats/folder"
	"gqtui/quant"
)

// jsonRules write entrenar's JSON. Text has no fixed offsets, so the tensors
// are first staged as for target safetensors, and spelled out at the end.
type jsonRules struct{ safetensorsRules }

func (jsonRules) catalog() []*quant.Scheme             { return integerCatalog }
func (jsonRules) keeps(t *checkpoint.Tensor) bool      { return slices.Contains(integerCatalog, t.Stored()) }
func (jsonRules) suffix(*checkpoint.Checkpoint) string { return folder.JSONSuffix }

// tensorBytes is an estimate, from the usual length of a number and its comma.
func (jsonRules) tensorBytes(t *checkpoint.Tensor, scheme *quant.Scheme) int64 {
	const floatChars = 12
	form, isInteger := dialect.IntegerFormNamed(scheme.Name)
	chars := 3.3
	switch {
	case !isInteger:
		return floatChars * t.Count()
	case form.Bits == 4 && form.Symmetric:
		chars = 2.3
	case form.Bits == 4:
		chars = 5
	}
	if !form.PerTensor {
		chars += floatChars / float64(t.Cols())
	}
	return int64(chars * float64(t.Count()))
}

func (r jsonRules) layout(e Contents) (*export.Layout, error) {
	if e.SplitBytes > 0 {
		return nil, errors.New("target json cannot be split")
	}
	b := r.bundle(e)
	for _, group := range b.groups {
		if o := group[0]; !dialect.HoldsInJSON(o.DType) {
			return nil, fmt.Errorf("JSON cannot hold tensor %q, which is %s; use target safetensors", o.Name, o.DType)
		}
	}
	if err := b.asOneFile(); err != nil {
		return nil, err
	}
	b.FinishedSize = e.Estimate()
	b.Finish = func(dst io.Writer, staged io.ReaderAt) error {
		return dialect.WriteJSON(dst, staged, b.groups, b.records, b.metadata)
	}
	return b.Layout, nil
}
