package arch

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"gqtui/internal/nn"
)

// gemma4 follows transformers' models/gemma4.
var _ = register[gemma4](Family{
	Name: "gemma4_text", Class: "Gemma4ForCausalLM", GGUF: "gemma4", mlxType: "gemma4_text",
	About: "Gemma 4: per-layer embeddings, shared keys, heads that vary by layer, experts beside the MLP",
	defaults: gemmaDefaults + `, "max_position_embeddings": 131072, "vocab_size": 262144, "num_attention_heads": 8, "num_key_value_heads": 4,
		"sliding_window": 512, "global_head_dim": 512, "hidden_size_per_layer_input": 256, "vocab_size_per_layer_input": 262144}`,
	activation: nn.GELU,
	ropeExtras: []string{"rope_type"},
	wrappers: []wrapper{
		{name: "gemma4", class: "Gemma4ForConditionalGeneration", root: newerNesting, tied: true, eye: gemma4Eye},
		{name: "gemma4_unified", class: "Gemma4UnifiedForConditionalGeneration", root: newerNesting, tied: true,
			defaults: `{"hidden_size_per_layer_input": 0, "sliding_window": 1024, "max_position_embeddings": 262144}`},
	},
	naming:      naming{mlxNames: []string{".experts.", ".experts.switch_glu."}},
	ggufWindows: true,
	mlxWindows:  func(*Config) bool { return true },
	ggufLacks:   []option{attentionBias, scaledLocalRope, {"a rope_type other than proportional", func(c *Config) bool { return c.Rope.Kind != ropeShare }}},
	mlxLacks: []option{attentionBias, keyOption("other key heads in the global layers without attention_k_eq_v", func(k *gemma4, c *Config) bool {
		return !k.KeysAreValues && k.GlobalKVHeads != c.KVHeads
	})},
})

type gemma4 struct {
	gemma
	layerKeys
	LogitSoftcap  *float32 `json:"final_logit_softcapping"`
	GlobalHeadDim int      `json:"global_head_dim"`
	GlobalKVHeads int      `json:"num_global_key_value_heads"`
	// Later releases of transformers say the same for each global layer.
	Overrides     map[string]gemma4Layer `json:"per_layer_config,omitempty"`
	KeysAreValues bool                   `json:"attention_k_eq_v"`
	Borrowers     int                    `json:"num_kv_shared_layers"`
	WideMLPs      bool                   `json:"use_double_wide_mlp"`
	InputWidth    int                    `json:"hidden_size_per_layer_input"`
	InputVocab    int                    `json:"vocab_size_per_layer_input"`

	HasExperts  bool `json:"enable_moe_block"`
	Experts     int  `json:"num_experts,omitempty"`
	ExpertsUsed int  `json:"top_k_experts,omitempty"`
	ExpertWidth int  `json:"moe_intermediate_size,omitempty"`
}

type gemma4Layer struct {
	HeadDim int `json:"head_dim"`
	KVHeads int `json:"num_key_value_heads"`
}

func (k *gemma4) configure(c *Config, s *settings) error {
	if err := cmp.Or(k.gemma.configure(c, s), k.configureLayers(c, s)); err != nil {
		return err
	}
	c.gainOffset, c.attentionScale, c.logitSoftcap = 0, 1, orZero(k.LogitSoftcap)
	c.localHeadDim, c.HeadDim, c.LocalRope = c.HeadDim, k.GlobalHeadDim, &Rope{Theta: 10000}
	if s.Parameters == nil {
		s.Parameters = &Rope{Full: &Rope{Kind: ropeShare, Theta: 1e6, Partial: 0.25}, Sliding: &Rope{Kind: ropePlain, Theta: 10000}}
	}
	if cmp.Or(s.Scaling, s.Parameters).Full == nil {
		return invalid("the rope has no entry for %s", fullAttention)
	}
	err := cmp.Or(inRange("head_dim", c.localHeadDim, maxCount), inRange("hidden_size_per_layer_input", k.InputWidth+1, maxCount))
	if k.InputWidth > 0 && k.InputVocab < c.Vocab {
		return invalid("vocab_size_per_layer_input = %d is under vocab_size = %d", k.InputVocab, c.Vocab)
	}
	if k.HasExperts {
		return cmp.Or(err, expertKeys{Experts: k.Experts, ExpertsUsed: k.ExpertsUsed}.setExperts(c, k.ExpertWidth))
	}
	return err
}

