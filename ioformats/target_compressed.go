package ioformats

import (
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// compressedRules write NVFP4 as the compressed-tensors library and vLLM load it.
type compressedRules struct{}

var compressedCatalog = append(slices.Clone(floats), quant.NVFP4Global)

func (compressedRules) catalog() []*quant.Scheme    { return compressedCatalog }
func (compressedRules) fallback(string) string      { return "" }
func (compressedRules) leftOut(*Tensor) string      { return "" }
func (compressedRules) suffix(c *Checkpoint) string { return mlxRules{}.suffix(c) }

func (compressedRules) variant(t *Tensor, scheme *quant.Scheme) (*quant.Scheme, error) {
	if scheme == t.Stored() && !scheme.IsFloat() {
		scheme = quant.NVFP4Shared // or it would have been kept
	}
	return checkFit(t, scheme)
}

func (compressedRules) unquantizable(t *Tensor) string {
	isEmbedding := t.Role == arch.Embedding || t.Role == arch.Positions || t.entry == nil && strings.Contains(t.Name, "embed")
	switch {
	case !strings.HasSuffix(t.Name, weightSuffix), len(t.Shape) > 2 && t.experts() == 0 && !t.IsQuantized():
		return "compressed-tensors quantizes only linear layers"
	case t.model.lone:
	case isEmbedding, t.entry != nil && t.entry.Transposed:
		return "compressed-tensors quantizes only linear layers"
	case t.Role == arch.Router, t.Role == arch.Head:
		return "vLLM expects the head and the routers unquantized"
	case t.entry == nil && t.model.Config != nil:
		return "the vision part is carried over unquantized"
	}
	return ""
}

func (r compressedRules) keeps(t *Tensor) bool {
	if t.Stored().IsFloat() {
		return true
	}
	differs := func(other *Tensor) bool {
		return other.Stored() != t.Stored() || !slices.Equal(other.globals, t.globals)
	}
	return t.Stored() == quant.NVFP4Global && r.unquantizable(t) == "" && !slices.ContainsFunc(t.linked, differs)
}

func (compressedRules) tensorBytes(t *Tensor, scheme *quant.Scheme) int64 {
	bytes := scheme.Bytes(t.Rows(), t.Cols())
	if scheme.IsFloat() {
		return bytes
	}
	globals, activations := 1, len(t.activationScales)
	if experts := t.experts(); experts > 0 {
		globals, activations = experts, experts*min(activations, 1)
	} else if scheme == t.Stored() {
		globals = len(t.globals)
	}
	return bytes + int64(4*(globals+activations))
}

func (r compressedRules) layout(e Export) (*layout, error) {
	b := newBundle(e, "pt")
	modules := map[bool][]string{} // by whether their activations are quantized
	ignored := []string{}
	for t, scheme := range e.written() {
		if err := r.checkLinked(e, t); err != nil {
			return nil, err
		}
		first := len(b.groups)
		b.addPieces(t, scheme, func(p piece, expert int) []*output {
			modules[t.activationScales != nil] = append(modules[t.activationScales != nil], moduleOf(p.name))
			return compressedOutputs(t, p, expert)
		})
		for _, group := range b.groups[first:] {
			if o := group[0]; len(group) == 1 && len(o.shape) == 2 && t.Role != arch.Embedding && strings.HasSuffix(o.name, weightSuffix) {
				ignored = append(ignored, moduleOf(o.name))
			}
		}
	}
	if !slices.Contains(ignored, "lm_head") {
		ignored = append(ignored, "lm_head") // a tied one has no tensor
	}
	if len(modules) > 0 {
		b.config["quantization_config"] = compressedConfig(modules, ignored)
	}
	return b.layOut()
}

func (compressedRules) checkLinked(e Export, t *Tensor) error {
	isQuantized := func(t *Tensor) bool { return e.Schemes[t.Index] != nil && !e.Schemes[t.Index].IsFloat() }
	for _, other := range t.linked {
		if isQuantized(t) && !isQuantized(other) {
			return fmt.Errorf("vLLM fuses %q with %q, so both or neither must be nvfp4", t.Name, other.Name)
		}
	}
	return nil
}

func compressedOutputs(t *Tensor, p piece, expert int) []*output {
	cols, globalName := last(p.shape), p.name+"_global_scale"
	outputs := []*output{
		p.plane(p.name+"_packed", safetensors.U8, withLast(p.shape, cols/2), p.span, dataPlane),
		p.plane(p.name+"_scale", safetensors.F8E4M3, withLast(p.shape, cols/p.scheme.Block), p.span, scalePlane),
	}
	if p.scheme == t.Stored() {
		outputs = append(outputs, t.divisors(globalName, t.globals, expert))
	} else {
		divisor := func(m quant.Matrix) []byte { return appendFloats(nil, fromDivisor(m.GlobalAt(0))) }
		outputs = append(outputs, p.shared(globalName, safetensors.F32, p.span, divisor))
	}
	if t.activationScales != nil {
		outputs = append(outputs, t.divisors(moduleOf(p.name)+".input_global_scale", t.activationScales, expert))
	}
	return outputs
}

// divisors passes on a source's multipliers: one expert's, if the experts are written apart.
func (t *Tensor) divisors(name string, multipliers []float32, expert int) *output {
	if t.experts() > 0 {
		multipliers = multipliers[min(expert, len(multipliers)-1):][:1]
	}
	for _, stored := range t.parts {
		if stored.name == name && stored.dtype == safetensors.F32 && slices.Equal(stored.shape, []int{len(multipliers)}) &&
			fromDivisor(stored.floats()[0]) == multipliers[0] {
			return &output{part: stored} // inverting twice could change the last bit
		}
	}
	divisors := make([]float32, len(multipliers))
	for i, multiplier := range multipliers {
		divisors[i] = fromDivisor(multiplier)
	}
	return floatOutput(name, divisors...)
}

func compressedConfig(modules map[bool][]string, ignored []string) object {
	const format = "nvfp4-pack-quantized"
	arguments := func(dynamic any) object {
		return object{
			"num_bits": 4, "type": "float", "strategy": "tensor_group", "group_size": quant.NVFP4.Block,
			"symmetric": true, "dynamic": dynamic, "scale_dtype": "torch.float8_e4m3fn",
		}
	}
	groups := object{}
	for _, activations := range []bool{false, true} {
		group := object{"format": format, "targets": []string{"Linear"}, "weights": arguments(false), "input_activations": nil}
		if len(modules) > 1 {
			group["targets"] = modules[activations]
		}
		if activations {
			group["input_activations"] = arguments("local")
		}
		if modules[activations] != nil {
			groups[fmt.Sprint("group_", len(groups))] = group
		}
	}
	return object{
		"quant_method": "compressed-tensors", "format": format, "quantization_status": "compressed",
		"config_groups": groups, "ignore": ignored,
	}
}
