package arch

import (
	"cmp"
	"slices"

	"gqtui/internal/nn"
)

// heads returns the shape of the layer's attention.
func (b *builder) heads() nn.Heads {
	return nn.Heads{Count: b.Heads, KeyCount: b.KVHeads, KeyDim: b.HeadDim, ValueDim: b.HeadDim}
}

func (b *builder) isWindowed() bool { return b.layer < b.Layers && b.windowed[b.layer] }

// bareAttention lacks the matrices that give its queries, keys and values.
func (b *builder) bareAttention(heads nn.Heads) *nn.Attention {
	a := &nn.Attention{
		Attending: nn.Attending{Heads: heads, Scale: b.attentionScale, Softcap: b.attentionSoftcap}, QueryRope: b.rope, KeyRope: b.rope, BothWays: b.BothWays,
		Output: b.matrix(Output, "self_attn.o_proj", "attn_output", b.Hidden, heads.Count*heads.ValueDim),
	}
	if b.isWindowed() {
		a.Window, a.QueryRope, a.KeyRope = b.window, b.localRope, b.localRope
		if b.BothWays { // it is then centred on the token
			a.Window = b.window/2 + 1
		}
	}
	return a
}

// projection gives some heads of the queries, keys or values.
func (b *builder) projection(role Role, heads, dim int) *nn.Param {
	letter := map[Role]string{Query: "q", Key: "k", Value: "v"}[role]
	w := b.matrix(role, "self_attn."+letter+"_proj", "attn_"+letter, heads*dim, b.Hidden)
	if s := &b.entryOf[w].GGUF; b.Family.pairsNeighbours && role != Value {
		s.Period, s.Row = dim, func(row int) int { return row - row%dim + row%(dim/2)*2 + row%dim/(dim/2) }
	}
	biasIf(b.attentionBias, w)
	return w
}

func (b *builder) attention() *nn.Attention {
	a := b.bareAttention(b.heads())
	a.Query = b.projection(Query, a.Count, a.KeyDim)
	a.Key, a.Value = b.projection(Key, a.KeyCount, a.KeyDim), b.projection(Value, a.KeyCount, a.ValueDim)
	biasIf(b.attentionBias, a.Output)
	return a
}

func (b *builder) fusedAttention() *nn.Attention {
	a := b.bareAttention(b.heads())
	a.QKV = b.matrix(QKV, "self_attn.qkv_proj", "attn_qkv", (a.Count+2*a.KeyCount)*a.KeyDim, b.Hidden)
	return a
}

func (b *builder) queryNorm(dim int) *nn.Norm {
	return b.norm(QueryNorm, "self_attn.q_norm", "attn_q_norm", dim)
}
func (b *builder) keyNorm(dim int) *nn.Norm {
	return b.norm(KeyNorm, "self_attn.k_norm", "attn_k_norm", dim)
}

// normedAttention has a norm on each head of the queries and keys.
func (b *builder) normedAttention() *nn.Attention {
	a := b.attention()
	a.QueryNorm, a.KeyNorm = b.queryNorm(a.KeyDim), b.keyNorm(a.KeyDim)
	return a
}

// ungatedMLP takes its module's name, what ends its names in GGUF, and its shape with the last dimension left out.
func (b *builder) ungatedMLP(module, ending string, inputs int, shape ...int) *nn.MLP {
	last := len(shape) - 1
	return &nn.MLP{
		Up:         b.matrix(Up, module+".up_proj", "ffn_up"+ending, append(slices.Clone(shape), inputs)...),
		Down:       b.matrix(Down, module+".down_proj", "ffn_down"+ending, append(slices.Clone(shape[:last]), inputs, shape[last])...),
		Activation: b.activation,
	}
}

func (b *builder) biasedMLP() *nn.MLP {
	m := b.ungatedMLP("mlp", "", b.Hidden, b.FeedForward)
	biasIf(true, m.Up, m.Down)
	return m
}

func (b *builder) mlp(module, ending string, shape ...int) *nn.MLP {
	m := b.ungatedMLP(module, ending, b.Hidden, shape...)
	m.Gate = b.matrix(Gate, module+".gate_proj", "ffn_gate"+ending, m.Up.Shape...)
	return m
}

func (b *builder) denseMLP() *nn.MLP {
	m := b.mlp("mlp", "", b.FeedForward)
	biasIf(b.feedForwardBias, m.Gate, m.Up, m.Down)
	return m
}

// switchNames are mlx-lm's usual words for a stack of experts.
var switchNames = []string{".experts.", ".switch_mlp."}

// route returns a mixture of some experts, whose shares are a softmax over those chosen.
func (b *builder) route(router string, experts *nn.MLP) *nn.Mixture {
	m := &nn.Mixture{
		Router:  nn.Router{Weight: b.matrix(Router, router, "ffn_gate_inp", b.Experts, b.Hidden), Used: b.ExpertsUsed, Normalize: true, Scale: 1},
		Experts: *experts,
	}
	b.routers = append(b.routers, &m.Router)
	return m
}

