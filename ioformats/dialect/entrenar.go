package dialect

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/export"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

const (
	scaleSuffixOfCodes = ".__scale"
	zeroPointSuffix    = ".__zero_point"

	// asymmetricOffset is taken from every asymmetric code, 4-bit ones too, so that it fits an I8.
	asymmetricOffset = 128
)

// An IntegerForm is what the name of a plain integer scheme says.
type IntegerForm struct {
	Bits                 int
	Symmetric, PerTensor bool
}

// Scheme returns the scheme of the form.
func (f IntegerForm) Scheme() *quant.Scheme { return quant.Int(f.Bits, f.Symmetric, f.PerTensor) }

// IntegerForms lists them all.
var IntegerForms = []IntegerForm{
	{8, false, false}, {8, true, false}, {8, false, true}, {8, true, true},
	{4, false, false}, {4, true, false}, {4, false, true}, {4, true, true},
}

// IntegerFormNamed finds the form of a scheme, if it has one.
func IntegerFormNamed(name string) (IntegerForm, bool) {
	if i := slices.IndexFunc(IntegerForms, func(f IntegerForm) bool { return f.Scheme().Name == name }); i >= 0 {
		return IntegerForms[i], true
	}
	return IntegerForm{}, false
}

// claimIntegers reads I8 codes with NAME.__scale: each scale serves an equal run of the flattened tensor.
func claimIntegers(p *pool, codes checkpoint.Part) (*checkpoint.Tensor, error) {
	scales, ok := p.parts[codes.Name+scaleSuffixOfCodes]
	if !ok || codes.DType != safetensors.I8 {
		return nil, nil
	}
	count, groups := checkpoint.Product(codes.Shape), checkpoint.Product(scales.Shape)
	if scales.DType != safetensors.F32 || groups == 0 || groups > count {
		return nil, mismatch(scales, codes)
	}
	form, zeros, err := p.integerForm(codes.Name, scales)
	if err != nil {
		return nil, err
	}
	t := checkpoint.NewTensor(codes.Name, codes.Shape, form.Scheme().Name, nil, codes, scales)
	if !form.Symmetric {
		t.Attach(zeros)
	}
	rows, cols := checkpoint.FloatForm(codes.Shape)
	run := p.runs[codes.Name]
	if run == 0 && count%groups == 0 {
		run = count / groups
	}
	switch {
	case run <= 0 || (count-1)/run+1 != groups:
		return nil, mismatch(scales, codes)
	case form.PerTensor:
		t.Weights = repeatedScales(form.Scheme(), cols, codes.Data, scales.Data, zeros.Data, rows)
	case run == cols:
		t.Weights = quant.Matrix{Scheme: form.Scheme(), Rows: rows, Cols: cols, Data: codes.Data, Scales: scales.Data, Biases: zeros.Data}
	default:
		t.Scheme = strings.Replace(t.Scheme, "channel", fmt.Sprint("g", run), 1)
		t.Weights = decodedRuns(rows, cols, run, codes, scales, zeros)
	}
	return t, nil
}

func (p *pool) integerForm(name string, scales checkpoint.Part) (form IntegerForm, zeros checkpoint.Part, err error) {
	zeros, hasZeros := p.parts[name+zeroPointSuffix]
	form, recorded := IntegerFormNamed(p.records[name].Scheme)
	if !recorded {
		form = IntegerForm{8, !hasZeros && !strings.EqualFold(p.metadata["method"], "asymmetric"), true}
		if p.metadata["quantization"] == "int4" {
			form.Bits = 4
		}
	}
	form.PerTensor = form.PerTensor && checkpoint.Product(scales.Shape) == 1
	switch {
	case form.Symmetric && hasZeros:
		return form, zeros, errors.New("it is recorded as symmetric, but has zero points")
	case !form.Symmetric && !hasZeros:
		return form, zeros, errors.New("it is asymmetric and the file has no zero points, so its values cannot be recovered; " +
			"quantize the original again, or use entrenar's JSON output")
	case hasZeros && (zeros.DType != safetensors.I32 || checkpoint.Product(zeros.Shape) != checkpoint.Product(scales.Shape)):
		return form, zeros, mismatch(zeros, scales)
	}
	return form, zeros, nil
}

