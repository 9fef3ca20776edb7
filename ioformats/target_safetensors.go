package ioformats

import (
	"fmt"
	"slices"
	"strconv"

	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// safetensorsRules write floats as Hugging Face does, and integers as entrenar does.
type safetensorsRules struct{}

var (
	integerCatalog = func() []*quant.Scheme {
		catalog := slices.Clone(floats)
		for _, form := range integerForms {
			catalog = append(catalog, form.scheme())
		}
		return slices.Clip(catalog)
	}()
	safetensorsCatalog = append(integerCatalog, quant.Ternary)
)

var torchTypes = map[*quant.Scheme]string{quant.F32: "float32", quant.F16: "float16", quant.BF16: "bfloat16"}

func (safetensorsRules) catalog() []*quant.Scheme     { return safetensorsCatalog }
func (safetensorsRules) unquantizable(*Tensor) string { return "" }
func (safetensorsRules) keeps(t *Tensor) bool         { return slices.Contains(safetensorsCatalog, t.Stored()) }
func (safetensorsRules) fallback(string) string       { return "" }
func (safetensorsRules) leftOut(*Tensor) string       { return "" }
func (safetensorsRules) suffix(*Checkpoint) string    { return safetensorsSuffix }

func (safetensorsRules) variant(_ *Tensor, scheme *quant.Scheme) (*quant.Scheme, error) {
	return scheme, nil
}

func (safetensorsRules) tensorBytes(t *Tensor, scheme *quant.Scheme) int64 {
	if form, ok := integerFormNamed(scheme.Name); ok && form.perTensor {
		_, scale, zero := scheme.RowBytes(t.Cols())
		return t.Count() + int64(max(t.experts(), 1)*(scale+zero))
	}
	return scheme.Bytes(t.Rows(), t.Cols())
}

func (r safetensorsRules) layout(e Export) (*layout, error) { return r.bundle(e).layOut() }

func (safetensorsRules) bundle(e Export) *bundle {
	b := newBundle(e, "pt")
	for t, scheme := range e.written() {
		b.addPieces(t, scheme, func(p piece, _ int) []*output { return integerOutputs(p) })
	}
	if len(b.records) == 0 { // transformers converts the weights to this type on loading
		dtype := torchTypes[e.commonest((*quant.Scheme).IsFloat)]
		b.config["dtype"], b.config["torch_dtype"] = dtype, dtype
	}
	for _, record := range b.records {
		quantization, method := record.Scheme, "symmetric"
		if form, ok := integerFormNamed(record.Scheme); ok {
			quantization = fmt.Sprint("int", form.bits)
			if !form.symmetric {
				method = "asymmetric"
			}
		}
		b.agree("quantization", quantization)
		b.agree("method", method)
		b.metadata["num_tensors"] = strconv.Itoa(len(b.records))
	}
	return b
}

// agree sets an item of metadata to what all the tensors have in common, or to "mixed".
func (b *bundle) agree(key, value string) {
	if earlier, ok := b.metadata[key]; ok && earlier != value {
		value = "mixed"
	}
	b.metadata[key] = value
}

func integerOutputs(p piece) []*output {
	rows := p.span.to - p.span.from
	form, isInteger := integerFormNamed(p.scheme.Name)
	parameter := func(suffix string, dtype safetensors.DType, pick func(quant.Matrix) []byte) *output {
		if form.perTensor {
			return p.shared(p.name+suffix, dtype, p.span, pick)
		}
		return p.plane(p.name+suffix, dtype, []int{rows}, p.span, pick)
	}
	scales := parameter(scaleSuffixOfCodes, safetensors.F32, scalePlane)
	if !isInteger {
		packed, _, _ := p.scheme.RowBytes(p.cols)
		return []*output{p.plane(p.name, safetensors.U8, []int{rows, packed}, p.span, dataPlane), scales}
	}
	outputs := []*output{p.plane(p.name, safetensors.I8, p.shape, p.span, dataPlane), scales}
	if !form.symmetric {
		outputs = append(outputs, parameter(zeroPointSuffix, safetensors.I32, biasPlane))
	}
	return outputs
}
