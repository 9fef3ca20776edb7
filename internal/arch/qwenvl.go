package arch

import (
	"cmp"

	"gqtui/internal/nn"
)

// On text, these three compute as the families that they are built on. They follow
// transformers' models/qwen2_5_vl, qwen3_vl and qwen3_vl_moe.
var (
	_ = register[qwen25VL](seeing(qwen2Family, Family{
		Name: "qwen2_5_vl_text", Class: "Qwen2_5_VLTextModel", GGUF: "qwen2vl", About: "Qwen2.5-VL",
		defaults: `{"rms_norm_eps": 1e-5, "max_position_embeddings": 32768, "num_key_value_heads": 8, "rope_theta": 1e6, "max_window_layers": 80}`,
		wrappers: []wrapper{{name: "qwen2_5_vl", class: "Qwen2_5_VLForConditionalGeneration", root: "model.", eye: qwen25Eye}},
	}))
	_ = register[qwen3VL](seeing(qwen3Family, Family{
		Name: "qwen3_vl_text", Class: "Qwen3VLTextModel", GGUF: "qwen3vl", About: "Qwen3-VL",
		defaults: qwen3VLDefaults + `, "head_dim": 128}`,
		wrappers: []wrapper{{name: "qwen3_vl", class: "Qwen3VLForConditionalGeneration", root: newerNesting, eye: qwen3Eye}},
	}))
	_ = register[qwen3VLMoE](seeing(qwen3MoEFamily, Family{
		Name: "qwen3_vl_moe_text", Class: "Qwen3VLMoeTextModel", GGUF: "qwen3vlmoe", About: "Qwen3-VL with experts, which it stores transposed",
		defaults: qwen3VLDefaults + `, "num_experts_per_tok": 4, "decoder_sparse_step": 1}`,
		wrappers: []wrapper{{name: "qwen3_vl_moe", class: "Qwen3VLMoeForConditionalGeneration", root: newerNesting, eye: qwen3Eye}},
	}))
)

const qwen3VLDefaults = `{"rms_norm_eps": 1e-6, "max_position_embeddings": 128000, "rope_theta": 5e5`

func seeing(alone *Family, f Family) Family {
	f.alone, f.mlxType, f.naming, f.ggufLacks, f.mlxLacks = alone, alone.Name, alone.naming, alone.ggufLacks, alone.mlxLacks
	return f
}

type qwen25VL struct{ qwen2 }

func (*qwen25VL) writeGGUF(c *Config, w *keyWriter) { c.Rope.writeSections(w, 16, 24, 24) }

type qwen3VL struct{ qwen3 }

func (*qwen3VL) writeGGUF(c *Config, w *keyWriter) { writeQwen3VL(c, w) }

func writeQwen3VL(c *Config, w *keyWriter) {
	c.Rope.writeSections(w, 24, 20, 20)
	w.count("n_deepstack_layers", len(c.whole.Get("vision_config.deepstack_visual_indexes").Array()))
}

type qwen3VLMoE struct{ qwen3MoE }

func (k *qwen3VLMoE) configure(c *Config, s *settings) error {
	k.Normalize = true // whatever the key says
	err := k.qwen3MoE.configure(c, s)
	c.FeedForward = cmp.Or(s.FeedForward, c.FeedForward)
	return err
}

func (k *qwen3VLMoE) layer(b *builder) nn.Layer {
	m := k.mixture(b)
	if b.IsMultimodal() {
		b.fuseExperts(inHF, Spelling{Transposed: true}, b.path("mlp.experts."), &m.Experts)
	}
	return b.preNormed(b.normedAttention(), m)
}

func (k *qwen3VLMoE) writeGGUF(c *Config, w *keyWriter) {
	k.qwen3MoE.writeGGUF(c, w)
	writeQwen3VL(c, w)
}

func (k *qwen3VLMoE) spellOutForMLX(c *Config, language object) {
	k.spellOutExperts(c, language)
	language["norm_topk_prob"] = true
}
