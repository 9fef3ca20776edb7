// Package tokenizer turns text into token ids and back. It implements byte-level and
// SentencePiece-style BPE, WordPiece and Unigram, read from a folder's files or from a
// GGUF vocabulary, and renders chat templates.
package tokenizer

import (
	"strings"
	"sync"
)

// maxTokens bounds the ids of a vocabulary, at eight times the largest in use.
const maxTokens = 1 << 21

// A Tokenizer is immutable and safe for concurrent use.
type Tokenizer struct {
	definition
	pipeline pipeline
	isAdded  map[int32]bool
	pairing

	bos, eos, unknown, padding, mask int32
	cleanSpaces                      *bool
	modelType                        string // from config.json
	addBOS, addEOS                   bool
	stops                            []int32
	aroundTurns                      func() ([]string, error) // rendered once, as that starts a process
	thinkingSwitches                 func() ([]thinkingSwitch, error)
	template                         string
	namedTemplates                   map[string]string

	generates, droppedEOS bool // see ForGenerating

	source *Vocabulary // set if it came from GGUF

	// An export needs no lookup tables, so they wait for the first text.
	model func() (model, error)
}

// A model is a *bpe, or a wordModel.
type model any

// A wordModel cuts each word by itself.
type wordModel interface {
	appendWord(ids []int32, word string) []int32
}

func (t *Tokenizer) newModel() (model, error) {
	switch t.kind {
	case WordPiece:
		return newWordPiece(&t.definition)
	case Unigram:
		return newUnigram(&t.definition)
	}
	return newBPE(&t.definition, t.pipeline.byteLevel)
}

func newTokenizer(d definition) (*Tokenizer, error) {
	t := &Tokenizer{definition: d, isAdded: make(map[int32]bool, len(d.added))}
	for _, token := range d.added {
		t.isAdded[token.ID] = true
		if err := t.setToken(int64(token.ID), token.Content); err != nil {
			return nil, err
		}
	}
	var err error
	t.pipeline, err = newPipeline(&t.definition)
	t.model = sync.OnceValues(t.newModel)
	t.aroundTurns = sync.OnceValues(func() ([]string, error) { return t.textAround(plainTurns) })
	t.thinkingSwitches = sync.OnceValues(t.findThinkingSwitches)
	return t, err
}

// Len returns one more than the highest token id.
func (t *Tokenizer) Len() int { return len(t.tokens) }

// BOS returns the token that begins a sequence, or NoToken, and whether Encode adds it.
func (t *Tokenizer) BOS() (id int32, added bool) { return t.bos, t.addBOS }

// Encode tokenizes text, between BOS and EOS if the tokenizer adds them.
// Special tokens that are spelled out in the text get their ids.
func (t *Tokenizer) Encode(text string) ([]int32, error) {
	ids := make([]int32, 0, len(text)/4+2)
	if t.addBOS {
		ids = append(ids, t.bos)
	}
	ids, err := t.appendText(ids, text)
	if err != nil {
		return nil, err
	}
	if t.addEOS {
		ids = append(ids, t.eos)
	}
	return ids, nil
}

// EncodeBare is Encode with no BOS or EOS added.
func (t *Tokenizer) EncodeBare(text string) ([]int32, error) { return t.appendText(nil, text) }

func (t *Tokenizer) appendText(ids []int32, text string) ([]int32, error) {
	model, err := t.model()
	if err != nil {
		return nil, err
	}
	text = strings.ToValidUTF8(text, "\uFFFD")
	if words, ok := model.(wordModel); ok {
		err = t.pipeline.run(text, func(word string) { ids = words.appendWord(ids, word) }, func(id int32) { ids = append(ids, id) })
		return ids, err
	}
	merger := newMerger(model.(*bpe), ids)
	err = t.pipeline.run(text, merger.addWord, merger.addToken)
	return merger.ids, err
}
