package arch

import (
	"cmp"

	"github.com/tidwall/gjson"

	"gqtui/internal/nn"
)

// pixtralEye follows transformers' models/pixtral and mistral3. It is only converted, so its blocks just list the tensors.
var pixtralEye = &eye{
	projector: "pixtral", activations: []nn.Activation{nn.SiLU, nn.ExactGELU}, layers: "vision_tower.transformer.layers.",
	naming: naming{
		pairsNeighbours: true, mlxNames: []string{"vision_tower.", "vision_tower.vision_model."},
		names: []string{"input_layernorm", "attention_norm", "post_attention_layernorm", "ffn_norm", "self_attn.", "attention.", "mlp.", "feed_forward."},
	},
	defaults: `{"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 24, "num_attention_heads": 16, "image_size": 1024, "patch_size": 16,
		"hidden_act": "gelu", "layer_norm_eps": 1e-5, "rope_theta": 10000}`,
	processor: `{"image_mean": [0.48145466, 0.4578275, 0.40821073], "image_std": [0.26862954, 0.26130258, 0.27577711]}`,
	configure: func(c *Config, _ *visionKeys) error {
		c.Sight.Merge, c.Sight.Break = cmp.Or(int(c.whole.Get("spatial_merge_size").Int()), 2), "[IMG_BREAK]"
		for key, only := range map[string]string{"vision_feature_layer": "-1", "projector_hidden_act": "gelu"} {
			if value := c.whole.Get(key); value.Type != gjson.Null && value.String() != only {
				return unsupported(key, value.String())
			}
		}
		return nil
	},
	layer: func(b *builder) nn.Layer { return b.preNormed(b.attention(), b.denseMLP()) },
	ends: func(b *builder, k *visionKeys) (*nn.Embedding, *nn.Projector) {
		const prefix = "multi_modal_projector."
		p := &nn.Projector{Norm: b.norm(FinalNorm, prefix+"norm", "mm.input_norm", b.Hidden), Fold: b.Sight.Merge * b.Sight.Merge}
		p.Steps = append([]nn.Step{{Weight: b.matrix(Pooler, prefix+"patch_merger.merging_layer", "mm.patch_merger", b.Hidden, p.Fold*b.Hidden)}},
			b.perceptron([2]string{prefix + "linear_1", prefix + "linear_2"}, [2]string{"mm.1", "mm.2"},
				b.Hidden, k.outputs, k.outputs, b.whole.Get("multimodal_projector_bias").Bool())...)
		return &nn.Embedding{Patches: b.patches("vision_tower.patch_conv", false), Norm: b.norm(OtherNorm, "vision_tower.ln_pre", "v.pre_ln", b.Hidden)}, p
	},
	writeGGUF: func(c *Config, _ *visionKeys, w *keyWriter) { w.count("spatial_merge_size", c.Sight.Merge) },
}
