package arch

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"gqtui/internal/nn"
)

var qwenVisionNaming = naming{
	names:    []string{"input_layernorm", "norm1", "post_attention_layernorm", "norm2", "self_attn.qkv_proj", "attn.qkv", "self_attn.o_proj", "attn.proj"},
	mlxNames: []string{"visual.", "vision_tower."},
}

const (
	qwenVisionDefaults = `{"num_heads": 16, "spatial_merge_size": 2, "temporal_patch_size": 2, "layer_norm_eps": 1e-6, "rope_theta": 10000`
	qwenProcessor      = `{"image_mean": [0.48145466, 0.4578275, 0.40821073], "image_std": [0.26862954, 0.26130258, 0.27577711], "resample": 3,
		"size": {"shortest_edge": 3136, "longest_edge": 1003520}}`
)

// qwen25Eye follows transformers' models/qwen2_5_vl.
var qwen25Eye = &eye{
	projector: "qwen2.5vl_merger", activations: []nn.Activation{nn.SiLU}, layers: "visual.blocks.", naming: qwenVisionNaming, processor: qwenProcessor,
	defaults: qwenVisionDefaults + `, "depth": 32, "hidden_size": 3584, "intermediate_size": 3420, "hidden_act": "silu", "patch_size": 14, "image_size": 560,
		"window_size": 112, "fullatt_block_indexes": [7, 15, 23, 31]}`,
	configure: func(c *Config, k *visionKeys) error {
		c.feedForwardBias = true
		for layer := range c.Layers {
			if len(k.Full) == 0 || k.Full[0] < 0 || slices.Contains(k.Full, layer) != ((layer+1)%(k.Full[0]+1) == 0) {
				return unsupported("fullatt_block_indexes", k.Full)
			}
		}
		if k.Window != 112 { // llama.cpp reads no key for it
			return unsupported("window_size", k.Window)
		}
		return k.checkQwen()
	},
	layer: func(b *builder) nn.Layer {
		a := b.qwenAttention()
		s := &b.entryOf[a.QKV].GGUF
		for _, letter := range []string{"q", "k", "v"} {
			s.Pieces, s.Shape = append(s.Pieces, strings.Replace(s.Name, "qkv", letter, 1)), []int{b.Hidden, b.Hidden}
		}
		return b.preNormed(a, b.denseMLP())
	},
	ends: func(b *builder, k *visionKeys) (*nn.Embedding, *nn.Projector) {
		return &nn.Embedding{Patches: b.patches("visual.patch_embed.proj", false)}, b.qwenMerger(k, "ln_q", "mlp.0", "mlp.2")
	},
	writeGGUF: func(_ *Config, k *visionKeys, w *keyWriter) { w.count("n_wa_pattern", k.Full[0]+1) },
}

// These follow transformers' models/qwen3_vl and qwen3_5. Only the first feeds deeper layers too, which gqtui does not run.
var qwen3Eye, qwen35Eye = newQwen3Eye(ExportOnly, `[8, 16, 24], "image_token": 151655`), newQwen3Eye(Whole, `[], "image_token": 248056`)

func newQwen3Eye(cut Cut, deep string) *eye {
	naming := qwenVisionNaming
	naming.names = append([]string{"up_proj", "linear_fc1", "down_proj", "linear_fc2"}, naming.names...)
	return &eye{
		projector: "qwen3vl_merger", cut: cut, activations: []nn.Activation{nn.GELU}, root: "model.", layers: "visual.blocks.", naming: naming, processor: qwenProcessor,
		defaults: qwenVisionDefaults + `, "depth": 27, "hidden_size": 1152, "intermediate_size": 4304, "hidden_act": "gelu_pytorch_tanh", "patch_size": 16,
			"num_position_embeddings": 2304, "deepstack_visual_indexes": ` + deep + `}`,
		configure: configureQwen3Vision,
		layer:     func(b *builder) nn.Layer { return b.preNormed(b.qwenAttention(), b.biasedMLP()) },
		ends:      (*builder).qwen3Ends,
		writeGGUF: func(c *Config, k *visionKeys, w *keyWriter) {
			w.count("spatial_merge_size", k.Merge)
			w.put("is_deepstack_layers", eachLayer(c.Layers, func(layer int) bool { return slices.Contains(k.Deep, layer) }))
		},
	}
}

