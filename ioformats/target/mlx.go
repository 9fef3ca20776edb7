package target

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/ioformats/export"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

// mlxRules write what stock mlx-lm loads.
type mlxRules struct{}

func (mlxRules) catalog() []*quant.Scheme { return dialect.MLXSchemes }

func (mlxRules) linked(*checkpoint.Tensor) []*checkpoint.Tensor { return nil }

func (mlxRules) start(c *checkpoint.Checkpoint) string {
	if c.Lone {
		return "affine8_g32"
	}
	return "affine4_g64"
}

func (mlxRules) suffix(c *checkpoint.Checkpoint) string {
	if c.Lone {
		return folder.SafetensorsSuffix
	}
	return ""
}

func (mlxRules) translates(*checkpoint.Checkpoint) bool { return true }

func (mlxRules) leftOut(t *checkpoint.Tensor) string {
	if t.Tower() != "" || t.Model.Retrieval() != nil && (t.Role == arch.Pooler || t.Model.Config.BothWays && t.Role != arch.Head) {
		return ""
	}
	if t.Entry != nil && t.Entry.Need == arch.Idle && t.Entry.MLX.Name == "" {
		return "left out: mlx-lm has no use for it"
	}
	return unusedReason(t, "mlx-lm")
}

// float is the model's own wherever its family is known, since one wider tensor makes mlx-lm compute and cache in F32.
// Another family may keep some tensors wider on purpose.
func (mlxRules) float(t *checkpoint.Tensor) *quant.Scheme {
	if isPrecise(t) {
		return t.Stored()
	}
	if t.Model.Config != nil || t.IsQuantized() || t.Weights == nil || t.Model.Base != "" {
		return t.Model.FloatType
	}
	return t.Stored()
}

func isPrecise(t *checkpoint.Tensor) bool {
	return t.FitsEntry() && t.Entry.Precise && t.Stored() == quant.F32
}

func (r mlxRules) variant(t *checkpoint.Tensor, scheme *quant.Scheme) (*quant.Scheme, error) {
	if isPrecise(t) && scheme != quant.F32 {
		return nil, errors.New("mlx-lm keeps it in f32, since rounding it changes the model")
	}
	if settings := dialect.MLXModes[scheme.Name]; settings.Mode == dialect.AffineMode {
		scheme = quant.Affine(settings.Bits, settings.GroupSize, r.float(t))
	}
	return checkFit(t, scheme)
}

func (mlxRules) unquantizable(t *checkpoint.Tensor) string {
	switch {
	case t.Model.Lone:
	case t.Tower() != "" && !t.Sees():
		return towerReason
	case t.Entry != nil && t.Entry.Need == arch.Unused:
		return "no runtime reads it"
	case t.Role == arch.Router && t.Model.Config != nil && !t.Model.Config.Family.QuantizesRouters && !t.IsQuantized():
		return "this family's routers stay floats"
	case t.Entry != nil, t.IsQuantized():
	case !strings.HasSuffix(t.Name, checkpoint.WeightSuffix), len(t.Shape) > 2, t.Role.IsNorm():
		return "mlx-lm quantizes only linear and embedding layers"
	case t.Role == arch.Router, strings.HasSuffix(t.Name, ".router.weight"):
		return "the routers of an unknown family may not be layers that mlx-lm can quantize"
	}
	return ""
}

func (r mlxRules) keeps(t *checkpoint.Tensor) bool {
	switch stored := t.Stored(); {
	case stored.IsFloat():
		return stored == r.float(t) || t.Model.Lone
	case r.unquantizable(t) != "":
		return false
	case dialect.MLXModes[stored.Name].Mode == dialect.AffineMode:
		return t.Model.Lone || stored.ScaleType() == r.float(t)
	default:
		return slices.Contains(dialect.MLXSchemes, stored)
	}
}

func (mlxRules) fallback(name string) string {
	if settings := dialect.MLXModes[name]; settings.Mode == dialect.AffineMode && settings.GroupSize > dialect.AffineGroups[0] {
		return quant.Affine(settings.Bits, settings.GroupSize/2, quant.BF16).Name
	}
	return ""
}

func (mlxRules) tensorBytes(t *checkpoint.Tensor, scheme *quant.Scheme) int64 {
	return scheme.Bytes(t.Rows(), t.Cols())
}

func (mlxRules) layout(e Contents) (*export.Layout, error) {
	if config := e.Checkpoint.Config; config != nil && !e.isOneFile() {
		if err := config.CheckMLX(); err != nil {
			return nil, fmt.Errorf("%s: %w; choose another target", e.Checkpoint.Path, err)
		}
	}
	b, settings := newBundle(e, "mlx"), object{}
	b.spellOut = func(config, language object) {
		e.Checkpoint.Config.SpellOutForMLX(language)
		config["vocab_size"] = e.Checkpoint.Config.Vocab
	}
	usual := dialect.MLXModes[e.commonest(func(s *quant.Scheme) bool { return !s.IsFloat() }).Name]
	for t, scheme := range e.written() {
		if dtype := t.Parts[0].DType; scheme == nil && slices.Contains(notInMLX, dtype) {
			return nil, fmt.Errorf("MLX cannot load tensor %q, which is %s; use target safetensors", t.Name, dtype)
		}
		b.addPieces(t, scheme, func(p export.Piece, _ int) []*export.Output {
			if own := dialect.MLXModes[scheme.Name]; own != usual {
				settings[checkpoint.ModuleOf(p.Name)] = own
			}
			return dialect.MLXOutputs(p)
		})
	}
	if len(b.records) > 0 {
		settings["group_size"], settings["bits"], settings["mode"] = usual.GroupSize, usual.Bits, usual.Mode
		b.config["quantization"], b.config["quantization_config"] = settings, settings
	}
	return b.place()
}

func (mlxRules) spelling(t *checkpoint.Tensor, scheme *quant.Scheme) arch.Spelling {
	s := asStored(t)
	switch {
	case t.FitsEntry() && t.Entry.MLX.Name == "": // an encoder's
		return safetensorsRules{}.spelling(t, scheme)
	case t.FitsEntry():
		return t.Entry.MLX
	case t.Model.Config != nil:
		s.Name = t.Model.Config.TowerNameInMLX(t.Name)
	case !t.Model.Lone && scheme != nil && !scheme.IsFloat():
		s.Name = checkpoint.ModuleOf(t.Name) + checkpoint.WeightSuffix // a stack of experts may have no suffix
	}
	return s
}

var notInMLX = []safetensors.DType{"F4", "F6_E2M3", "F6_E3M2", "F8_E5M2", "F8_E4M3FNUZ", "F8_E5M2FNUZ", safetensors.F64}

func (mlxRules) presetsSpare(*checkpoint.Tensor) bool { return false }
