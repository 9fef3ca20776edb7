package plan

import (
	"strings"
	"testing"

	"gqtui/internal/testmodel"
	"gqtui/ioformats"
	"gqtui/ioformats/checkpoint"
)

const down = "model.layers.1.mlp.down_proj.weight"

func open(t *testing.T, path string) *checkpoint.Checkpoint {
	t.Helper()
	c, err := ioformats.Open(t.Context(), path, ioformats.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func tiny(t *testing.T) *checkpoint.Checkpoint {
	t.Helper()
	return open(t, testmodel.Tiny().Dir(t))
}

// narrow returns a model with a tied head, in which only down's rows fit blocks of 256.
func narrow(t *testing.T, layers int) *checkpoint.Checkpoint {
	t.Helper()
	dims := testmodel.Dims{Layers: layers, Hidden: 64, FFN: 256, Heads: 2, KVHeads: 1, HeadDim: 32, Vocab: 320, Tied: true}
	return open(t, testmodel.Llama(dims).Dir(t))
}

func resolveText(c *checkpoint.Checkpoint, text string) (Plan, error) {
	r, err := Parse("mix.toml", []byte(text))
	if err != nil {
		return Plan{}, err
	}
	return Resolve(c, r)
}

func resolve(t *testing.T, c *checkpoint.Checkpoint, text string) Plan {
	t.Helper()
	p, err := resolveText(c, text)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return p
}

func index(t *testing.T, p Plan, name string) int {
	t.Helper()
	for i, tensor := range p.checkpoint.Tensors {
		if matches(name, tensor.Name) {
			return i
		}
	}
	t.Fatalf("no tensor %s", name)
	return 0
}

// expect checks schemes given as "name=scheme".
func expect(t *testing.T, p Plan, pairs ...string) {
	t.Helper()
	for _, pair := range pairs {
		name, want, _ := strings.Cut(pair, "=")
		if got := p.Choice(index(t, p, name)).Scheme.Name; got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}