// repeatedScales gives every row its copy of a tensor's one scale and zero point.
func repeatedScales(scheme *quant.Scheme, cols int, codes, scale, zero []byte, rows int) quant.Source {
	return checkpoint.NewView(scheme, rows, cols, func(from, to int) quant.Matrix {
		return quant.Matrix{
			Scheme: scheme, Rows: to - from, Cols: cols,
			Data: codes[from*cols : to*cols], Scales: bytes.Repeat(scale, to-from), Biases: bytes.Repeat(zero, to-from),
		}
	})
}

func decodedRuns(rows, cols, run int, codes, scales, zeros checkpoint.Part) quant.Source {
	return checkpoint.Computed(rows, cols, func(dst []float32, row int) {
		first := row * cols / run
		multipliers := multipliersAt(scales, first, (row*cols+cols-1)/run-first+1)
		for col := range dst {
			code, group := int(int8(codes.Data[row*cols+col])), (row*cols+col)/run
			if zeros.Data != nil {
				code += asymmetricOffset - int(int32(le.Uint32(zeros.Data[4*group:])))
			}
			dst[col] = float32(code) * multipliers[group-first]
		}
	})
}

// claimTernary reads four codes a byte with NAME.__scale. Rows are padded, so the shape comes from our record.
func claimTernary(p *pool, codes checkpoint.Part) (*checkpoint.Tensor, error) {
	scales, ok := p.parts[codes.Name+scaleSuffixOfCodes]
	if !ok || codes.DType != safetensors.U8 {
		return nil, nil
	}
	record := p.records[codes.Name]
	if size, err := safetensors.F32.Bytes(record.Shape); record.Scheme != quant.Ternary.Name || err != nil || size == 0 {
		return nil, fmt.Errorf("it has a scale, but the metadata under %s does not give its scheme and shape", checkpoint.TensorsKey)
	}
	rows, cols := checkpoint.FloatForm(record.Shape)
	if scales.DType != safetensors.F32 || checkpoint.Product(scales.Shape) != rows || codes.Bytes+scales.Bytes != quant.Ternary.Bytes(rows, cols) {
		return nil, mismatch(scales, codes)
	}
	m := quant.Matrix{Scheme: quant.Ternary, Rows: rows, Cols: cols, Data: codes.Data, Scales: scales.Data}
	return checkpoint.NewTensor(codes.Name, record.Shape, record.Scheme, m, codes, scales), nil
}

// IntegerOutputs writes what claimIntegers and claimTernary read.
func IntegerOutputs(p export.Piece) []*export.Output {
	rows := p.Span.To - p.Span.From
	form, isInteger := IntegerFormNamed(p.Scheme.Name)
	parameter := func(suffix string, dtype safetensors.DType, pick func(quant.Matrix) []byte) *export.Output {
		if form.PerTensor {
			return p.Shared(p.Name+suffix, dtype, p.Span, pick)
		}
		return p.Plane(p.Name+suffix, dtype, []int{rows}, p.Span, pick)
	}
	scales := parameter(scaleSuffixOfCodes, safetensors.F32, export.ScalePlane)
	if !isInteger {
		packed, _, _ := p.Scheme.RowBytes(p.Cols)
		return []*export.Output{p.Plane(p.Name, safetensors.U8, []int{rows, packed}, p.Span, export.DataPlane), scales}
	}
	outputs := []*export.Output{p.Plane(p.Name, safetensors.I8, p.Shape, p.Span, export.DataPlane), scales}
	if !form.Symmetric {
		outputs = append(outputs, parameter(zeroPointSuffix, safetensors.I32, export.BiasPlane))
	}
	return outputs
}
