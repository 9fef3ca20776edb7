package ioformats

import (
	"fmt"
	"math"
	"strings"

	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// claimModelOpt reads X.weight, two codes a byte, with X.weight_scale.
func claimModelOpt(p *pool, codes part) (*Tensor, error) {
	if !strings.HasSuffix(codes.name, weightSuffix) {
		return nil, nil
	}
	return p.claimNibbles(codes.name, codes)
}

// claimCompressed reads the same arrays where the codes are X.weight_packed.
func claimCompressed(p *pool, codes part) (*Tensor, error) {
	if !strings.HasSuffix(codes.name, weightSuffix+"_packed") {
		return nil, nil
	}
	return p.claimNibbles(strings.TrimSuffix(codes.name, "_packed"), codes)
}

func (p *pool) claimNibbles(name string, codes part) (*Tensor, error) {
	scales, ok := p.first(name+"_scale", name+".scale")
	if !ok || codes.dtype != safetensors.U8 {
		return nil, nil
	}
	if sameRows(codes, scales) && scales.dtype.Bits() == 8 {
		for _, scheme := range []*quant.Scheme{quant.NVFP4, quant.MXFP4} {
			if last(codes.shape)*2 == last(scales.shape)*scheme.Block {
				return p.microscaled(name, scheme, codes, scales)
			}
		}
	}
	return nil, mismatch(scales, codes)
}

// claimBlocks reads gpt-oss's X_blocks with X_scales.
func claimBlocks(p *pool, codes part) (*Tensor, error) {
	name, ok := strings.CutSuffix(codes.name, "_blocks")
	if !ok {
		name, ok = strings.CutSuffix(codes.name, ".blocks") // as in the original release
	}
	scales, found := p.first(name+"_scales", name+".scales")
	if !ok || !found || codes.dtype != safetensors.U8 {
		return nil, nil
	}
	groups := part{shape: codes.shape[:len(codes.shape)-1]}
	if last(codes.shape) != quant.MXFP4.Block/2 || len(groups.shape) == 0 || !sameRows(groups, scales) ||
		last(groups.shape) != last(scales.shape) || scales.dtype.Bits() != 8 {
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
func (p *pool) microscaled(name string, scheme *quant.Scheme, codes, scales part) (t *Tensor, err error) {
	m := planes(scheme, codes, scales)
	t = newTensor(name, withLast(scales.shape, m.Cols), scheme.Name, m, codes, scales)
	if scheme != quant.NVFP4 {
		return t, nil
	}
	if m.Global, err = p.takeScales(t, globalScaleSuffixes); err != nil {
		return nil, err
	}
	if m.Global != nil {
		m.Scheme = quant.NVFP4Global
		t.Weights, t.globals = m, m.Global
	}
	t.activationScales, err = p.takeScales(t, activationScaleSuffixes)
	return t, err
}

// takeScales attaches every such scale to the tensor, and returns the winner as multipliers.
func (p *pool) takeScales(t *Tensor, suffixes []scaleSuffix) (multipliers []float32, err error) {
	for _, s := range suffixes {
		scale, ok := p.parts[moduleOf(t.Name)+s.suffix]
		if !ok {
			continue
		}
		t.attach(scale)
		if multipliers == nil {
			if multipliers, err = readMultipliers(scale, t.Shape, s.multiplier); err != nil {
				return nil, err
			}
		}
	}
	return multipliers, nil
}

func readMultipliers(scale part, shape []int, multiplier func(float32) float32) ([]float32, error) {
	count := product(scale.shape)
	if !scale.isFloat() || count != 1 && (len(shape) != 3 || count != shape[0]) {
		return nil, fmt.Errorf("%q is %s %v; it must be one float, or one for each expert", scale.name, scale.dtype, scale.shape)
	}
	values := scale.floats()
	for i, value := range values {
		values[i] = multiplier(value)
		if wide := float64(values[i]); scale.data != nil && (math.IsNaN(wide) || math.IsInf(wide, 0) || wide < 0) {
			return nil, fmt.Errorf("%q is %g, which cannot be a scale", scale.name, value)
		}
	}
	return values, nil
}
