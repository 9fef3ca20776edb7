package target

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/quant"
)

// A configGroup is the modules that have one scheme.
type configGroup struct {
	scheme      *quant.Scheme
	activations bool // are quantized too
	targets     []string
}

type configGroups []configGroup

func (groups *configGroups) add(t *checkpoint.Tensor, scheme *quant.Scheme, module string) {
	own := configGroup{scheme: scheme, activations: t.ActivationScales != nil && scheme.Name == quant.NVFP4.Name}
	at := slices.IndexFunc(*groups, func(g configGroup) bool { return g.scheme.Name == scheme.Name && g.activations == own.activations })
	if at < 0 {
		at, *groups = len(*groups), append(*groups, own)
	}
	(*groups)[at].targets = append((*groups)[at].targets, namesOf(t, module)...)
}

func (groups configGroups) config(ignored []string) object {
	all, overall := object{}, ""
	for i, g := range groups {
		format, weights := g.weights()
		group := object{"format": format, "targets": []string{"Linear"}, "weights": weights, "input_activations": nil}
		if len(groups) > 1 { // vLLM would match a class before the parts of a fused module
			group["targets"] = unique(g.targets)
		}
		if g.activations {
			_, activations := g.weights()
			group["input_activations"], activations["dynamic"] = activations, "local"
		}
		if all[fmt.Sprint("group_", i)] = group; i > 0 && format != overall {
			format = "mixed-precision"
		}
		overall = format
	}
	return object{"quant_method": "compressed-tensors", "format": overall, "quantization_status": "compressed", "config_groups": all, "ignore": unique(ignored)}
}

func (g configGroup) weights() (format string, arguments object) {
	arguments = object{"num_bits": 8, "type": "float", "strategy": "channel", "symmetric": true, "dynamic": false}
	switch integers := g.scheme.Grouping(); {
	case integers.Bits > 0:
		arguments["num_bits"], arguments["type"], arguments["symmetric"] = integers.Bits, "int", !integers.ZeroPoints
		arguments["strategy"], arguments["group_size"] = "group", integers.Group
		return "pack-quantized", arguments
	case g.scheme == quant.FP8Block:
		arguments["strategy"], arguments["block_structure"] = "block", []int{dialect.FP8Side, dialect.FP8Side}
	case g.scheme != quant.FP8Channel:
		arguments["num_bits"], arguments["scale_dtype"] = 4, "torch.float8_e4m3fn"
		arguments["strategy"], arguments["group_size"] = "tensor_group", quant.NVFP4.Block
		return "nvfp4-pack-quantized", arguments
	}
	return "naive-quantized", arguments
}

// namesOf returns the entries of ignore or of targets for a module. Loaders match them to their own names for modules, which are
// not the stored ones in a multimodal model or among experts. So those get a pattern for the part that all agree on.
func namesOf(t *checkpoint.Tensor, module string) []string {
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
