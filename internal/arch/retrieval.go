package arch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"gqtui/internal/nn"
)

// A Retrieval describes a model that reads a text to give a vector, or a pair of texts to give a score.
type Retrieval struct {
	Pooling Pooling
	Dense   []Dense // after the pooling
	// Labels name a reranker's outputs. An embedder has none.
	Labels []string
	// Template, unless empty, joins a query and a passage for a decoder, whose two outputs are then its logits for yes and no.
	Template string
	Reading
}

// Reading is what sentence-transformers does around the model, and llama.cpp leaves to its caller.
type Reading struct {
	Normalize     bool   `json:"normalize,omitempty"`
	QueryPrompt   string `json:"query_prompt,omitempty"`
	PassagePrompt string `json:"passage_prompt,omitempty"`
	SkipsPrompt   bool   `json:"skips_prompt,omitempty"` // in the pooling
	Lowercase     bool   `json:"lowercase,omitempty"`
	MaxTokens     int    `json:"max_tokens,omitempty"`
}

// A Pooling says which tokens' outputs stand for a text. They are numbered as in GGUF.
type Pooling int

// The poolings.
const (
	Mean Pooling = iota + 1
	First
	Last
	ranking // GGUF's word for a reranker's
)

// A Dense is one of sentence-transformers' dense layers.
type Dense struct {
	Folder     string
	In, Out    int
	Bias, Tanh bool
}

// Name returns that of its matrix among a checkpoint's tensors.
func (d Dense) Name() string { return d.Folder + ".linear" + weightSuffix }

// VerdictName is that of the matrix which gives a decoder's logits for yes and no.
const VerdictName = "verdict" + weightSuffix

// Qwen3Reranker returns how Qwen3-Reranker is asked, in the words that it was trained with.
func Qwen3Reranker() Retrieval {
	return Retrieval{Pooling: Last, Labels: []string{"yes", "no"}, Template: "<|im_start|>system\nJudge whether the Document meets the requirements based on " +
		`the Query and the Instruct provided. Note that the answer can only be "yes" or "no".<|im_end|>` + "\n<|im_start|>user\n" +
		"<Instruct>: Given a web search query, retrieve relevant passages that answer the query\n<Query>: {query}\n<Document>: {document}<|im_end|>\n" +
		"<|im_start|>assistant\n<think>\n\n</think>\n\n"}
}

// Ranks reports whether the model is a reranker. The receiver may be nil.
func (r *Retrieval) Ranks() bool { return r != nil && r.Labels != nil }

// ScoreWeights returns what each of a reranker's outputs counts for in its score. Of two labels, the later is the relevant one.
func (r *Retrieval) ScoreWeights() []float32 {
	if r.Template != "" {
		return []float32{1, -1}
	}
	others := len(r.Labels) - 1
	return append(slices.Repeat([]float32{-1 / float32(max(others, 1))}, others), 1)
}

// Retrieve makes the model an embedder or a reranker.
func (c *Config) Retrieve(r Retrieval) error {
	width := c.Hidden
	for _, d := range r.Dense {
		if d.In != width || inRange("", d.Out, maxWidth) != nil {
			return invalid("its module %s maps %d values to %d, and is given %d", d.Folder, d.In, d.Out, width)
		}
		width = d.Out
	}
	c.Retrieval = &r
	c.build()
	return nil
}

// LongestText returns how many tokens of a text an embedder or a reranker reads.
func (c *Config) LongestText() int { return min(cmp.Or(c.Retrieval.MaxTokens, c.Context), c.Context) }

// projector ends a tower that has no use for its head.
func (b *builder) projector(head *nn.Head, embedding *nn.Param) *nn.Projector {
	p, r := &nn.Projector{Norm: head.Norm}, b.Retrieval
	if embedding.Kind = nn.Table; !b.TiedHead {
		e := b.entryOf[head.Weight]
		if e.Need, e.GGUF = Unused, (Spelling{}); r.Template != "" {
			e.Need = Idle // other runtimes read the verdict from it
		}
	}
	for i, d := range r.Dense {
		step := nn.Step{Weight: b.implied(nn.Matrix, d.Name(), fmt.Sprint("dense_", i+2), d.Out, d.In)}
		if biasIf(d.Bias, step.Weight); d.Tanh {
			step.Activation = new(nn.Tanh)
		}
		p.Steps = append(p.Steps, step)
	}
	if r.Template != "" {
		p.Steps = append(p.Steps, nn.Step{Weight: b.implied(nn.Small, VerdictName, "cls.output", len(r.Labels), b.Hidden)})
	} else if k, ok := b.variant.(interface{ classifier(*builder) []nn.Step }); ok && r.Ranks() {
		p.Steps = k.classifier(b)
	}
	return p
}

