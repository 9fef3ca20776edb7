package ioformats

import (
	"testing"

	"gqtui/internal/testmodel"
)

func TestKeepRoundTrips(t *testing.T) {
	c := open(t, testmodel.Tiny().Dir(t))
	for file, target := range map[string]*Target{"x.gguf": GGUF, "x.safetensors": Safetensors, "folder": Safetensors} {
		must(roundTrip(t, exportOf(t, c, target, "keep", file)).Tokenizer())(t)
	}
}
