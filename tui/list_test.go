package tui

import (
	"fmt"
	"strings"
	"testing"

	"gqtui/internal/testmodel"
)

// layersOfThree has three roles in each layer.
func layersOfThree(t *testing.T, layers int) string {
	t.Helper()
	tensors := make([]testmodel.Tensor, 3*layers)
	for i := range tensors {
		name := fmt.Sprintf("model.layers.%d.mlp.%s_proj.weight", i/3, []string{"gate", "up", "down"}[i%3])
		tensors[i] = testmodel.Tensor{Name: name, Shape: []int{1, 32}}
	}
	return testmodel.File(t, nil, tensors...)
}

func TestTheFlatListScrollsByLayers(t *testing.T) {
	d := explore(t, layersOfThree(t, 30))
	wantSteps := func(key string, want int) {
		t.Helper()
		from := d.list.top
		for range 30 {
			before := d.list.top
			d.keys(key)
			if step := d.list.top - before; step != 0 && step != want || !strings.Contains(d.screen(), "❯") {
				t.Fatalf("%s scrolled by %d, want %d and the cursor in sight:\n%s", key, step, want, d.screen())
			}
		}
		if d.list.top == from {
			t.Fatalf("%s never scrolled", key)
		}
	}
	d.keys("v v home")
	wantSteps("down", 3)
	wantSteps("up", -3)
	d.keys("s")
	d.choose("largest first")
	wantSteps("down", 1)
}

func TestAnExportOfManyTensorsSaysWhereItsCommandIs(t *testing.T) {
	d := explore(t, layersOfThree(t, manyTensors/3+1))
	d.keys("e")
	d.see("slow to work out")
	d.see("--recipe")
	d.keys("enter")
	d.see("Exported")
	d.see("gqtui quantize")
}
