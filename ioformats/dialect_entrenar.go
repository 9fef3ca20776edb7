package ioformats

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

const (
	scaleSuffixOfCodes = ".__scale"
	zeroPointSuffix    = ".__zero_point"

	// asymmetricOffset is taken from every asymmetric code, 4-bit ones too, so that it fits an I8.
	asymmetricOffset = 128
)

// An integerForm is what the name of a plain integer scheme says.
type integerForm struct {
	bits                 int
	symmetric, perTensor bool
}

func (f integerForm) scheme() *quant.Scheme { return quant.Int(f.bits, f.symmetric, f.perTensor) }

var integerForms = []integerForm{
	{8, false, false}, {8, true, false}, {8, false, true}, {8, true, true},
	{4, false, false}, {4, true, false}, {4, false, true}, {4, true, true},
}

func integerFormNamed(name string) (integerForm, bool) {
	if i := slices.IndexFunc(integerForms, func(f integerForm) bool { return f.scheme().Name == name }); i >= 0 {
		return integerForms[i], true
	}
	return integerForm{}, false
}

// claimIntegers reads I8 codes with NAME.__scale: each scale serves an equal run of the flattened tensor.
func claimIntegers(p *pool, codes part) (*Tensor, error) {
	scales, ok := p.parts[codes.name+scaleSuffixOfCodes]
	if !ok || codes.dtype != safetensors.I8 {
		return nil, nil
	}
	count, groups := product(codes.shape), product(scales.shape)
	if scales.dtype != safetensors.F32 || groups == 0 || groups > count {
		return nil, mismatch(scales, codes)
	}
	form, zeros, err := p.integerForm(codes.name, scales)
	if err != nil {
		return nil, err
	}
	t := newTensor(codes.name, codes.shape, form.scheme().Name, nil, codes, scales)
	if !form.symmetric {
		t.attach(zeros)
	}
	rows, cols := floatForm(codes.shape)
	run := p.runs[codes.name]
	if run == 0 && count%groups == 0 {
		run = count / groups
	}
	switch {
	case run <= 0 || (count-1)/run+1 != groups:
		return nil, mismatch(scales, codes)
	case form.perTensor:
		t.Weights = repeatedScales(form.scheme(), cols, codes.data, scales.data, zeros.data, rows)
	case run == cols:
		t.Weights = quant.Matrix{Scheme: form.scheme(), Rows: rows, Cols: cols, Data: codes.data, Scales: scales.data, Biases: zeros.data}
	default:
		t.Scheme = strings.Replace(t.Scheme, "channel", fmt.Sprint("g", run), 1)
		t.Weights = decodedRuns(rows, cols, run, codes, scales, zeros)
	}
	return t, nil
}

func (p *pool) integerForm(name string, scales part) (form integerForm, zeros part, err error) {
	zeros, hasZeros := p.parts[name+zeroPointSuffix]
	form, recorded := integerFormNamed(p.records[name].Scheme)
	if !recorded {
		form = integerForm{8, !hasZeros && !strings.EqualFold(p.metadata["method"], "asymmetric"), true}
		if p.metadata["quantization"] == "int4" {
			form.bits = 4
		}
	}
	form.perTensor = form.perTensor && product(scales.shape) == 1
	switch {
	case form.symmetric && hasZeros:
		return form, zeros, errors.New("it is recorded as symmetric, but has zero points")
	case !form.symmetric && !hasZeros:
		return form, zeros, errors.New("it is asymmetric and the file has no zero points, so its values cannot be recovered; " +
			"quantize the original again, or use entrenar's JSON output")
	case hasZeros && (zeros.dtype != safetensors.I32 || product(zeros.shape) != product(scales.shape)):
		return form, zeros, mismatch(zeros, scales)
	}
	return form, zeros, nil
}

// repeatedScales gives every row its copy of a tensor's one scale and zero point.
func repeatedScales(scheme *quant.Scheme, cols int, codes, scale, zero []byte, rows int) quant.Source {
	return view{scheme, rows, cols, func(from, to int) quant.Matrix {
		return quant.Matrix{
			Scheme: scheme, Rows: to - from, Cols: cols,
			Data: codes[from*cols : to*cols], Scales: bytes.Repeat(scale, to-from), Biases: bytes.Repeat(zero, to-from),
		}
	}}
}

func decodedRuns(rows, cols, run int, codes, scales, zeros part) quant.Source {
	return computed(rows, cols, func(dst []float32, row int) {
		first := row * cols / run
		multipliers := multipliersAt(scales, first, (row*cols+cols-1)/run-first+1)
		for col := range dst {
			code, group := int(int8(codes.data[row*cols+col])), (row*cols+col)/run
			if zeros.data != nil {
				code += asymmetricOffset - int(int32(le.Uint32(zeros.data[4*group:])))
			}
			dst[col] = float32(code) * multipliers[group-first]
		}
	})
}

// claimTernary reads four codes a byte with NAME.__scale. Rows are padded, so the shape comes from our record.
func claimTernary(p *pool, codes part) (*Tensor, error) {
	scales, ok := p.parts[codes.name+scaleSuffixOfCodes]
	if !ok || codes.dtype != safetensors.U8 {
		return nil, nil
	}
	record := p.records[codes.name]
	if size, err := safetensors.F32.Bytes(record.Shape); record.Scheme != quant.Ternary.Name || err != nil || size == 0 {
		return nil, fmt.Errorf("it has a scale, but the metadata under %s does not give its scheme and shape", tensorsKey)
	}
	rows, cols := floatForm(record.Shape)
	if scales.dtype != safetensors.F32 || product(scales.shape) != rows || codes.bytes+scales.bytes != quant.Ternary.Bytes(rows, cols) {
		return nil, mismatch(scales, codes)
	}
	m := quant.Matrix{Scheme: quant.Ternary, Rows: rows, Cols: cols, Data: codes.data, Scales: scales.data}
	return newTensor(codes.name, record.Shape, record.Scheme, m, codes, scales), nil
}
