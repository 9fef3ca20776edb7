package tokenizer

import (
	"fmt"
	"slices"
	"strings"
)

// stopTexts are the control tokens that llama.cpp stops at, whatever a file says.
var stopTexts = []string{
	"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|end|>", "<|endoftext|>", "<end_of_turn>", "<EOT>",
	"<eos>", "<｜end▁of▁sentence｜>", "<turn|>", "<|tool_response>", "<|return|>", "<|call|>",
}

// FromVocabulary returns the tokenizer that llama.cpp makes of a vocabulary,
// which must not change afterwards. One of a kind that is not implemented can
// still be exported to GGUF again; it fails when it is given text.
func FromVocabulary(v *Vocabulary) (*Tokenizer, error) {
	if err := v.check(); err != nil {
		return nil, err
	}
	t, err := newTokenizer(v.definition())
	if err != nil {
		return nil, err
	}
	known := func(id int32) int32 {
		if t.has(id) {
			return id
		}
		return NoToken
	}
	t.source, t.template, t.namedTemplates = v, v.Template, v.NamedTemplates
	t.bos, t.eos, t.unknown, t.padding = known(v.BOS), known(v.EOS), known(v.Unknown), known(v.Padding)
	t.mask = known(v.Mask)
	// llama.cpp gives Gemma 4 its BOS whatever the file says.
	t.addBOS, t.addEOS = (v.AddBOS || v.Model == Gemma4) && t.has(v.BOS), v.AddEOS && t.has(v.EOS)
	t.readPairing(v)
	for _, id := range []int32{v.EOS, v.EOT, v.EOM} {
		t.addStop(known(id))
	}
	for _, token := range t.added {
		if slices.Contains(stopTexts, token.Content) && !t.endsChannel(token) {
			t.addStop(token.ID)
		}
	}
	return t, nil
}

func (v *Vocabulary) check() error {
	count := len(v.Tokens)
	if count == 0 || count > maxTokens {
		return fmt.Errorf("the vocabulary has %d tokens; it needs 1 to %d", count, maxTokens)
	}
	if len(v.Types) > 0 && len(v.Types) != count || len(v.Scores) > 0 && len(v.Scores) != count {
		return fmt.Errorf("the vocabulary has %d tokens, but %d types and %d scores", count, len(v.Types), len(v.Scores))
	}
	return nil
}

func (v *Vocabulary) definition() definition {
	d := definition{tokens: slices.Clone(v.Tokens)}
	for id, kind := range v.Types {
		switch kind {
		case Control, Unknown, UserDefined:
			token := addedToken{ID: int32(id), Content: v.Tokens[id], Special: kind != UserDefined}
			token.StripRight = v.stripsAfter(token.Content)
			d.added = append(d.added, token)
		case Unused:
			d.tokens[id] = ""
		}
	}
	switch v.Model {
	case ByteLevel:
		v.defineByteLevel(&d)
	case SentencePiece:
		d.scores = extend(v.Scores, len(v.Tokens), 0)
		v.defineByteFallback(&d)
	case Gemma4:
		d.merges = v.mergePairs()
		v.defineByteFallback(&d)
	case WordPiece:
		v.defineWordPiece(&d)
	case Unigram:
		v.defineUnigram(&d)
	default:
		d.unusable = notImplemented("tokenizer.ggml.model", v.Model)
	}
	return d
}

// stripsAfter reports whether a special token swallows the white space after it.
func (v *Vocabulary) stripsAfter(token string) bool {
	name := strings.ToLower(v.ModelName)
	isPhi3 := strings.Contains(name, "phi-3") || strings.Contains(name, "phi3")
	return isPhi3 && token != "<unk>" && token != "<s>" && token != "<|endoftext|>"
}

func (v *Vocabulary) defineByteLevel(d *definition) {
	splitting := splittingNamed(v.Pre)
	if splitting == nil {
		d.preTokenizer, d.unusable = plainByteLevel(), notImplemented("tokenizer.ggml.pre", v.Pre)
		return
	}
	d.preTokenizer, d.options.IgnoreMerges = splitting.preTokenizer(), splitting.ignoreMerges
	d.merges = v.mergePairs()
	if v.NFC {
		d.normalizer = &component{Type: "NFC"}
	}
}

func (v *Vocabulary) mergePairs() [][2]string {
	pairs := make([][2]string, len(v.Merges))
	for rank, merge := range v.Merges {
		pairs[rank] = splitMerge(merge)
	}
	return pairs
}

func (v *Vocabulary) defineByteFallback(d *definition) {
	d.options = modelOptions{ByteFallback: true, FuseUnknown: true, UnknownToken: v.unknownText()}
	replace := &component{Type: "Replace", Content: spaceMark}
	replace.Pattern.String = " "
	d.normalizer = replace
	if v.AddSpacePrefix {
		d.normalizer = &component{Type: "Sequence", Normalizers: []*component{{Type: "Prepend", Prepend: spaceMark}, replace}}
	}
}
