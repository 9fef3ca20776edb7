package llm

import (
	"errors"
	"slices"
	"strings"

	"github.com/clipperhouse/uax29/v2/sentences"

	"gqtui/internal/arch"
	"gqtui/internal/nn"
	"gqtui/internal/tokenizer"
)

// A Text is what an embedder or a reranker reads to give one output.
type Text struct {
	Tokens, types []int32
	unpooled      int // how many tokens at its start
}

// A Reader makes texts as a model's own library would.
type Reader struct {
	Config    *arch.Config
	Tokenizer *tokenizer.Tokenizer
	// Longest, unless 0, cuts texts shorter than the model would.
	Longest int
}

func (r Reader) longest() int {
	if r.Longest > 0 {
		return min(r.Longest, r.Config.LongestText())
	}
	return r.Config.LongestText()
}

// Query returns a text that is searched with.
func (r Reader) Query(text string) (Text, error) {
	return r.prompted(r.Config.Retrieval.QueryPrompt, text)
}

// Passage returns a text that is searched for.
func (r Reader) Passage(text string) (Text, error) {
	return r.prompted(r.Config.Retrieval.PassagePrompt, text)
}

func (r Reader) prompted(prompt, text string) (t Text, err error) {
	if text = prompt + text; r.Config.Retrieval.Lowercase {
		text, prompt = strings.ToLower(text), strings.ToLower(prompt)
	}
	if t.Tokens, err = r.Tokenizer.EncodeWithin(text, r.longest()); err == nil && len(t.Tokens) == 0 {
		err = errors.New("a text is empty")
	}
	if err == nil && prompt != "" && r.Config.Retrieval.SkipsPrompt {
		own, _ := r.Tokenizer.EncodeBare(prompt) // the whole has just been encoded
		t.unpooled = len(own)
		if _, added := r.Tokenizer.BOS(); added {
			t.unpooled++
		}
	}
	return t, err
}

// Pair returns what a reranker scores.
func (r Reader) Pair(query, passage string) (t Text, err error) {
	before, after, _ := strings.Cut(r.Config.Retrieval.Template, "{document}")
	if before == "" {
		t.Tokens, t.types, err = r.Tokenizer.EncodePair(query, passage, r.longest())
		return t, err
	}
	ending, _ := r.Tokenizer.EncodeBare(after) // the next call fails alike
	if t.Tokens, err = r.Tokenizer.EncodeBare(strings.Replace(before, "{query}", query, 1) + passage + after); len(t.Tokens) > r.longest() {
		t.Tokens = append(t.Tokens[:max(r.longest()-len(ending), 0)], ending...)
	}
	return t, err
}

// RankedTogether is how many passages a reranker's Trials give each query.
const RankedTogether = 10

// Trials makes texts to measure a model on. For a reranker, each run of passages is asked for by the start of its first.
func (r Reader) Trials(passages []string) (texts []Text, err error) {
	const queryWords = 8
	texts = make([]Text, len(passages))
	for i := 0; i < len(texts) && err == nil; i++ {
		if r.Config.Retrieval.Ranks() {
			words := strings.Fields(passages[i-i%RankedTogether])
			texts[i], err = r.Pair(strings.Join(words[:min(len(words), queryWords)], " "), passages[i])
		} else {
			texts[i], err = r.Passage(passages[i])
		}
	}
	return texts, err
}

// Passages cuts a file into texts: its lines, or its sentences if it has paragraphs. Each comes once.
func Passages(text string) (passages []string) {
	text, seen := strings.TrimSpace(text), map[string]bool{"": true}
	add := func(passage string) {
		if passage = strings.TrimSpace(passage); !seen[passage] {
			seen[passage], passages = true, append(passages, passage)
		}
	}
	if !strings.Contains(text, "\n\n") {
		for line := range strings.Lines(text) {
			add(line)
		}
		return passages
	}
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		for each := sentences.FromString(strings.Join(strings.Fields(paragraph), " ")); each.Next(); {
			add(each.Value())
		}
	}
	return passages
}

// Pack puts texts in order into sequences of at most so many tokens, unless one is longer. None attends to another.
func Pack(config *arch.Config, texts []Text, length int) (packed []nn.Sequence) {
	if slices.ContainsFunc(config.Tower.Layers, func(l nn.Layer) bool { return l.Footprint().State > 0 }) {
		length = 0 // a recurrence would carry one text into the next
	}
	for _, t := range texts {
		if packed == nil || len(packed[len(packed)-1].Tokens)+len(t.Tokens) > length {
			packed = append(packed, nn.Sequence{})
		}
		t.appendTo(&packed[len(packed)-1], config)
	}
	return packed
}

func (t Text) appendTo(s *nn.Sequence, config *arch.Config) {
	whole, embedding := nn.Span{From: len(s.Tokens), To: len(s.Tokens) + len(t.Tokens)}, config.Tower.Embedding
	for i := range t.Tokens {
		seen, kind := whole, int32(0)
		if !config.BothWays {
			seen.To = whole.From + i + 1
		}
		if t.types != nil && embedding.Types != nil && embedding.Types.Rows() > 1 {
			kind = t.types[i]
		}
		s.Spans, s.Types, s.Places = append(s.Spans, seen), append(s.Types, kind), append(s.Places, int32(i))
	}
	switch pooled := min(whole.From+t.unpooled, whole.To-1); config.Retrieval.Pooling {
	case arch.First:
		whole = nn.Span{From: pooled, To: pooled + 1}
	case arch.Last:
		whole.From = whole.To - 1
	default:
		whole.From = pooled
	}
	s.Tokens, s.Pooled = append(s.Tokens, t.Tokens...), append(s.Pooled, whole)
}
