package ioformats

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// mlxRules write what stock mlx-lm loads.
type mlxRules struct{}

// mlxSettings are the keys of config.json's quantization, for the model or for one module.
type mlxSettings struct {
	GroupSize int    `json:"group_size"`
	Bits      int    `json:"bits"`
	Mode      string `json:"mode"`
}

const affineMode = "affine"

// mlxCatalog has the affine schemes with BF16 scales, and mlxModes has the settings of each by name.
var mlxCatalog, mlxModes = func() ([]*quant.Scheme, map[string]mlxSettings) {
	catalog, modes := slices.Clone(floats), map[string]mlxSettings{}
	add := func(scheme *quant.Scheme, bits int, mode string) {
		catalog, modes[scheme.Name] = append(catalog, scheme), mlxSettings{scheme.Block, bits, mode}
	}
	for _, bits := range affineBits {
		for _, group := range affineGroups {
			add(quant.Affine(bits, group, quant.BF16), bits, affineMode)
		}
	}
	add(quant.MXFP8, 8, "mxfp8")
	add(quant.NVFP4, 4, "nvfp4")
	add(quant.MXFP4, 4, "mxfp4")
	slices.SortStableFunc(catalog, func(a, b *quant.Scheme) int { return cmp.Compare(b.BitsPerWeight(), a.BitsPerWeight()) })
	return catalog, modes
}()

func (mlxRules) catalog() []*quant.Scheme { return mlxCatalog }

func (mlxRules) suffix(c *Checkpoint) string {
	if c.lone {
		return safetensorsSuffix
	}
	return ""
}

// visionRoots begin the names of the tensors that mlx-lm skips in a multimodal model.
var visionRoots = []string{"vision_tower.", "multi_modal_projector."}

func (mlxRules) leftOut(t *Tensor) string {
	if visionName(t) != "" {
		return ""
	}
	return unusedReason(t, "mlx-lm")
}

// visionName returns the name under which a model of a known family can carry its vision part, or "".
func visionName(t *Tensor) string {
	name := strings.TrimPrefix(t.Name, "model.")
	if t.model.Config == nil || !slices.ContainsFunc(visionRoots, func(root string) bool { return strings.HasPrefix(name, root) }) {
		return ""
	}
	return name
}

func (mlxRules) variant(t *Tensor, scheme *quant.Scheme) (*quant.Scheme, error) {
	if settings := mlxModes[scheme.Name]; settings.Mode == affineMode {
		float := t.model.floatType
		if !t.IsQuantized() {
			float = t.Stored()
		}
		scheme = quant.Affine(settings.Bits, settings.GroupSize, float)
	}
	return checkFit(t, scheme)
}

func (mlxRules) unquantizable(t *Tensor) string {
	switch {
	case t.model.lone:
	case visionName(t) != "":
		return "the vision part is carried over unquantized"
	case t.entry != nil, t.IsQuantized():
	case !strings.HasSuffix(t.Name, weightSuffix), len(t.Shape) > 2, t.Role.IsNorm():
		return "mlx-lm quantizes only linear and embedding layers"
	case t.Role == arch.Router, strings.HasSuffix(t.Name, ".router.weight"):
		return "the routers of an unknown family may not be layers that mlx-lm can quantize"
	}
	return ""
}

func (r mlxRules) keeps(t *Tensor) bool {
	if t.Stored().IsFloat() {
		return true
	}
	return r.unquantizable(t) == "" && (mlxModes[t.Stored().Name].Mode == affineMode || slices.Contains(mlxCatalog, t.Stored()))
}

func (mlxRules) fallback(name string) string {
	if settings := mlxModes[name]; settings.Mode == affineMode && settings.GroupSize > affineGroups[0] {
		return quant.Affine(settings.Bits, settings.GroupSize/2, quant.BF16).Name
	}
	return ""
}

func (mlxRules) tensorBytes(t *Tensor, scheme *quant.Scheme) int64 {
	return scheme.Bytes(t.Rows(), t.Cols())
}

func (mlxRules) layout(e Export) (*layout, error) {
	if config := e.Checkpoint.Config; config != nil && !e.isOneFile() {
		if err := config.CheckMLX(); err != nil {
			return nil, fmt.Errorf("%s: %w; choose another target", e.Checkpoint.Path, err)
		}
	}
	b, settings := newBundle(e, "mlx"), object{}
	usual := mlxModes[e.commonest(func(s *quant.Scheme) bool { return !s.IsFloat() }).Name]
	for t, scheme := range e.written() {
		if dtype := t.parts[0].dtype; scheme == nil && slices.Contains(notInMLX, dtype) {
			return nil, fmt.Errorf("MLX cannot load tensor %q, which is %s; use target safetensors", t.Name, dtype)
		}
		p := piece{&b.tensors[t.Index], mlxName(t, scheme), t.Shape, span{0, t.Rows()}}
		b.add(t, p, func() []*output {
			if own := mlxModes[scheme.Name]; own != usual {
				settings[moduleOf(p.name)] = own
			}
			return mlxOutputs(p)
		})
	}
	if len(b.records) > 0 {
		settings["group_size"], settings["bits"], settings["mode"] = usual.GroupSize, usual.Bits, usual.Mode
		b.config["quantization"], b.config["quantization_config"] = settings, settings
	}
	return b.layOut()
}

func mlxName(t *Tensor, scheme *quant.Scheme) string {
	switch {
	case t.entry != nil:
		return t.entry.MLX
	case !t.model.lone && scheme != nil && !scheme.IsFloat():
		return moduleOf(t.Name) + weightSuffix // gpt-oss's experts have no suffix
	}
	return cmp.Or(visionName(t), t.Name)
}

var notInMLX = []safetensors.DType{"F4", "F6_E2M3", "F6_E3M2", "F8_E5M2", "F8_E4M3FNUZ", "F8_E5M2FNUZ", safetensors.F64}

func mlxOutputs(p piece) []*output {
	settings, module := mlxModes[p.scheme.Name], moduleOf(p.name)
	groups := withLast(p.shape, last(p.shape)/settings.GroupSize)
	words := p.plane(p.name, safetensors.U32, withLast(p.shape, last(p.shape)*settings.Bits/32), p.span, dataPlane)
	for _, float := range floats {
		if settings.Mode == affineMode && p.scheme == quant.Affine(settings.Bits, settings.GroupSize, float) {
			return []*output{
				words,
				p.plane(module+".scales", dtypeOf(float), groups, p.span, scalePlane),
				p.plane(module+".biases", dtypeOf(float), groups, p.span, biasPlane),
			}
		}
	}
	return []*output{words, p.plane(module+".scales", safetensors.U8, groups, p.span, scalePlane)}
}
