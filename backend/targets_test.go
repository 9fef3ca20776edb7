package backend_test

import (
	"testing"

	"gqtui/backend"
	"gqtui/internal/testmodel"
)

func TestPlanScoresAsItsExportInEveryTarget(t *testing.T) {
	r := open(t, testmodel.Tiny().Dir(t), 3)
	for _, scheme := range []string{"affine3_g64", "mxfp8", "nvfp4", "int4_asym_tensor", "ternary"} {
		r.checkPlanScoresAsItsExport(r.uniform(scheme))
	}
}

func TestLinkedTensorsShareAGlobalScale(t *testing.T) {
	m := testmodel.Tiny()
	m.Tensor(up).Values = spiked(map[int]float32{100000: 21})
	r := open(t, m.Dir(t), 3)
	p := r.uniform("nvfp4")
	path, _ := r.export(p)
	exported := open(t, path, 1).checkpoint
	for name, shares := range map[string]bool{up: true, "model.layers.1.mlp.gate_proj.weight": true, "model.layers.0.mlp.gate_proj.weight": false} {
		if global := exported.Tensor(name).Weights.Slice(0, 1).GlobalAt(0); (global == 21.0/2688) != shares {
			t.Errorf("%s has the global scale %g", name, global)
		}
	}
	if key := backend.KeyOf(p, r.up(), p.Choice(r.up()).Scheme); key.Target != p.Target() {
		t.Errorf("%+v does not depend on the target", key)
	}
}
