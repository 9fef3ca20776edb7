package arch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/nn"
)

// A builder composes a config's tower, and lists each tensor that a block is given.
// Blocks are asked for by Llama's names, which the family's naming changes.
type builder struct {
	*Config
	layer                      int
	prefix                     string // of the layer's names in Hugging Face
	need                       Need
	names, ggufNames, mlxNames *strings.Replacer
	// Layers share these, and so a device's tables. A family may make one for its queries.
	rope, localRope, queryRope *nn.Rope

	listed  []*Entry
	entryOf map[*nn.Param]*Entry
	// Where layers share keys: those so far that have their own, and those of them that others use.
	attentions, lenders []*nn.Attention
}

func newBuilder(c *Config) *builder {
	f := c.Family
	return &builder{
		Config: c, entryOf: map[*nn.Param]*Entry{}, rope: c.Rope.table(),
		names: strings.NewReplacer(f.names...), ggufNames: strings.NewReplacer(f.ggufNames...), mlxNames: strings.NewReplacer(f.mlxNames...),
	}
}

func (c *Config) build() {
	b := newBuilder(c)
	if b.localRope, c.routers = cmp.Or(c.LocalRope.table(), b.rope), nil; orZero(orZero(c.wrapper).eye).cut == Whole {
		c.Rope.interleaveAxes(b.rope)
	}
	layers := make([]nn.Layer, c.Layers)
	for layer := range layers {
		b.enter(layer, fmt.Sprintf("layers.%d.", layer))
		layers[layer] = c.variant.layer(b)
	}
	b.enter(NoLayer, "")
	embedding := &nn.Embedding{Tokens: b.add(Embedding, nn.Table, "embed_tokens", "token_embd", c.Vocab, c.Hidden), Scale: c.embeddingScale}
	head := b.head(embedding.Tokens)
	c.variant.finish(b, embedding)
	var projector *nn.Projector
	if c.Retrieval != nil {
		head, projector = nil, b.projector(head, embedding.Tokens)
	}
	c.Tower, c.index = nn.NewTower(c.Hidden, embedding, layers, head, projector), newIndex(b.ordered())
}

func (b *builder) enter(layer int, prefix string) { b.layer, b.prefix = layer, prefix }

func (b *builder) head(embedding *nn.Param) *nn.Head {
	head := &nn.Head{Weight: b.matrix(Head, "lm_head", "output", b.Vocab, b.Hidden), Scale: b.logitScale, Softcap: b.logitSoftcap}
	if !b.Family.encodes {
		head.Norm = b.norm(FinalNorm, cmp.Or(b.Family.finalNorm, "norm"), "output_norm", b.Hidden)
	}
	e, root := b.entryOf[head.Weight], b.mlxRoot()
	if b.wrapper != nil {
		root = olderNesting
	}
	e.Root, e.MLX.Name = orZero(b.wrapper).headRoot, root[:strings.LastIndexByte(root[:len(root)-1], '.')+1]+e.Path
	if b.TiedHead {
		e.Need, e.GGUF, e.MLX = Unused, Spelling{}, Spelling{}
		head.Weight, embedding.Kind = embedding, nn.Matrix
	}
	return head
}

func (b *builder) mlxRoot() string {
	if b.wrapper != nil {
		return cmp.Or(b.wrapper.mlxRoot, olderNesting)
	}
	return cmp.Or(b.Family.mlxRoot, "model.")
}

// path and ggufPath spell a name within the layer as the family does.
func (b *builder) path(name string) string { return b.names.Replace(b.prefix + name) }

func (b *builder) ggufPath(name string) string {
	if b.layer != NoLayer {
		name = fmt.Sprintf("blk.%d.%s", b.layer, name)
	}
	return b.ggufNames.Replace(name)
}

// addBare lists a tensor whose names are whole.
func (b *builder) addBare(role Role, kind nn.Kind, name, gguf string, shape ...int) *nn.Param {
	e := &Entry{Place: Place{Role: role, Layer: b.layer}, Param: nn.Param{Path: b.path(name), Shape: shape, Kind: kind}, Need: b.need}
	if e.Root = cmp.Or(b.Family.root, "model."); b.wrapper != nil {
		e.Root = b.wrapper.root
	}
	if strings.HasPrefix(e.Path, "mtp.") {
		e.Root = ""
	}
	e.HF, e.GGUF = e.Packed(), Spelling{Name: b.ggufPath(gguf), Shape: shape}
	if e.HF.Layout = released; b.need == Run && !b.Family.encodes {
		e.MLX = Spelling{Name: b.mlxRoot() + b.mlxNames.Replace(e.Path), Shape: shape, Layout: inMLX}
	}
	b.listed, b.entryOf[&e.Param] = append(b.listed, e), e
	return &e.Param
}

