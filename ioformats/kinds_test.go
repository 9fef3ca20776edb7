package ioformats

import (
	"fmt"
	"testing"

	"gqtui/internal/arch"
	"gqtui/internal/testmodel"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
)

func TestATargetTreatsAKindAlike(t *testing.T) {
	var models []*checkpoint.Checkpoint
	for _, family := range arch.Families() {
		model := testmodel.Family(family)
		model.Add("vision.embed.weight", 256, 256)
		model.Add("vision.proj.weight", 256, 256)
		model.Add("vision.proj.table", 256, 256)
		models = append(models, open(t, model.Dir(t)))
	}
	tiny := open(t, testmodel.Tiny().Dir(t))
	models = append(models, roundTrip(t, exportOf(t, tiny, target.CompressedTensors, "nvfp4", "out")), roundTrip(t, exportOf(t, tiny, target.GGUF, "q4_0", "out.gguf")))
	for _, c := range models {
		for _, target := range target.All() {
			kinds := target.Kinds(c)
			if len(kinds.Firsts) >= len(c.Tensors) {
				t.Errorf("%s has a kind for each tensor of %s", target, c.Path)
			}
			for i, tensor := range c.Tensors {
				if first := kinds.Firsts[kinds.Of[i]]; treatment(target, tensor) != treatment(target, first) {
					t.Fatalf("%s treats %s otherwise than %s", target, tensor.Name, first.Name)
				}
			}
		}
	}
}

func treatment(target *target.Target, t *checkpoint.Tensor) string {
	kept, why := target.Keep(t)
	all := fmt.Sprint(t.Shape, target.LeftOut(t), target.Quantizable(t), kept, why, target.TensorBytes(t, kept))
	for _, asked := range target.Schemes() {
		scheme, why := target.Substitute(t, asked.Name)
		all += fmt.Sprintf("%p %s %d", scheme, why, target.TensorBytes(t, scheme))
	}
	return all
}