func (k *gemma4) configureLayers(c *Config, s *settings) error {
	if err := k.setTypes(c.Layers, typeIf(allBut(6), slidingAttention), slidingAttention, fullAttention); err != nil {
		return err
	}
	k.LayerTypes[c.Layers-1] = fullAttention // as transformers insists
	c.window, c.windowed = orZero(s.Window), k.are(slidingAttention)
	if !k.KeysAreValues || k.GlobalKVHeads == 0 {
		k.GlobalKVHeads = c.KVHeads
	}
	if err := k.readOverrides(c); err != nil {
		return err
	}
	owners := c.windowed[:c.Layers-min(max(k.Borrowers, 0), c.Layers)]
	if k.Borrowers < 0 || !slices.Contains(owners, false) || slices.Contains(c.windowed, true) && !slices.Contains(owners, true) {
		return invalid("num_kv_shared_layers = %d leaves a kind of layer with no keys to share", k.Borrowers)
	}
	if k.GlobalKVHeads < 1 || c.Heads%k.GlobalKVHeads != 0 {
		return invalid("num_attention_heads = %d is not a multiple of num_global_key_value_heads = %d", c.Heads, k.GlobalKVHeads)
	}
	return inRange("sliding_window", c.window, math.MaxInt32)
}

// readOverrides takes per_layer_config, if it sets the global layers alike and leaves the others alone.
func (k *gemma4) readOverrides(c *Config) error {
	if k.Overrides == nil {
		return nil
	}
	local, byLayer := gemma4Layer{c.HeadDim, c.KVHeads}, make([]gemma4Layer, c.Layers)
	for key, override := range k.Overrides {
		if layer, err := strconv.Atoi(key); err == nil && layer >= 0 && layer < c.Layers {
			byLayer[layer] = override
		}
	}
	for layer, given := range slices.Backward(byLayer) {
		byLayer[layer] = gemma4Layer{cmp.Or(given.HeadDim, local.HeadDim), cmp.Or(given.KVHeads, local.KVHeads)}
		if c.windowed[layer] && byLayer[layer] != local || !c.windowed[layer] && byLayer[layer] != byLayer[c.Layers-1] {
			return unsupported("per_layer_config", k.Overrides)
		}
	}
	k.GlobalHeadDim, k.GlobalKVHeads, k.Overrides = byLayer[c.Layers-1].HeadDim, byLayer[c.Layers-1].KVHeads, nil
	return nil
}

func (k *gemma4) borrows(c *Config, layer int) bool { return layer >= c.Layers-k.Borrowers }

func (k *gemma4) widthOf(c *Config, layer int) int {
	if k.WideMLPs && k.borrows(c, layer) {
		return 2 * c.FeedForward
	}
	return c.FeedForward
}

func (k *gemma4) headsOf(c *Config, layer int) nn.Heads {
	if c.windowed[layer] {
		return nn.Heads{Count: c.Heads, KeyCount: c.KVHeads, KeyDim: c.localHeadDim, ValueDim: c.localHeadDim}
	}
	return nn.Heads{Count: c.Heads, KeyCount: k.GlobalKVHeads, KeyDim: c.HeadDim, ValueDim: c.HeadDim}
}

