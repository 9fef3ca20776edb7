package target

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/internal/shell"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/ioformats/export"
	"gqtui/quant"
)

// compressedRules write NVFP4 as the compressed-tensors library and vLLM load it.
type compressedRules struct{ safetensorsRules }

var compressedCatalog = append(slices.Clone(checkpoint.Floats), quant.NVFP4Global)

func (compressedRules) catalog() []*quant.Scheme               { return compressedCatalog }
func (compressedRules) suffix(c *checkpoint.Checkpoint) string { return mlxRules{}.suffix(c) }

func (compressedRules) start(*checkpoint.Checkpoint) string              { return quant.NVFP4.Name }
func (compressedRules) linked(t *checkpoint.Tensor) []*checkpoint.Tensor { return t.Linked }

func (compressedRules) commands(e Contents, _ []string) []Command {
	if e.isOneFile() {
		return nil
	}
	return []Command{{"vLLM", shell.Line("vllm", "serve", e.Path)}}
}

func (compressedRules) notes(e Contents) []string {
	if c := e.Checkpoint; c.Config != nil && c.Config.Experts > 0 {
		return []string{"The export is for vLLM only: transformers does not read the global scales of experts."}
	}
	return nil
}

func (compressedRules) variant(t *checkpoint.Tensor, scheme *quant.Scheme) (*quant.Scheme, error) {
	if scheme == t.Stored() && !scheme.IsFloat() {
		scheme = quant.NVFP4Shared // or it would have been kept
	}
	return checkFit(t, scheme)
}

func (compressedRules) unquantizable(t *checkpoint.Tensor) string {
	isEmbedding := t.Role == arch.Embedding || t.Role == arch.Positions || t.Role == arch.LayerEmbedding || t.Entry == nil && strings.Contains(t.Name, "embed")
	switch {
	case !strings.HasSuffix(t.Name, checkpoint.WeightSuffix), len(t.Shape) > 2 && t.Experts() == 0 && !t.IsQuantized():
		return "compressed-tensors quantizes only linear layers"
	case t.Model.Lone:
	case isEmbedding, t.FitsEntry() && !isLinearLayer(t):
		return "compressed-tensors quantizes only linear layers"
	case t.Role == arch.Latent, t.Entry != nil && t.Entry.Need != arch.Run:
		return "vLLM expects latent projections, and what it does not run, unquantized"
	case t.Tower() != "":
		return towerReason
	case t.Role == arch.Router, t.Role == arch.Head, t.Role == arch.Pooler, t.Name == "score.weight":
		return "vLLM expects the head and the routers unquantized"
	case t.Entry == nil && t.Model.Config != nil:
		return "what the family has no place for is carried over unquantized"
	}
	return ""
}

// isLinearLayer reports whether loaders have a module for just this matrix, or for each of its experts.
func isLinearLayer(t *checkpoint.Tensor) bool {
	s := t.Entry.HF
	return t.Spelling.Apart || s.Name == t.Entry.Path && !s.Transposed
}

func (r compressedRules) keeps(t *checkpoint.Tensor) bool {
	if t.Stored().IsFloat() {
		return true
	}
	differs := func(other *checkpoint.Tensor) bool {
		return other.Stored() != t.Stored() || !slices.Equal(other.Globals, t.Globals)
	}
	return t.Stored() == quant.NVFP4Global && r.unquantizable(t) == "" && !slices.ContainsFunc(fused(t, t.Linked), differs)
}

func (compressedRules) tensorBytes(t *checkpoint.Tensor, scheme *quant.Scheme) int64 {
	bytes := scheme.Bytes(t.Rows(), t.Cols())
	if scheme.IsFloat() {
		return bytes
	}
	globals, activations := 1, len(t.ActivationScales)
	if experts := t.Experts(); experts > 0 {
		globals, activations = experts, experts*min(activations, 1)
	} else if scheme == t.Stored() {
		globals = len(t.Globals)
	}
	return bytes + int64(4*(globals+activations))
}

func (r compressedRules) layout(e Contents) (*export.Layout, error) {
	b := newBundle(e, "pt")
	modules := map[bool][]string{} // by whether their activations are quantized
	ignored := []string{}
	for t, scheme := range e.written() {
		if err := r.checkLinked(e, t); err != nil {
			return nil, err
		}
		first := len(b.groups)
		b.addPieces(t, scheme, func(p export.Piece, expert int) []*export.Output {
			modules[t.ActivationScales != nil] = append(modules[t.ActivationScales != nil], checkpoint.ModuleOf(p.Name))
			return dialect.CompressedOutputs(t, p, expert)
		})
		for _, group := range b.groups[first:] {
			if o := group[0]; len(group) == 1 && len(o.Shape) == 2 && t.Role != arch.Embedding && t.Role != arch.LayerEmbedding && strings.HasSuffix(o.Name, checkpoint.WeightSuffix) {
				ignored = append(ignored, ignoring(t, checkpoint.ModuleOf(o.Name))...)
			}
		}
	}
	if !slices.Contains(ignored, "lm_head") {
		ignored = append(ignored, "lm_head") // a tied one has no tensor
	}
	if len(modules) > 0 {
		b.config["quantization_config"] = compressedConfig(modules, unique(ignored))
	}
	return b.place()
}

// ignoring returns the entries of ignore for a module. Loaders match them to their own names for modules, which are
// not the stored ones in a multimodal model or among experts. So those get a pattern for the part that all agree on.
func ignoring(t *checkpoint.Tensor, module string) []string {
	_, inLayer, _ := strings.Cut(module, ".layers.")
	switch {
	case t.Tower() != "":
		return []string{`re:(.*\.)?` + t.Tower() + `\..*`}
	case strings.Contains(module, ".experts.") && t.Layer != arch.NoLayer:
		return []string{module, fmt.Sprintf(`re:.*\.layers\.%d\.\w+\.experts(\..*)?$`, t.Layer)}
	case t.Model.Multimodal && inLayer != "":
		return []string{`re:.*\.layers\.` + regexp.QuoteMeta(inLayer) + `$`}
	}
	return []string{module}
}

func unique(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}

func (compressedRules) checkLinked(e Contents, t *checkpoint.Tensor) error {
	isQuantized := func(t *checkpoint.Tensor) bool { return e.Schemes[t.Index] != nil && !e.Schemes[t.Index].IsFloat() }
	for _, other := range t.Linked {
		if isQuantized(t) && !isQuantized(other) {
			return fmt.Errorf("vLLM fuses %q with %q, so both or neither must be nvfp4", t.Name, other.Name)
		}
	}
	return nil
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