func (b *builder) mixture() *nn.Mixture {
	m := b.route("mlp.gate", b.mlp("mlp.experts", "_exps", b.Experts, b.ExpertWidth))
	b.fuseExperts(alsoInHF, Spelling{Layout: inMemory}, b.prefix+"mlp.experts.", &m.Experts)
	*alsoInHF(b.entryOf[m.Weight]) = Spelling{Name: b.prefix + "mlp.gate.weight", Shape: m.Weight.Shape, Layout: inMemory}
	b.joinIn(alsoInGGUF, Spelling{Name: b.ggufPath("ffn_gate_up_exps.weight")}, 1, m.Experts.Gate, m.Experts.Up)
	return m
}

// fuseExperts spells experts as two bare tensors, with each one's gate above its up projection.
func (b *builder) fuseExperts(format func(*Entry) *Spelling, s Spelling, prefix string, m *nn.MLP) {
	s.Name = prefix + "gate_up_proj"
	b.joinIn(format, s, 1, m.Gate, m.Up)
	s.Name = prefix + "down_proj"
	b.joinIn(format, s, 1, m.Down)
}

// kernel is that of a depthwise convolution.
func (b *builder) kernel(module, gguf string, channels, width int) *nn.Param {
	w := b.add(Convolution, nn.Small, module, gguf, channels, width)
	e := b.entryOf[w]
	e.HF.Shape, e.MLX.Shape = []int{channels, 1, width}, []int{channels, width, 1}
	return w
}

func (b *builder) decay(module string, heads int) nn.Decay {
	d := nn.Decay{
		StepBias: b.addBare(Decay, nn.Small, module+".dt_bias", "ssm_dt.bias", heads),
		LogSpeed: b.addBare(Decay, nn.Small, module+".A_log", "ssm_a", heads),
	}
	e := b.entryOf[d.LogSpeed]
	e.GGUF.NegatedExp, e.Precise = true, true
	return d
}

func (b *builder) choiceBias(name string) *nn.Param {
	bias := b.addBare(Router, nn.Small, name, "exp_probs_b.bias", b.Experts)
	b.entryOf[bias].Precise = true
	return bias
}

// expertKeys count a mixture's experts, under either of transformers' words.
type expertKeys struct {
	LocalExperts int `json:"num_local_experts,omitempty"`
	Experts      int `json:"num_experts,omitempty"`
	ExpertsUsed  int `json:"num_experts_per_tok,omitempty"`
}

func (k expertKeys) setExperts(c *Config, width int) error {
	c.Experts, c.ExpertsUsed, c.ExpertWidth = cmp.Or(k.Experts, k.LocalExperts), k.ExpertsUsed, width
	return cmp.Or(
		inRange("num_experts", c.Experts, maxCount), inRange("num_experts_per_tok", c.ExpertsUsed, c.Experts),
		inRange("moe_intermediate_size", width, maxWidth),
	)
}

// localExperts and namedExperts read the same keys, for the families that use each word.
func (r *keyReader) localExperts() expertKeys {
	return expertKeys{LocalExperts: r.count("expert_count"), ExpertsUsed: r.count("expert_used_count")}
}

func (r *keyReader) namedExperts() expertKeys {
	return expertKeys{Experts: r.count("expert_count"), ExpertsUsed: r.count("expert_used_count")}
}

// writeRecurrence gives a recurrence's shape in the words that GGUF has from Mamba.
func (w *keyWriter) writeRecurrence(heads nn.Heads, kernel int) {
	w.count("ssm.conv_kernel", kernel)
	w.count("ssm.state_size", heads.KeyDim)
	w.count("ssm.group_count", heads.KeyCount)
	w.count("ssm.time_step_rank", heads.Count)
	w.count("ssm.inner_size", heads.Count*heads.ValueDim)
}

func (r *keyReader) readRecurrence() (heads nn.Heads, kernel int) {
	heads = nn.Heads{Count: r.count("ssm.time_step_rank"), KeyCount: r.count("ssm.group_count"), KeyDim: r.count("ssm.state_size")}
	heads.ValueDim = r.count("ssm.inner_size") / max(heads.Count, 1)
	return heads, r.count("ssm.conv_kernel")
}

// maxKernel is far above any real convolution's width.
const maxKernel = 64

func checkRecurrence(c *Config, heads nn.Heads, kernel int) error {
	err := cmp.Or(
		inRange("the recurrence's heads", heads.Count, min(maxCount, maxHeads/c.Layers)), inRange("its key heads or groups", heads.KeyCount, heads.Count),
		inRanges(maxCount, map[string]int{"its keys' size": heads.KeyDim, "its values' size": heads.ValueDim}), inRange("its kernel's width", kernel-1, maxKernel),
	)
	if err == nil && heads.Count%heads.KeyCount != 0 {
		return invalid("the recurrence's %d heads are not a multiple of its %d key heads or groups", heads.Count, heads.KeyCount)
	}
	return err
}