func (k *gemma4) layer(b *builder) nn.Layer {
	layer := b.sandwiched(k.attention(b), b.mlp("mlp", "", k.widthOf(b.Config, b.layer)))
	if fed := layer[1]; k.HasExperts {
		dense := &nn.Normed{Before: fed.Before, Block: fed.Block, After: b.norm(PostFeedForwardNorm, "post_feedforward_layernorm_1", "post_ffw_norm_1", b.Hidden)}
		routed := &nn.Normed{Block: k.mixture(b), After: b.norm(PostFeedForwardNorm, "post_feedforward_layernorm_2", "post_ffw_norm_2", b.Hidden)}
		fed.Before, fed.Block = nil, nn.Sum{dense, routed}
	}
	if k.InputWidth > 0 {
		layer = append(layer, b.residual(nil, &nn.PerLayerInput{
			Gate: b.matrix(LayerInput, "per_layer_input_gate", "inp_gate", k.InputWidth, b.Hidden),
			Down: b.matrix(LayerInput, "per_layer_projection", "proj", b.Hidden, k.InputWidth), Activation: b.activation,
		}, b.norm(OtherNorm, "post_per_layer_input_norm", "post_norm", b.Hidden)))
	}
	layer[len(layer)-1].Scale = b.addBare(Scale, nn.Small, "layer_scalar", "layer_output_scale.weight", 1)
	return layer
}

func (k *gemma4) attention(b *builder) *nn.Attention {
	a := b.bareAttention(k.headsOf(b.Config, b.layer))
	a.Query, a.QueryNorm, a.ValueNorm = b.projection(Query, a.Count, a.KeyDim), b.queryNorm(a.KeyDim), b.bareNorm(a.ValueDim)
	biasIf(b.attentionBias, a.Output)
	own := func() (key, value *nn.Param, norm *nn.Norm) {
		if key = b.projection(Key, a.KeyCount, a.KeyDim); b.isWindowed() || !k.KeysAreValues {
			value = b.projection(Value, a.KeyCount, a.ValueDim)
		}
		return key, value, b.keyNorm(a.KeyDim)
	}
	if !k.borrows(b.Config, b.layer) {
		a.Key, a.Value, a.KeyNorm = own()
		b.attentions = append(b.attentions, a)
		return a
	}
	b.idle(func() { own() }) // the releases have them
	for _, earlier := range b.attentions {
		if earlier.Window == a.Window {
			a.Lender = earlier
		}
	}
	b.lenders = append(b.lenders, a.Lender)
	return a
}

func (k *gemma4) mixture(b *builder) *nn.Mixture {
	m := b.route("router.proj", b.mlp("experts", "_exps", b.Experts, b.ExpertWidth))
	m.Norm = b.norm(FeedForwardNorm, "pre_feedforward_layernorm_2", "pre_ffw_norm_2", b.Hidden)
	m.Router.Norm, m.InputScale = b.bareNorm(b.Hidden), nn.InverseRoot(b.Hidden)
	m.Router.Norm.Gain = b.addBare(Scale, nn.Gain, "router.scale", "ffn_gate_inp.scale", b.Hidden)
	m.ExpertScales = b.addBare(Scale, nn.Small, "router.per_expert_scale", "ffn_down_exps.scale", b.Experts)
	b.fuseExperts(inHF, Spelling{}, b.path("experts."), &m.Experts)
	for _, w := range []*nn.Param{m.Experts.Gate, m.Experts.Up} {
		*alsoInGGUF(b.entryOf[w]) = b.entryOf[w].GGUF
	}
	b.joinIn(inGGUF, Spelling{Name: b.ggufPath("ffn_gate_up_exps.weight")}, 1, m.Experts.Gate, m.Experts.Up)
	return m
}

func (k *gemma4) finish(b *builder, embedding *nn.Embedding) {
	nn.Lend(slices.DeleteFunc(b.attentions, func(a *nn.Attention) bool { return !slices.Contains(b.lenders, a) })...)
	if width := b.Layers * k.InputWidth; width > 0 {
		embedding.PerLayer = &nn.PerLayerEmbedding{
			Table:      b.add(LayerEmbedding, nn.Table, "embed_tokens_per_layer", "per_layer_token_embd", k.InputVocab, width),
			Projection: b.matrix(LayerInput, "per_layer_model_projection", "per_layer_model_proj", width, b.Hidden),
			Norm:       b.norm(InnerNorm, "per_layer_projection_norm", "per_layer_proj_norm", k.InputWidth),
		}
	}
}