// add lists the weight of a module.
func (b *builder) add(role Role, kind nn.Kind, module, gguf string, shape ...int) *nn.Param {
	return b.addBare(role, kind, module+weightSuffix, gguf+weightSuffix, shape...)
}

func (b *builder) matrix(role Role, module, gguf string, shape ...int) *nn.Param {
	return b.add(role, nn.Matrix, module, gguf, shape...)
}

// biasIf gives some weights a bias each. Its entry is made last, when theirs are complete.
func biasIf(wanted bool, weights ...*nn.Param) {
	for _, w := range weights {
		if wanted && w != nil {
			w.Bias = new(nn.Param)
		}
	}
}

func (b *builder) norm(role Role, module, gguf string, width int) *nn.Norm {
	gain := b.add(role, nn.Gain, module, gguf, width)
	biasIf(b.centerNorms, gain)
	b.offset(gain, b.gainOffset)
	return &nn.Norm{Width: width, Gain: gain, Epsilon: b.epsilon, Center: b.centerNorms}
}

func (b *builder) offset(gain *nn.Param, offset float32) {
	e := b.entryOf[gain]
	if gain.Offset, e.GGUF.Offset = offset, offset; b.Family.mlxAddsOffsets {
		e.MLX.Offset = offset
	}
}

// bareNorm has no gain.
func (b *builder) bareNorm(width int) *nn.Norm {
	return &nn.Norm{Width: width, Scale: 1, Epsilon: b.epsilon}
}

func (b *builder) residual(before *nn.Norm, block nn.Block, after *nn.Norm) *nn.Residual {
	return &nn.Residual{Normed: nn.Normed{Before: before, Block: block, After: after}, Multiplier: b.residualScale}
}

func (b *builder) inputNorm() *nn.Norm {
	return b.norm(AttentionNorm, "input_layernorm", "attn_norm", b.Hidden)
}

// preNormed is the usual layer: a mixer and a feed-forward network, each after a norm.
func (b *builder) preNormed(mixer, feedForward nn.Block) nn.Layer {
	return nn.Layer{
		b.residual(b.inputNorm(), mixer, nil),
		b.residual(b.norm(FeedForwardNorm, "post_attention_layernorm", "ffn_norm", b.Hidden), feedForward, nil),
	}
}

// idle lists the tensors that compose asks for as ones that are not run.
func (b *builder) idle(compose func()) {
	defer func(need Need) { b.need = need }(b.need)
	b.need = Idle
	compose()
}

// joinIn has a format store some matrices under one name.
func (b *builder) joinIn(format func(*Entry) *Spelling, s Spelling, groups int, weights ...*nn.Param) {
	entries := make([]*Entry, len(weights))
	for i, w := range weights {
		entries[i] = b.entryOf[w]
	}
	for i, spelling := range join(s, groups, entries...) {
		*format(entries[i]) = spelling
	}
}

// These pick an entry's spelling in a format, or add one that is only read.
func inHF(e *Entry) *Spelling   { return &e.HF }
func inGGUF(e *Entry) *Spelling { return &e.GGUF }

func alsoInHF(e *Entry) *Spelling {
	e.alsoHF = append(e.alsoHF, Spelling{})
	return &e.alsoHF[len(e.alsoHF)-1]
}

func alsoInGGUF(e *Entry) *Spelling {
	e.alsoGGUF = append(e.alsoGGUF, Spelling{})
	return &e.alsoGGUF[len(e.alsoGGUF)-1]
}

// likeHF has MLX spell some tensors as Hugging Face does.
func (b *builder) likeHF(weights ...*nn.Param) {
	for _, w := range weights {
		if e := b.entryOf[w]; e.Need == Run {
			e.MLX = e.HF
			e.MLX.Name, e.MLX.Layout = b.mlxRoot()+e.HF.Name, inMLX
		}
	}
}

// ordered lists the entries by layer and role, each with its bias after it.
func (b *builder) ordered() (entries []*Entry) {
	stage := func(e *Entry) int {
		if e.Layer == NoLayer && e.Role >= FinalNorm {
			return 2 * maxCount
		}
		return e.Layer
	}
	slices.SortStableFunc(b.listed, func(x, y *Entry) int { return cmp.Or(stage(x)-stage(y), int(x.Role-y.Role)) })
	for order, e := range b.listed {
		e.Order, e.Name, entries = order, e.Root+e.Path, append(entries, e)
		if e.Param.Bias != nil {
			bias := e.biasEntry()
			e.Param.Bias, entries = &bias.Param, append(entries, bias)
		}
	}
	return entries
}
