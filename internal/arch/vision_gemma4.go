package arch

import (
	"strings"

	"gqtui/internal/nn"
)

// gemma4Eye follows transformers' models/gemma4. It is only converted, so its blocks just list the tensors.
var gemma4Eye = &eye{
	projector: "gemma4v", activations: []nn.Activation{nn.GELU}, root: "model.", layers: "vision_tower.encoder.layers.",
	naming: naming{names: []string{"input_proj.weight", "input_proj.weight", "_proj.weight", "_proj.linear.weight"}},
	defaults: `{"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 16, "num_attention_heads": 12, "head_dim": 64, "rms_norm_eps": 1e-6,
		"hidden_activation": "gelu_pytorch_tanh", "patch_size": 16, "image_size": 224, "pooling_kernel_size": 3, "position_embedding_size": 10240, "rope_theta": 100}`,
	processor: `{"do_normalize": false}`,
	configure: func(c *Config, k *visionKeys) error {
		c.Sight.Merge = k.Pooling
		return inRange("position_embedding_size", k.AxisLength, maxWidth)
	},
	layer: func(b *builder) nn.Layer {
		layer := b.sandwiched(b.normedAttention(), b.denseMLP())
		for _, site := range layer.Sites() {
			for _, w := range site.Readers {
				if b.variant.(*visionKeys).Clipped {
					b.clipping(b.entryOf[w])
				}
			}
		}
		return layer
	},
	ends: func(b *builder, k *visionKeys) (*nn.Embedding, *nn.Projector) {
		area := k.Patch * k.Patch
		patches := b.add(Embedding, nn.Small, "vision_tower.patch_embedder.input_proj", "v.patch_embd", b.Hidden, 3*area)
		s := &b.entryOf[patches].GGUF
		s.Shape, s.Columns = []int{b.Hidden, 3, k.Patch, k.Patch}, transposition(area, 3)
		b.addBare(Positions, nn.Small, "vision_tower.patch_embedder.position_embedding_table", "v.position_embd.weight", 2, k.AxisLength, b.Hidden)
		if k.Standardize {
			b.addBare(Scale, nn.Small, "vision_tower.std_bias", "v.std_bias", b.Hidden)
			b.addBare(Scale, nn.Small, "vision_tower.std_scale", "v.std_scale", b.Hidden)
		}
		last := b.matrix(Pooler, "embed_vision.embedding_projection", "mm.input_projection", k.outputs, b.Hidden)
		return &nn.Embedding{Patches: patches}, &nn.Projector{Steps: []nn.Step{{Weight: last}}}
	},
	writeGGUF: func(c *Config, _ *visionKeys, w *keyWriter) { w.count("projector.scale_factor", c.Sight.Merge) },
}

// clipping lists the four bounds on a matrix's input and output.
func (b *builder) clipping(e *Entry) {
	module := strings.TrimPrefix(strings.TrimSuffix(e.Path, "linear"+weightSuffix), b.prefix)
	for _, bound := range []string{"input_min", "input_max", "output_min", "output_max"} {
		added := b.entryOf[b.addBare(Scale, nn.Small, module+bound, "", 1)]
		added.HF.Shape, added.GGUF.Name = []int{}, strings.TrimSuffix(e.GGUF.Name, "weight")+bound
	}
}
