package ioformats

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

var (
	affineBits   = []int{8, 6, 5, 4, 3, 2}
	affineGroups = []int{32, 64, 128}
)

// claimMLX reads words of codes with X.scales and X.biases.
func claimMLX(p *pool, codes part) (*Tensor, error) {
	module := moduleOf(codes.name)
	return p.claimWords(codes, module+".scales", module+".biases")
}

// claimOllama reads the same arrays under the names that Ollama's blobs give them.
func claimOllama(p *pool, codes part) (*Tensor, error) {
	return p.claimWords(codes, codes.name+".scale", codes.name+".bias")
}

func (p *pool) claimWords(codes part, scalesName, biasesName string) (*Tensor, error) {
	scales, ok := p.parts[scalesName]
	if !ok || codes.dtype != safetensors.U32 {
		return nil, nil
	}
	if !sameRows(codes, scales) || last(codes.shape)*32%last(scales.shape) != 0 {
		return nil, mismatch(scales, codes)
	}
	groupBits := last(codes.shape) * 32 / last(scales.shape)
	if !scales.isFloat() {
		scheme := map[int]*quant.Scheme{64: quant.NVFP4, 128: quant.MXFP4, 256: quant.MXFP8}[groupBits]
		if scheme == nil || scales.dtype.Bits() != 8 {
			return nil, mismatch(scales, codes)
		}
		return p.microscaled(codes.name, scheme, codes, scales)
	}
	biases, ok := p.parts[biasesName]
	if !ok {
		return nil, fmt.Errorf("its biases, %q, are missing", biasesName)
	}
	if biases.dtype != scales.dtype || !slices.Equal(biases.shape, scales.shape) {
		return nil, mismatch(biases, scales)
	}
	bits, err := p.affineWidth(codes, groupBits)
	if err != nil {
		return nil, err
	}
	m := planes(quant.Affine(bits, groupBits/bits, floatSchemes[scales.dtype]), codes, scales)
	m.Biases = biases.data
	return newTensor(codes.name, withLast(codes.shape, m.Cols), m.Scheme.Name, m, codes, scales, biases), nil
}

// sameRows reports whether two parts that are not empty differ in their last dimension at most.
func sameRows(a, b part) bool {
	return len(a.shape) == len(b.shape) && b.bytes > 0 && slices.Equal(withLast(a.shape, 0), withLast(b.shape, 0))
}

// planes makes a matrix of codes that have one scale for each block.
func planes(scheme *quant.Scheme, codes, scales part) quant.Matrix {
	groups := last(scales.shape)
	return quant.Matrix{Scheme: scheme, Rows: product(scales.shape) / groups, Cols: groups * scheme.Block, Data: codes.data, Scales: scales.data}
}

// affineWidth finds the bits of a code. The stored shapes give only bits times group size.
func (p *pool) affineWidth(codes part, groupBits int) (int, error) {
	candidates := slices.DeleteFunc(slices.Clone(affineBits), func(bits int) bool {
		return groupBits%bits != 0 || !slices.Contains(affineGroups, groupBits/bits)
	})
	if len(candidates) == 0 {
		return 0, fmt.Errorf("its groups take %d bits, which no affine scheme does", groupBits)
	}
	stated := p.statedAffine(codes, candidates)
	if len(candidates) > 1 && stated.Bits == 0 && stated.GroupSize == 0 {
		return 0, errors.New("its shapes fit several bit widths, and neither config.json nor the metadata says which; " +
			"put the model's config.json beside it")
	}
	for _, bits := range candidates {
		if len(candidates) == 1 || cmp.Or(stated.Bits, bits) == bits && cmp.Or(stated.GroupSize, groupBits/bits) == groupBits/bits {
			return bits, nil
		}
	}
	return 0, fmt.Errorf("its shapes give %d bits a group, but its settings say bits %d and group_size %d", groupBits, stated.Bits, stated.GroupSize)
}

// statedAffine returns the most specific settings that there are for a tensor.
func (p *pool) statedAffine(codes part, candidates []int) (stated quantizationSettings) {
	name := codes.name
	if _, err := fmt.Sscanf(p.records[name].Scheme, "affine%d_g%d", &stated.Bits, &stated.GroupSize); err == nil {
		return stated
	}
	if json.Unmarshal(p.modules[moduleOf(name)], &stated) == nil {
		return stated
	}
	if p.config != nil { // as in mlx-lm, the row length that it implies counts for more than its general settings
		entry, _ := p.config.Lookup(name)
		if i := slices.IndexFunc(candidates, func(bits int) bool { return bits*last(entry.Shape) == 32*last(codes.shape) }); i >= 0 {
			return quantizationSettings{Bits: candidates[i]}
		}
	}
	switch blob := p.blobs[name]; {
	case blob.GroupSize != 0:
		return quantizationSettings{GroupSize: blob.GroupSize} // Ollama stamps one width on all of a mixed model
	case blob.Bits != 0:
		return blob
	}
	return p.settings
}
