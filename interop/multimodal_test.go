//go:build interop

package interop

import (
	"slices"
	"strings"
	"testing"

	"gqtui/internal/arch"
	"gqtui/internal/testmodel"
)

// Transformers names the tensors so in memory, and mlx-lm looks its overrides up under other names.
func TestAMixUnderAPrefixLoadsInMLX(t *testing.T) {
	slow(t)
	families := arch.Families()
	model := testmodel.Family(families[slices.IndexFunc(families, func(f *arch.Family) bool { return f.Name == "gemma3_text" })])
	mix := []string{"--scheme", "affine4_g64", "--set", "*layers.1.mlp.down_proj=affine6_g32"}
	expected := dequantized(t, quantize(t, model.Dir(t), "mlx", mix...).path)

	model.Config = map[string]any{"model_type": "gemma3", "text_config": model.Config}
	for i, tensor := range model.Tensors {
		model.Tensors[i].Name, model.Tensors[i].Values = strings.Replace(tensor.Name, "model.", "model.language_model.", 1), tensor.Floats()
	}
	checkParities(t, []parity{{"with a prefix", expected, quantize(t, model.Dir(t), "mlx", mix...).path, mlxLimit}})
}
