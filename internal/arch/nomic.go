package arch

import (
	"cmp"

	"gqtui/internal/nn"
)

// nomicBERT follows transformers' models/nomic_bert, with the names and keys of the released checkpoints.
var _ = register[nomicBERT](Family{
	Name: "nomic_bert", Class: "NomicBertModel", GGUF: "nomic-bert", About: "Nomic Embed: BERT with a rope and a gated MLP", encodes: true,
	defaults: `{"layer_norm_eps": 1e-12, "max_position_embeddings": 2048, "type_vocab_size": 2, "rope_theta": 1000, "tie_word_embeddings": true}`,
	fixed: object{
		"activation_function": "swiglu", "causal": false, "prenorm": false, "parallel_block": false, "use_rms_norm": false, "moe_every_n_layers": 0,
		"qkv_proj_bias": false, "mlp_fc1_bias": false, "mlp_fc2_bias": false, "rotary_emb_fraction": 1, "rotary_emb_interleaved": false,
		"scale_attn_weights": true,
	},
	naming: naming{root: "nomic_bert.", names: []string{
		"layers.", "encoder.layers.", "embed_tokens", "embeddings.word_embeddings", "self_attn.qkv_proj", "attn.Wqkv", "self_attn.o_proj", "attn.out_proj",
		"up_proj", "fc11", "gate_proj", "fc12", "down_proj", "fc2",
	}},
	ggufLacks: []option{scaledRope},
})

type nomicBERT struct {
	encoderKeys
	Layers       int     `json:"n_layer,omitempty"`
	Hidden       int     `json:"n_embd,omitempty"`
	Heads        int     `json:"n_head,omitempty"`
	Inner        int     `json:"n_inner,omitempty"`
	Trained      int     `json:"max_trained_positions,omitempty"`
	OlderEpsilon float64 `json:"layer_norm_epsilon,omitempty"`
	Base         float64 `json:"rotary_emb_base,omitempty"`
	// It stretches the rope only for texts longer than were trained on, which are cut.
	Stretch *float64 `json:"rotary_scaling_factor,omitempty"`
}

func (k *nomicBERT) rename(s *settings) {
	s.Layers, s.Hidden, s.Heads = cmp.Or(s.Layers, k.Layers), cmp.Or(s.Hidden, k.Hidden), cmp.Or(s.Heads, k.Heads)
	s.FeedForward, s.Context = cmp.Or(s.FeedForward, k.Inner), cmp.Or(k.Trained, s.Context)
	k.encoderKeys.rename(s)
	s.Epsilon = cmp.Or(k.OlderEpsilon, s.Epsilon)
}

func (k *nomicBERT) configure(c *Config, s *settings) error {
	s.Theta = cmp.Or(k.Base, s.Theta)
	return k.encoderKeys.configure(c, s)
}

func (*nomicBERT) layer(b *builder) nn.Layer {
	return b.postNormed(b.fusedAttention(), b.denseMLP(), "norm1", "norm2")
}

func (k *nomicBERT) finish(b *builder, embedding *nn.Embedding) { k.embed(b, embedding, "emb_ln") }
