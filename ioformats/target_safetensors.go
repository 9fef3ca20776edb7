package ioformats

import "gqtui/quant"

// safetensorsRules write Hugging Face's names and layouts.
type safetensorsRules struct{}

func (safetensorsRules) catalog() []*quant.Scheme     { return floats }
func (safetensorsRules) unquantizable(*Tensor) string { return "" }
func (safetensorsRules) keeps(t *Tensor) bool         { return t.Stored().IsFloat() }
func (safetensorsRules) fallback(string) string       { return "" }
func (safetensorsRules) leftOut(*Tensor) string       { return "" }
func (safetensorsRules) suffix(*Checkpoint) string    { return safetensorsSuffix }

func (safetensorsRules) variant(_ *Tensor, scheme *quant.Scheme) (*quant.Scheme, error) {
	return scheme, nil
}

func (safetensorsRules) tensorBytes(t *Tensor, scheme *quant.Scheme) int64 {
	return scheme.Bytes(t.Rows(), t.Cols())
}

func (safetensorsRules) layout(e Export) (*layout, error) {
	b := newBundle(e, "pt")
	for t, scheme := range e.written() {
		b.addPieces(t, scheme, nil)
	}
	return b.layOut()
}
