package arch

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gqtui/internal/nn"
)

// These follow transformers' models/bert and xlm_roberta. GGUF has one architecture for both.
var (
	_ = register[bert](encoder(Family{
		Name: "bert", Class: "BertModel", About: "BERT: embedders and rerankers, such as MiniLM, E5 and BGE",
		naming: naming{root: "bert."},
	}))
	_ = register[xlmRoberta](encoder(Family{
		Name: "xlm-roberta", Class: "XLMRobertaModel", About: "XLM-RoBERTa: the same, with positions that start after the padding's",
		naming: naming{root: "roberta."}, isInGGUF: func(*keyReader) bool { return false },
	}))
)

// spareInEncoders begin the names of what only pre-training reads, and of cached ranges.
var spareInEncoders = []string{"cls.", "lm_head.", "pooler.", "embeddings.position_ids", "embeddings.token_type_ids"}

func encoder(f Family) Family {
	f.GGUF, f.encodes, f.learnsPositions, f.activation = "bert", true, true, nn.ExactGELU
	f.defaults = `{"layer_norm_eps": 1e-12, "max_position_embeddings": 512, "hidden_act": "gelu", "type_vocab_size": 2, "tie_word_embeddings": true}`
	f.fixed = object{"position_embedding_type": "absolute", "is_decoder": false, "add_cross_attention": false}
	f.names = []string{
		"layers.", "encoder.layer.", "embed_tokens", "embeddings.word_embeddings", "self_attn.q_proj", "attention.self.query",
		"self_attn.k_proj", "attention.self.key", "self_attn.v_proj", "attention.self.value", "self_attn.o_proj", "attention.output.dense",
		"mlp.up_proj", "intermediate.dense", "mlp.down_proj", "output.dense",
	}
	return f
}

// Encodes reports whether a family reads both ways, and writes nothing.
func (f *Family) Encodes() bool { return f.encodes }

// encoderKeys are those of every family that is like BERT.
type encoderKeys struct {
	decoder
	Epsilon float64 `json:"layer_norm_eps,omitempty"`
	Types   int     `json:"type_vocab_size,omitempty"`
}

func (k *encoderKeys) rename(s *settings) { s.Epsilon, s.KVHeads, s.HeadDim = k.Epsilon, 0, 0 }

func (k *encoderKeys) configure(c *Config, _ *settings) error {
	c.centerNorms, c.BothWays, c.Retrieval = true, true, &Retrieval{Pooling: Mean}
	return inRange("type_vocab_size", k.Types, maxCount)
}

// postNormed is a layer whose norms come after each sum.
func (b *builder) postNormed(attention, feedForward nn.Block, first, second string) nn.Layer {
	layer := nn.Layer{b.residual(nil, attention, nil), b.residual(nil, feedForward, nil)}
	layer[0].Post = b.norm(PostAttentionNorm, first, "attn_output_norm", b.Hidden)
	layer[1].Post = b.norm(PostFeedForwardNorm, second, "layer_output_norm", b.Hidden)
	return layer
}

func (k *encoderKeys) embed(b *builder, embedding *nn.Embedding, norm string) {
	embedding.Types = b.add(Positions, nn.Small, "embeddings.token_type_embeddings", "token_types", k.Types, b.Hidden)
	embedding.Norm = b.norm(OtherNorm, norm, "token_embd_norm", b.Hidden)
}

func (k *encoderKeys) writeGGUF(_ *Config, w *keyWriter) {
	w.keys = append(w.keys, KeyValue{"tokenizer.ggml.token_type_count", uint32(k.Types)})
}

func (k *encoderKeys) readGGUF(r *keyReader, s *settings) {
	if k.Epsilon, k.Types = r.number("attention.layer_norm_epsilon"), 1; len(r.Shapes["token_types.weight"]) == 2 {
		k.Types = r.Shapes["token_types.weight"][0]
	}
	s.AttentionBias, s.KVHeads, s.HeadDim = false, 0, 0
}

type bert struct {
	encoderKeys
	Labels map[string]string `json:"id2label,omitempty"`
	// What sentence-transformers does to a score keeps the ranking.
	ScoreActivation any `json:"sbert_ce_default_activation_function,omitempty"`

	lacksPooler bool // as llama.cpp's converter leaves a reranker
}

func (k *bert) configure(c *Config, s *settings) error {
	c.attentionBias = true
	return k.encoderKeys.configure(c, s)
}

func (*bert) layer(b *builder) nn.Layer {
	return b.postNormed(b.attention(), b.biasedMLP(), "attention.output.LayerNorm", "output.LayerNorm")
}

func (k *bert) finish(b *builder, embedding *nn.Embedding) {
	k.embed(b, embedding, "embeddings.LayerNorm")
	embedding.Positions = b.add(Positions, nn.Table, "embeddings.position_embeddings", "position_embd", b.firstPlace+b.Context, b.Hidden)
	s := &b.entryOf[embedding.Positions].GGUF
	embedding.FirstPlace, s.FirstRow, s.Shape = b.firstPlace, b.firstPlace, []int{b.Context, b.Hidden}
}

// labels lists them by their numbers. transformers assumes two.
func (k *bert) labels() (labels []string) {
	numbered := func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }
	for _, number := range slices.SortedFunc(maps.Keys(k.Labels), numbered) {
		labels = append(labels, k.Labels[number])
	}
	if labels == nil {
		return []string{"LABEL_0", "LABEL_1"}
	}
	return labels
}

func (k *bert) classifier(b *builder) []nn.Step {
	return k.classifierOf(b, "pooler.dense", "classifier")
}

func (k *bert) classifierOf(b *builder, pooler, last string) (steps []nn.Step) {
	if !k.lacksPooler {
		steps = append(steps, nn.Step{Weight: b.matrix(Pooler, pooler, "cls", b.Hidden, b.Hidden), Activation: new(nn.Tanh)})
	}
	steps = append(steps, nn.Step{Weight: b.add(Pooler, nn.Small, last, "cls.output", len(b.Retrieval.Labels), b.Hidden)})
	for _, step := range steps {
		if biasIf(true, step.Weight); strings.HasPrefix(step.Weight.Path, "classifier") { // the classifier lies beside the model
			b.entryOf[step.Weight].Root = ""
		}
	}
	return steps
}

func (k *bert) readGGUF(r *keyReader, s *settings) {
	k.encoderKeys.readGGUF(r, s)
	k.lacksPooler, s.Activation, s.Theta, k.Labels = !r.has("cls.weight"), "gelu", 0, map[string]string{}
	labels, _ := r.Metadata[r.prefix+"classifier.output_labels"].([]string)
	for number, label := range labels {
		k.Labels[strconv.Itoa(number)] = label
	}
}

type xlmRoberta struct {
	bert
	Padding *int `json:"pad_token_id,omitempty"`
}

func (k *xlmRoberta) configure(c *Config, s *settings) error {
	padding := *cmp.Or(k.Padding, new(1))
	c.firstPlace, c.Context = padding+1, c.Context-padding-1
	return cmp.Or(inRange("pad_token_id, plus 1,", c.firstPlace, maxCount), k.bert.configure(c, s))
}

func (k *xlmRoberta) classifier(b *builder) []nn.Step {
	return k.classifierOf(b, "classifier.dense", "classifier.out_proj")
}
