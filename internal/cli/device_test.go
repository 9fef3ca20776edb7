package cli

import (
	"os"
	"strings"
	"testing"

	"gqtui/internal/testmodel"
)

// realMLX is the library that the environment names, before TestMain hides it.
var realMLX = os.Getenv("GQTUI_MLXC")

func TestDoctor(t *testing.T) {
	r := query(t, "doctor", "--backend", "CPU", "--threads", "3")
	r.expect(t, object{"threads": 3})
	r.child("folders").expect(t, object{"hub": os.Getenv("HF_HUB_CACHE")})
	contains(t, r["device"].(string), "cpu")
	contains(t, succeed(t, "doctor").stdout, "portable", "not usable", "mlx-c")
}

func TestWithoutAUsableLibrary(t *testing.T) {
	model := testmodel.Tiny().Dir(t)
	for _, library := range []string{temp(t, "absent.so"), write(t, "libmlxc.so", "not a library")} {
		t.Setenv("GQTUI_MLXC", library)
		fail(t, exitFailed, "mlx-c", "stats", model, "--scheme", "q8_0", "--backend", "mlx")
		contains(t, succeed(t, "stats", model, "--scheme", "q8_0", "--verbose").stderr, "working on cpu")
	}
}

func TestWithMLX(t *testing.T) {
	t.Setenv("GQTUI_MLXC", realMLX)
	status := query(t, "doctor").child("mlx")
	if status["usable"] != true {
		t.Skipf("SKIPPING the MLX device: %v", status["problem"])
	}
	if auto := query(t, "doctor")["device"].(string); strings.HasPrefix(auto, "mlx") != (status["device"] != "cpu") {
		t.Errorf("auto takes %s where MLX runs on %s", auto, status["device"])
	}
	contains(t, query(t, "doctor", "--backend", "mlx")["device"].(string), "mlx")
	ask := []string{"prompt", testmodel.Tiny().Dir(t), "Hi", "--scheme", "affine8_g64", "--method", "nearest", "--exact", "--max-tokens", "4"}
	query(t, append(ask, "--backend", "mlx")...).expect(t, object{"tokens": query(t, append(ask, "--backend", "cpu")...)["tokens"]})
}
