package quant

import "strings"

// ScaleType returns the float scheme of an affine scheme's scales and biases, and nil for any other scheme.
func (s *Scheme) ScaleType() *Scheme {
	if !strings.HasPrefix(s.Name, "affine") {
		return nil
	}
	for _, float := range []*Scheme{F32, F16, BF16} {
		if format := s.blocks(); format.number == float.number && format.record == format.group {
			return float
		}
	}
	return nil
}

// SameCodes reports whether two schemes are affine, and differ only in the type of their scales.
func SameCodes(a, b *Scheme) bool {
	return a != b && a.Name == b.Name && a.ScaleType() != nil && b.ScaleType() != nil
}

// Recast keeps the codes of src, whose values are given, and rounds its scales and biases to the type of dst's.
func (e *Encoder) Recast(dst *Matrix, src Matrix, values []float32) (Figures, error) {
	copy(dst.Data, src.Data)
	numbers := make([]float32, src.Rows*src.Cols/src.Scheme.Block)
	for _, planes := range [][2][]byte{{dst.Scales, src.Scales}, {dst.Biases, src.Biases}} {
		Matrix{Scheme: src.Scheme.ScaleType(), Rows: 1, Cols: len(numbers), Data: planes[1]}.Decode(numbers)
		if _, err := e.Encode(&Matrix{Scheme: dst.Scheme.ScaleType(), Rows: 1, Cols: len(numbers), Data: planes[0]}, numbers, Options{}); err != nil {
			return Figures{}, err
		}
	}
	decoded := make([]float32, len(values))
	dst.Decode(decoded)
	return Compare(values, decoded), nil
}