func (k *gemma4) writeGGUF(c *Config, w *keyWriter) {
	if k.WideMLPs {
		w.put("feed_forward_length", eachLayer(c.Layers, func(layer int) int32 { return int32(k.widthOf(c, layer)) }))
	}
	if k.KeysAreValues || k.GlobalKVHeads != c.KVHeads {
		w.put("attention.head_count_kv", eachLayer(c.Layers, func(layer int) int32 { return int32(k.headsOf(c, layer).KeyCount) }))
	}
	if k.HasExperts {
		w.count("expert_feed_forward_length", c.ExpertWidth)
	}
	w.put("final_logit_softcapping", c.logitSoftcap)
	w.count("attention.sliding_window", c.window)
	w.put("attention.sliding_window_pattern", c.windowed)
	w.count("attention.shared_kv_layers", k.Borrowers)
	w.count("embedding_length_per_layer_input", k.InputWidth)
	w.count("attention.key_length_swa", c.localHeadDim)
	w.count("attention.value_length_swa", c.localHeadDim)
	w.count("rope.dimension_count_swa", c.localHeadDim)
	w.put("rope.freq_base_swa", float32(c.LocalRope.Theta))
}

func (k *gemma4) readGGUF(r *keyReader, s *settings) {
	slides, kvHeads, last := r.byLayer("attention.sliding_window_pattern"), r.byLayer("attention.head_count_kv"), s.Layers-1
	k.LayerTypes = eachLayer(s.Layers, typeIf(func(layer int) bool { return slides(layer) != 0 }, slidingAttention))
	k.Activation, k.GlobalHeadDim, k.GlobalKVHeads = gemmaActivation, s.HeadDim, kvHeads(last)
	k.KeysAreValues = !r.layersWith("attn_v.weight")(slices.Index(k.LayerTypes, fullAttention))
	k.Borrowers, k.InputWidth = r.count("attention.shared_kv_layers"), r.count("embedding_length_per_layer_input")
	k.InputVocab = append(r.Shapes["per_layer_token_embd.weight"], s.Vocab)[0]
	k.Experts, k.ExpertsUsed, k.ExpertWidth = r.count("expert_count"), r.count("expert_used_count"), r.count("expert_feed_forward_length")
	width := r.byLayer("feed_forward_length")(0)
	k.HasExperts, k.WideMLPs = k.Experts > 0, width != s.FeedForward
	if limit := r.number("final_logit_softcapping"); limit != 0 {
		k.LogitSoftcap = new(float32(limit))
	}
	s.FeedForward, s.KVHeads = width, kvHeads(slices.Index(k.LayerTypes, slidingAttention))
	s.HeadDim, s.Window = r.count("attention.key_length_swa"), new(r.count("attention.sliding_window"))
	if dims := r.count("rope.dimension_count_swa"); dims != 0 && dims != s.HeadDim {
		r.err = unsupported(r.prefix+"rope.dimension_count_swa", dims)
	}
	s.ropeKeys = ropeKeys{Parameters: &Rope{
		Full:    r.proportionalRope(s.Theta),
		Sliding: &Rope{Kind: ropePlain, Theta: cmp.Or(r.number("rope.freq_base_swa"), 10000)},
	}}
}

// proportionalRope counts the pairs that the file's divisors let turn.
func (r *keyReader) proportionalRope(theta float64) *Rope {
	divisors := r.Tables[frequencyTable]
	turning := slices.Index(append(slices.Clip(divisors), standstill), standstill)
	if turning == 0 || len(slices.Compact(slices.Clone(divisors))) > 2 || divisors[0] != divisors[turning-1] {
		r.err = fmt.Errorf("this %s is not implemented for the family", frequencyTable)
		return nil
	}
	return &Rope{Kind: ropeShare, Theta: theta, Partial: float64(turning) / float64(len(divisors)), Factor: float64(divisors[0])}
}

func (k *gemma4) spellOutForMLX(c *Config, language object) {
	c.spellOutAll(language)
	for _, key := range []string{"rope_scaling", "rope_theta", "rope_local_base_freq", "partial_rotary_factor", "per_layer_config"} {
		delete(language, key)
	}
	maps.Copy(language, objectOf(k))
	language["head_dim"], language["sliding_window"] = c.localHeadDim, c.window
	language["rope_parameters"] = object{fullAttention: objectOf(c.Rope), slidingAttention: objectOf(c.LocalRope)}
}