func (b *builder) implied(kind nn.Kind, name, gguf string, shape ...int) *nn.Param {
	w := b.addBare(Pooler, kind, name, gguf+weightSuffix, shape...)
	e := b.entryOf[w]
	e.Root, e.MLX, e.Implied = "", Spelling{}, true
	return w
}

const readingKey, rerankKey = "sentence_transformers.reading", "tokenizer.chat_template.rerank"

func (r *Retrieval) writeGGUF(c *Config, w *keyWriter) error {
	plain := func(d Dense) bool { return !d.Bias && !d.Tanh }
	switch {
	case r.SkipsPrompt && r.Pooling != Last && r.QueryPrompt+r.PassagePrompt != "":
		return errors.New("llama.cpp would pool the prompt too, which this model leaves out")
	case r.Dense == nil:
	case c.ggufName() != gemmaEmbedding || len(r.Dense) != 2 || !plain(r.Dense[0]) || !plain(r.Dense[1]) || r.Dense[1].Out != c.Hidden:
		return fmt.Errorf("llama.cpp would leave out its module %s, as it has dense layers only as EmbeddingGemma does", r.Dense[0].Folder)
	}
	for i, d := range r.Dense {
		w.count(fmt.Sprintf("dense_%d_feat_in", i+2), d.In)
		w.count(fmt.Sprintf("dense_%d_feat_out", i+2), d.Out)
	}
	pooling := r.Pooling
	if r.Ranks() {
		pooling = ranking
		w.put("classifier.output_labels", r.Labels)
	}
	if w.count("pooling_type", int(pooling)); c.BothWays {
		w.put("attention.causal", false)
	}
	if r.Template != "" {
		w.keys = append(w.keys, KeyValue{rerankKey, r.Template})
	}
	reading, err := json.Marshal(r.Reading)
	w.keys = append(w.keys, KeyValue{readingKey, string(reading)})
	return err
}

// readRetrieval leaves a model that generates text as it is.
func (r *keyReader) readRetrieval(c *Config) error {
	found := Retrieval{Pooling: Pooling(r.count("pooling_type")), Reading: Reading{Normalize: true}}
	if c.BothWays {
		r.numbers("attention.causal")
	} else if found.Pooling == 0 {
		return nil
	}
	if text, ok := r.Metadata[readingKey].(string); ok {
		if found.Normalize = false; json.Unmarshal([]byte(text), &found.Reading) != nil || found.MaxTokens < 0 {
			return invalid("%s is damaged", readingKey)
		}
	}
	r.read = append(r.read, "classifier.output_labels")
	found.Labels, _ = r.Metadata[r.prefix+"classifier.output_labels"].([]string)
	switch template, _ := r.Metadata[rerankKey].(string); {
	case r.has("cls.output.weight") && c.Family.encodes:
		if found.Pooling = First; len(found.Labels) == 0 {
			found.Labels = []string{"LABEL_0"}
		}
	case r.has("cls.output.weight") && template != "" && len(found.Labels) == 2:
		found.Pooling, found.Template = Last, template
	case found.Pooling >= ranking:
		return unsupported(r.prefix+"pooling_type", int(found.Pooling))
	default:
		found.Pooling, found.Labels = cmp.Or(found.Pooling, Mean), nil
	}
	for i := 2; i <= 3; i++ {
		if shape := r.Shapes[fmt.Sprintf("dense_%d.weight", i)]; len(shape) == 2 {
			found.Dense = append(found.Dense, Dense{Folder: fmt.Sprint(i, "_Dense"), In: shape[1], Out: shape[0]})
		}
	}
	return c.Retrieve(found)
}
