package dialect

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/export"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// claimModelOpt reads X.weight, two codes a byte, with X.weight_scale.
func claimModelOpt(p *pool, codes checkpoint.Part) (*checkpoint.Tensor, error) {
	if !strings.HasSuffix(codes.Name, checkpoint.WeightSuffix) {
		return nil, nil
	}
	return p.claimNibbles(codes.Name, codes)
}

// claimCompressed reads the same arrays where the codes are X.weight_packed.
func claimCompressed(p *pool, codes checkpoint.Part) (*checkpoint.Tensor, error) {
	if !strings.HasSuffix(codes.Name, checkpoint.WeightSuffix+"_packed") {
		return nil, nil
	}
	return p.claimNibbles(strings.TrimSuffix(codes.Name, "_packed"), codes)
}

func (p *pool) claimNibbles(name string, codes checkpoint.Part) (*checkpoint.Tensor, error) {
	scales, ok := p.first(name+"_scale", name+".scale")
	if !ok || codes.DType != safetensors.U8 {
		return nil, nil
	}
	if sameRows(codes, scales) && scales.DType.Bits() == 8 {
		for _, scheme := range []*quant.Scheme{quant.NVFP4, quant.MXFP4} {
			if checkpoint.Last(codes.Shape)*2 == checkpoint.Last(scales.Shape)*scheme.Block {
				return p.microscaled(name, scheme, codes, scales)
			}
		}
	}
	return nil, mismatch(scales, codes)
}

// claimBlocks reads gpt-oss's X_blocks with X_scales.
func claimBlocks(p *pool, codes checkpoint.Part) (*checkpoint.Tensor, error) {
	name, ok := strings.CutSuffix(codes.Name, "_blocks")
	if !ok {
		name, ok = strings.CutSuffix(codes.Name, ".blocks") // as in the original release
	}
	scales, found := p.first(name+"_scales", name+".scales")
	if !ok || !found || codes.DType != safetensors.U8 {
		return nil, nil
	}
	groups := checkpoint.Part{Shape: codes.Shape[:len(codes.Shape)-1]}
	if checkpoint.Last(codes.Shape) != quant.MXFP4.Block/2 || len(groups.Shape) == 0 || !sameRows(groups, scales) ||
		checkpoint.Last(groups.Shape) != checkpoint.Last(scales.Shape) || scales.DType.Bits() != 8 {
		return nil, mismatch(scales, codes)
	}
	return p.microscaled(name, quant.MXFP4, codes, scales)
}

// A scaleSuffix ends the name of a scale for a whole tensor, and turns its value into a multiplier.
type scaleSuffix struct {
	suffix     string
	multiplier func(float32) float32
}

func asIs(multiplier float32) float32     { return multiplier }
func fromDivisor(divisor float32) float32 { return 1 / divisor }

// fromLargest reads MLX's form: the weight that the largest scale and code stand for.
func fromLargest(largest float32) float32 { return largest / (448 * 6) }

// The first of each list that is present wins.
var (
	globalScaleSuffixes = []scaleSuffix{
		{".weight.global_scale", asIs}, {".weight_scale_2", asIs}, {".weight_global_scale", fromDivisor}, {".global_scale", fromLargest},
	}
	activationScaleSuffixes = []scaleSuffix{{".input_scale", asIs}, {".input_global_scale", fromDivisor}}
)

// microscaled makes a tensor of small floats with a scale byte a block, and finds NVFP4's further scales.
func (p *pool) microscaled(name string, scheme *quant.Scheme, codes, scales checkpoint.Part) (t *checkpoint.Tensor, err error) {
	m := planes(scheme, codes, scales)
	t = checkpoint.NewTensor(name, checkpoint.WithLast(scales.Shape, m.Cols), scheme.Name, m, codes, scales)
	if scheme != quant.NVFP4 {
		return t, nil
	}
	if m.Global, err = p.takeScales(t, globalScaleSuffixes); err != nil {
		return nil, err
	}
	if m.Global != nil {
		m.Scheme = quant.NVFP4Global
		t.Weights, t.Globals = m, m.Global
	}
	t.ActivationScales, err = p.takeScales(t, activationScaleSuffixes)
	return t, err
}

// takeScales attaches every such scale to the tensor, and returns the winner as multipliers.
func (p *pool) takeScales(t *checkpoint.Tensor, suffixes []scaleSuffix) (multipliers []float32, err error) {
	for _, s := range suffixes {
		scale, ok := p.parts[checkpoint.ModuleOf(t.Name)+s.suffix]
		if !ok {
			continue
		}
		t.Attach(scale)
		if multipliers == nil {
			if multipliers, err = readMultipliers(scale, t.Shape, s.multiplier); err != nil {
				return nil, err
			}
		}
	}
	return multipliers, nil
}

func readMultipliers(scale checkpoint.Part, shape []int, multiplier func(float32) float32) ([]float32, error) {
	count := checkpoint.Product(scale.Shape)
	if !scale.IsFloat() || count != 1 && (len(shape) != 3 || count != shape[0]) {
		return nil, fmt.Errorf("%q is %s %v; it must be one float, or one for each expert", scale.Name, scale.DType, scale.Shape)
	}
	values := scale.Floats()
	for i, value := range values {
		values[i] = multiplier(value)
		if wide := float64(values[i]); scale.Data != nil && (math.IsNaN(wide) || math.IsInf(wide, 0) || wide < 0) {
			return nil, fmt.Errorf("%q is %g, which cannot be a scale", scale.Name, value)
		}
	}
	return values, nil
}

// CompressedOutputs writes what claimCompressed reads.
func CompressedOutputs(t *checkpoint.Tensor, p export.Piece, expert int) []*export.Output {
	cols, globalName := checkpoint.Last(p.Shape), p.Name+"_global_scale"
	outputs := []*export.Output{
		p.Plane(p.Name+"_packed", safetensors.U8, checkpoint.WithLast(p.Shape, cols/2), p.Span, export.DataPlane),
		p.Plane(p.Name+"_scale", safetensors.F8E4M3, checkpoint.WithLast(p.Shape, cols/p.Scheme.Block), p.Span, export.ScalePlane),
	}
	if p.Scheme == t.Stored() {
		outputs = append(outputs, divisors(t, globalName, t.Globals, expert))
	} else {
		divisor := func(m quant.Matrix) []byte { return checkpoint.AppendFloats(nil, fromDivisor(m.GlobalAt(0))) }
		outputs = append(outputs, p.Shared(globalName, safetensors.F32, p.Span, divisor))
	}
	if t.ActivationScales != nil {
		outputs = append(outputs, divisors(t, checkpoint.ModuleOf(p.Name)+".input_global_scale", t.ActivationScales, expert))
	}
	return outputs
}

// divisors passes on a source's multipliers: one expert's, if the experts are written apart.
func divisors(t *checkpoint.Tensor, name string, multipliers []float32, expert int) *export.Output {
	if t.Experts() > 0 {
		multipliers = multipliers[min(expert, len(multipliers)-1):][:1]
	}
	for _, stored := range t.Parts {
		if stored.Name == name && stored.DType == safetensors.F32 && slices.Equal(stored.Shape, []int{len(multipliers)}) &&
			fromDivisor(stored.Floats()[0]) == multipliers[0] {
			return &export.Output{Part: stored} // inverting twice could change the last bit
		}
	}
	divisors := make([]float32, len(multipliers))
	for i, multiplier := range multipliers {
		divisors[i] = fromDivisor(multiplier)
	}
	return export.FloatOutput(name, divisors...)
}
