package arch

import (
	"cmp"

	"gqtui/internal/nn"
)

// These follow transformers' models/qwen3_5 and qwen3_5_moe.
var (
	_ = register[qwen35](deltaFamily(Family{
		Name: "qwen3_5_text", Class: "Qwen3_5ForCausalLM", GGUF: "qwen35", mlxType: "qwen3_5",
		About:    "Qwen3.5 and later: gated delta nets and gated attention; GGUF reorders the value heads, and keeps the MTP block",
		defaults: deltaDefaults + `, "num_key_value_heads": 4}`,
		wrappers: []wrapper{{name: "qwen3_5", class: "Qwen3_5ForConditionalGeneration", root: newerNesting, keepsTowerNames: true, eye: qwen35Eye}},
		naming:   naming{mlxRoot: olderNesting},
	}))
	_ = register[qwen35MoE](deltaFamily(Family{
		Name: "qwen3_5_moe_text", Class: "Qwen3_5MoeForCausalLM", GGUF: "qwen35moe", mlxType: "qwen3_5_moe",
		About:    "The same with experts, and a shared one",
		defaults: deltaDefaults + `, "num_key_value_heads": 2, "num_experts_per_tok": 8, "decoder_sparse_step": 1}`,
		wrappers: []wrapper{{name: "qwen3_5_moe", class: "Qwen3_5MoeForConditionalGeneration", root: newerNesting, keepsTowerNames: true, eye: qwen35Eye}},
		naming:   naming{mlxRoot: olderNesting},
	}))
)

type qwen35 struct{ deltaKeys }

func (k *qwen35) layer(b *builder) nn.Layer {
	return b.preNormed(k.mixer(b, tileValueHeads), b.denseMLP())
}

func (*qwen35) finish(b *builder, _ *nn.Embedding) {
	qwenDraft(b, func() nn.Block { return b.denseMLP() })
}

// tileValueHeads follows GGUF, which puts the first value head of every key head first. A matrix's
// columns are quantized together, so the output's are held in that order, and the other formats move them back.
func tileValueHeads(b *builder, d *nn.GatedDeltaNet) {
	d.Rates = b.matrix(Decay, "linear_attn.in_proj_b", "ssm_beta", d.Count, b.Hidden)
	d.Steps = b.matrix(Decay, "linear_attn.in_proj_a", "ssm_alpha", d.Count, b.Hidden)
	b.joinIn(alsoInGGUF, Spelling{Name: b.ggufPath("attn_qkv_gate.weight")}, 1, d.QKV, d.Gate)
	b.joinIn(alsoInGGUF, Spelling{Name: b.ggufPath("ssm_beta_alpha_cat.weight")}, 1, d.Rates, d.Steps)
	sharing := d.Count / d.KeyCount
	if sharing == 1 {
		return
	}
	tile := func(dim int, weights ...*nn.Param) {
		for _, w := range weights {
			e, first := b.entryOf[w], w.Shape[0]-d.Count*dim
			e.GGUF.Row = func(row int) int {
				if row < first {
					return row
				}
				head := (row - first) / dim
				return first + (head%sharing*d.KeyCount+head/sharing)*dim + (row-first)%dim
			}
			for i, joined := range e.alsoGGUF {
				e.alsoGGUF[i].Row = func(row int) int { return joined.Row(e.GGUF.Row(row)) }
			}
		}
	}
	tile(d.ValueDim, d.QKV, d.Gate, d.Kernel)
	tile(1, d.Rates, d.Steps, d.StepBias, d.LogSpeed)
	output := b.entryOf[d.Output]
	for place := range d.Count {
		head := place%d.KeyCount*sharing + place/d.KeyCount
		d.Order, output.HF.Columns = append(d.Order, nn.Run{From: head * d.ValueDim, Count: d.ValueDim}), append(output.HF.Columns, head)
	}
	output.MLX.Columns = output.HF.Columns
}

// qwenDraft lists the layer that predicts a second token.
func qwenDraft(b *builder, feedForward func() nn.Block) {
	b.idle(func() {
		b.enter(b.Layers, "mtp.layers.0.")
		b.preNormed(b.gatedAttention(), feedForward())
		b.enter(b.Layers, "mtp.")
		b.draftJoint("fc", "pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm")
	})
}

// draftJoint lists what a drafting layer has beyond the usual one.
func (b *builder) draftJoint(projection, embeddingNorm, hiddenNorm, finalNorm string) {
	b.matrix(Draft, projection, "nextn.eh_proj", b.Hidden, 2*b.Hidden)
	b.norm(OtherNorm, embeddingNorm, "nextn.enorm", b.Hidden)
	b.norm(OtherNorm, hiddenNorm, "nextn.hnorm", b.Hidden)
	b.norm(OtherNorm, finalNorm, "nextn.shared_head_norm", b.Hidden)
}

func (k *qwen35) writeGGUF(c *Config, w *keyWriter) {
	k.deltaKeys.writeGGUF(c, w)
	c.Rope.writeSections(w, 11, 11, 10)
}

type qwen35MoE struct {
	qwen35
	sharedExpertKeys
}

func (k *qwen35MoE) configure(c *Config, s *settings) error {
	k.Normalize = true // whatever the key says
	return cmp.Or(k.deltaKeys.configure(c, s), k.configureExperts(c))
}

func (k *qwen35MoE) layer(b *builder) nn.Layer {
	return b.preNormed(k.mixer(b, tileValueHeads), k.feedForward(b))
}

func (k *qwen35MoE) finish(b *builder, _ *nn.Embedding) {
	qwenDraft(b, func() nn.Block { return k.feedForward(b) })
}

func (k *qwen35MoE) writeGGUF(c *Config, w *keyWriter) {
	k.qwen35.writeGGUF(c, w)
	k.writeExperts(w)
}

func (k *qwen35MoE) readGGUF(r *keyReader, s *settings) {
	k.deltaKeys.readGGUF(r, s)
	k.readExperts(r, s)
}

func (k *qwen35MoE) spellOutForMLX(c *Config, language object) {
	k.spellOutExperts(c, language)
	k.deltaKeys.spellOutForMLX(c, language)
	language["norm_topk_prob"] = true
}
