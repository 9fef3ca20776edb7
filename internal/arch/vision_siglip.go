package arch

import (
	"cmp"
	"math"

	"gqtui/internal/nn"
)

const halfNormalized = `{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]`

var siglipNames = []string{"input_layernorm", "layer_norm1", "post_attention_layernorm", "layer_norm2", "o_proj", "out_proj", "up_proj", "fc1", "down_proj", "fc2"}

// idefics3Eye follows transformers' models/idefics3 and smolvlm.
var idefics3Eye = &eye{
	projector: "idefics3", cut: Tiled, activations: []nn.Activation{nn.GELU}, root: "model.", layers: "vision_model.encoder.layers.", naming: naming{names: siglipNames},
	defaults: `{"hidden_size": 1152, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 16, "image_size": 224, "patch_size": 32,
		"hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6, "image_token": 128257}`,
	processor: halfNormalized + `, "resample": 1, "do_image_splitting": true, "size": {"longest_edge": 1456}}`,
	configure: func(c *Config, k *visionKeys) error {
		return k.configureSigLIP(c, func(int) int { return cmp.Or(int(c.whole.Get("scale_factor").Int()), 2) })
	},
	layer: (*builder).siglipLayer,
	ends: func(b *builder, k *visionKeys) (*nn.Embedding, *nn.Projector) {
		embedding, p := b.siglipEnds("vision_model.")
		p.Fold = b.Sight.Merge * b.Sight.Merge
		p.Steps = []nn.Step{{Weight: b.matrix(Pooler, "connector.modality_projection.proj", "mm.model.fc", k.outputs, p.Fold*b.Hidden)}}
		return embedding, p
	},
	writeGGUF: func(c *Config, _ *visionKeys, w *keyWriter) {
		w.count("projector.scale_factor", c.Sight.Merge)
		w.count("preproc_image_size", c.Sight.Size.Most)
	},
}

// gemma3Eye follows transformers' models/siglip and gemma3.
var gemma3Eye = &eye{
	projector: "gemma3", cut: Squeezed, activations: []nn.Activation{nn.GELU}, layers: "vision_tower.vision_model.encoder.layers.", naming: naming{names: siglipNames},
	alsoNames: []string{"vision_tower.vision_model.", "vision_tower."},
	defaults: `{"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12, "image_size": 224, "patch_size": 16,
		"hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6, "image_token": 262144}`,
	processor: halfNormalized + `, "resample": 2}`,
	configure: func(c *Config, k *visionKeys) error {
		tokens := cmp.Or(c.whole.Get("mm_tokens_per_image").Num, 256)
		return k.configureSigLIP(c, func(side int) int { return side / max(int(math.Sqrt(tokens)), 1) })
	},
	layer: (*builder).siglipLayer,
	ends: func(b *builder, k *visionKeys) (*nn.Embedding, *nn.Projector) {
		embedding, p := b.siglipEnds("vision_tower.vision_model.")
		b.centerNorms, b.gainOffset = false, 1
		w := b.addBare(Pooler, nn.Small, "multi_modal_projector.mm_input_projection_weight", "mm.input_projection.weight", k.outputs, b.Hidden)
		b.joinIn(inHF, Spelling{Name: w.Path, Transposed: true}, 1, w)
		b.joinIn(inGGUF, Spelling{Name: b.entryOf[w].GGUF.Name, Transposed: true}, 1, w)
		p.Steps = []nn.Step{{Norm: b.norm(FinalNorm, "multi_modal_projector.mm_soft_emb_norm", "mm.soft_emb_norm", b.Hidden), Weight: w}}
		return embedding, p
	},
	writeGGUF: func(c *Config, _ *visionKeys, w *keyWriter) { w.count("projector.scale_factor", c.Sight.Merge) },
}

// mostPatchesAlong is above any real tile's, and bounds the work for one.
const mostPatchesAlong = 256

func (k *visionKeys) configureSigLIP(c *Config, merge func(side int) int) error {
	s := c.Sight
	c.centerNorms, c.attentionBias, s.Side = true, true, k.Image/k.Patch
	if s.Merge = merge(s.Side); s.Merge > 0 && s.Side%s.Merge != 0 {
		return invalid("its %d patches along an image do not merge by %d", s.Side, s.Merge)
	}
	return inRange("image_size over patch_size", s.Side, mostPatchesAlong)
}

func (b *builder) siglipLayer() nn.Layer { return b.preNormed(b.attention(), b.biasedMLP()) }

func (b *builder) siglipEnds(prefix string) (*nn.Embedding, *nn.Projector) {
	return &nn.Embedding{
		Patches:   b.patches(prefix+"embeddings.patch_embedding", true),
		Positions: b.add(Positions, nn.Small, prefix+"embeddings.position_embedding", "v.position_embd", b.Sight.Side*b.Sight.Side, b.Hidden),
	}, &nn.Projector{Norm: b.norm(FinalNorm, prefix+"post_layernorm", "v.post_ln", b.Hidden)}
}
