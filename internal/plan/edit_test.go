package plan

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gqtui/internal/testmodel"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

func TestEditsLeaveTheOldPlanAlone(t *testing.T) {
	before := Default(tiny(t), target.GGUF)
	at := index(t, before, down)
	after := before.Set([]int{at}, "q8_0").Step([]int{0}, 1)
	if !before.Equal(Default(before.checkpoint, target.GGUF)) || before.Name() != "q4_k_m" {
		t.Error("an edit changed the plan that it came from")
	}
	if after.Name() != "q4_k_m, edited" || after.Bytes(at) != 256*512/32*34 {
		t.Errorf("%s: %d bytes", after.Name(), after.Bytes(at))
	}
}

func TestStepsVisitOnlyLegalSchemesInOrder(t *testing.T) {
	c := narrow(t, 2)
	for _, target := range target.All() {
		for _, direction := range []int{-1, 1} {
			p := Default(c, target)
			at, norm := index(t, p, "*.up_proj"), index(t, p, "norm")
			for next := p.Step([]int{at, norm}, direction); !next.Equal(p); p, next = next, next.Step([]int{at, norm}, direction) {
				was, now := p.Choice(at), next.Choice(at)
				if now.Reason != "" || (precision(now.Scheme)-precision(was.Scheme))*float64(direction) <= 0 || next.Choice(norm) != p.Choice(norm) {
					t.Fatalf("%s: stepped %+d from %+v to %+v", target, direction, was, now)
				}
			}
		}
	}
	p := resolve(t, c, `scheme = "q8_0"`)
	both := []int{index(t, p, down), index(t, p, "*.up_proj")}
	expect(t, p.Step(both, -1), down+"=q6_k", "*.up_proj=q5_1")
	expect(t, p.Step(both, 1), down+"=bf16")
}

func TestOptionsSayWhyNot(t *testing.T) {
	p := Default(narrow(t, 2), target.GGUF)
	option := func(selection ...int) Option {
		options := p.Options(selection)
		return options[slices.IndexFunc(options, func(o Option) bool { return o.Name == "q4_k" })]
	}
	fits, narrow := index(t, p, down), index(t, p, "*.up_proj")
	if o := option(fits); o.Reason != "" || o.BitsPerWeight != 4.5 {
		t.Errorf("%+v", o)
	}
	if o := option(narrow); !strings.Contains(o.Reason, "256") {
		t.Errorf("%+v", o)
	}
	if o := option(narrow, fits); o.Reason != "" || o.BitsPerWeight != 5 {
		t.Errorf("%+v", o)
	}
}

func TestSwitchingTargetFindsTheNearestScheme(t *testing.T) {
	gguf := resolve(t, tiny(t), `preset = "q4_k_m"
rule = [{match = "*.k_proj", scheme = "keep"}, {match = "*.o_proj", scheme = "mxfp4"}, {match = "*.gate_proj", scheme = "q8_0"}]`)
	mlx := gguf.WithTarget(target.MLX)
	expect(t, mlx, "*.up_proj=affine4_g64", "lm_head=affine6_g64", "*.gate_proj=affine8_g64", "*.o_proj=mxfp4", "*.k_proj=bf16", "norm=bf16")
	if back := mlx.WithTarget(target.GGUF); !back.Equal(gguf) {
		t.Errorf("switching back gives\n%s", back.Recipe().TOML())
	}
	expect(t, gguf.WithTarget(target.Safetensors), "*.up_proj=int4_sym_channel", "*.gate_proj=int8_sym_channel")
	// Fused tensors go together, and stay floats if any of them was kept.
	expect(t, gguf.WithTarget(target.CompressedTensors), "*.up_proj=w4a16_g32", "*.gate_proj=w4a16_g32", "*.q_proj=bf16", "*.v_proj=bf16")
}

func TestSwitchingTargetDoesNotDecodeAQuantizedModel(t *testing.T) {
	c := open(t, testmodel.File(t, map[string]string{"quant_type": "int4", "group_size": "32"},
		testmodel.Tensor{Name: "x.weight", Shape: []int{2, 32}, DType: "U32", Raw: make([]byte, 256)},
		testmodel.Tensor{Name: "x.weight.scale", Shape: []int{2, 8}}, testmodel.Tensor{Name: "x.weight.bias", Shape: []int{2, 8}}))
	expect(t, Stored(c), "x=affine4_g32")
	expect(t, Stored(c).WithTarget(target.GGUF), "x=q4_1")
}

// randomEdits calls check after each of a seeded run of edits.
func randomEdits(c *checkpoint.Checkpoint, check func(Plan)) {
	random := rand.New(rand.NewPCG(1, 2))
	p := Default(c, target.GGUF)
	for range 150 {
		selection := random.Perm(len(c.Tensors))[:1+random.IntN(len(c.Tensors))]
		switch names := targetSchemeNames(p.target); random.IntN(8) {
		case 0:
			p = p.WithTarget(target.All()[random.IntN(len(target.All()))])
		case 1:
			p = p.WithMethod(quant.Nearest)
		case 2, 3:
			p = p.Step(selection, 2*random.IntN(2)-1)
		default:
			p = p.Set(selection, names[random.IntN(len(names))])
		}
		check(p)
	}
}

func TestRecipeResolvesToItsPlan(t *testing.T) {
	var confusable []testmodel.Tensor
	for _, name := range []string{
		"a", "a.weight", "model.a", "b*", "bc", "layers.0.x", "layers.1.x", "layers.1.y.x", "model.layers.0.z", "layers.0.z",
	} {
		confusable = append(confusable, testmodel.Tensor{Name: name, Shape: []int{2, 256}})
	}
	for _, c := range []*checkpoint.Checkpoint{narrow(t, 12), open(t, testmodel.File(t, nil, confusable...))} {
		randomEdits(c, func(p Plan) {
			if text := p.Recipe().TOML(); !resolve(t, c, text).Equal(p) {
				t.Fatalf("another plan comes of\n%s", text)
			}
			flags := p.Recipe()
			flags.Rules = nil
			for _, rule := range p.Recipe().Rules {
				for _, glob := range rule.globs() {
					flags.Rules = append(flags.Rules, Rule{Match: glob, Scheme: rule.Scheme})
				}
			}
			if again, err := Resolve(c, flags); err != nil || !again.Equal(p) {
				t.Fatalf("%v: another plan comes of\n%s", err, p.Command("model", "out"))
			}
		})
	}
}

func TestCommand(t *testing.T) {
	p := resolve(t, narrow(t, 12), `
method = "nearest"
preset = "q4_k_m"
keep.names = ["embed"]
rule = [{match = "*.up_proj", layers = [2, 3, 11], scheme = "q8_0"}]`)
	want := `gqtui quantize 'it'\''s mine' --preset q4_k_m --set embed_tokens=keep --set 'layers.[23].mlp.up_proj=q8_0' ` +
		`--set layers.11.mlp.up_proj=q8_0 --method nearest -o x.gguf`
	if got := p.Command("it's mine", "x.gguf"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