func configureQwen3Vision(c *Config, k *visionKeys) error {
	if k.cut == Whole {
		k.Deep = nil // whatever the key says
	}
	c.centerNorms, c.Sight.Side = true, int(math.Sqrt(float64(max(k.Positions, 0))))
	for i, layer := range k.Deep {
		if layer < 0 || layer >= c.Layers || i > 0 && layer <= k.Deep[i-1] {
			return unsupported("deepstack_visual_indexes", k.Deep)
		}
	}
	return cmp.Or(inRange("the root of num_position_embeddings", c.Sight.Side, mostPatchesAlong), inRange("a quarter of a head", c.HeadDim/4, maxCount), k.checkQwen())
}

func (k *visionKeys) checkQwen() error {
	if k.Merge != 2 || k.Frames != 2 {
		return errors.New("a spatial_merge_size or temporal_patch_size other than 2 is not implemented")
	}
	return nil
}

// qwenAttention turns half of each head by a patch's row, and half by its column.
func (b *builder) qwenAttention() *nn.Attention {
	if pairs := b.HeadDim / 4; b.rope == nil {
		b.rope = &nn.Rope{HeadDim: b.HeadDim, Scale: 1}
		for i := range 2 * pairs {
			b.rope.Frequencies, b.rope.Axes = append(b.rope.Frequencies, float32(math.Pow(10000, -float64(i%pairs)/float64(pairs)))), append(b.rope.Axes, 1+i/pairs)
		}
	}
	a := b.fusedAttention()
	biasIf(true, a.QKV, a.Output)
	return a
}

func (b *builder) qwenMerger(k *visionKeys, norm, first, second string) *nn.Projector {
	const prefix = "visual.merger."
	p := &nn.Projector{Norm: b.norm(FinalNorm, prefix+norm, "v.post_ln", b.Hidden), Fold: k.Merge * k.Merge}
	p.Steps = b.perceptron([2]string{prefix + first, prefix + second}, [2]string{"mm.0", "mm.2"}, p.Fold*b.Hidden, p.Fold*b.Hidden, k.outputs, true)
	return p
}

func (b *builder) qwen3Ends(k *visionKeys) (*nn.Embedding, *nn.Projector) {
	merged := k.Merge * k.Merge * b.Hidden
	for i, layer := range k.Deep {
		module, gguf := fmt.Sprintf("visual.deepstack_merger_list.%d.", i), fmt.Sprintf("v.deepstack.%d.", layer)
		b.norm(OtherNorm, module+"norm", gguf+"norm", merged)
		b.perceptron([2]string{module + "linear_fc1", module + "linear_fc2"}, [2]string{gguf + "fc1", gguf + "fc2"}, merged, merged, k.outputs, true)
	}
	return &nn.Embedding{
		Patches:   b.patches("visual.patch_embed.proj", true),
		Positions: b.add(Positions, nn.Small, "visual.pos_embed", "v.position_embd", k.Positions, b.Hidden),
	}, b.qwenMerger(k, "norm", "linear_fc1", "linear_fc2")
}

// interleaveAxes has the language model's rope follow an image's frame, row and column in turn, as in Qwen3.5.
func (r *Rope) interleaveAxes(table *nn.Rope) {
	sections := r.Sections
	if len(sections) < 3 {
		sections = []int32{11, 11, 10}
	}
	table.Axes = make([]int, len(table.Frequencies))
	for i := range table.Axes {
		if i < 3*int(sections[i%3]) {
			table.Axes[i] = i % 3
		}
	}
}
