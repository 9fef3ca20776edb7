package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Vocabulary returns the tokenizer as a GGUF of an architecture stores it, with a
// token for each of the embedding table's rows.
func (t *Tokenizer) Vocabulary(architecture string, rows int) (*Vocabulary, error) {
	if t.Len() > rows && slices.ContainsFunc(t.tokens[rows:], t.needsRow) {
		return nil, fmt.Errorf("the tokenizer has %d tokens but the embedding table has only %d rows; "+
			"use the model's own tokenizer, or resize the embeddings", t.Len(), rows)
	}
	if rows > maxTokens {
		return nil, fmt.Errorf("the embedding table has %d rows, over the limit of %d tokens", rows, maxTokens)
	}
	v, err := t.vocabulary(architecture)
	if err != nil {
		return nil, err
	}
	v.pad(rows)
	for _, id := range []*int32{&v.Padding, &v.Mask} {
		if int(*id) >= rows {
			*id = NoToken
		}
	}
	if t.source != nil || t.kind != "" {
		return v, nil
	}
	return v, t.placeStops(v)
}

// needsRow is false for what the model never sees: a token that a trainer added only to pad
// its batches, and the image placeholder of Gemma 3's text-only models.
func (t *Tokenizer) needsRow(token string) bool {
	isPadding := t.has(t.padding) && token == t.tokens[t.padding] && !slices.Contains(t.Stops(), t.padding) && !strings.Contains(t.template, token)
	return !isPadding && token != "<image_soft_token>"
}

// checkNormalizers refuses those that llama.cpp would not apply. Older builds ignore NFC too, but nearly all text comes in it.
func (t *Tokenizer) checkNormalizers() error {
	for _, step := range t.normalizer.steps() {
		marksSpaces := step.Prepend == spaceMark || step.Pattern.String == " " && step.Content == spaceMark
		if step.Type != "NFC" && (t.pipeline.byteLevel || !marksSpaces) {
			return fmt.Errorf("GGUF cannot hold its normalizer %s, so llama.cpp would tokenize wrongly; choose another target", step.Type)
		}
	}
	return nil
}

func (t *Tokenizer) vocabulary(architecture string) (*Vocabulary, error) {
	if t.source != nil {
		return new(*t.source), nil
	}
	v := &Vocabulary{
		Tokens: t.tokens, Types: t.tokenTypes(), Template: t.template, NamedTemplates: t.namedTemplates,
		BOS: t.bos, EOS: t.eos, EOT: NoToken, EOM: NoToken, Unknown: t.unknown, Padding: t.padding, Mask: t.mask, Separator: NoToken,
		AddBOS: t.addBOS, AddEOS: t.addEOS, AddSpacePrefix: t.pipeline.spacePrefix, CleanSpaces: t.cleanSpaces,
		NFC: t.pipeline.byteLevel && len(t.normalizer.steps()) > 0,
	}
	if t.addEOS && len(t.between) > 0 {
		v.Separator, v.AddSeparator = t.between[len(t.between)-1], len(t.between) > 1
	}
	switch err := t.checkNormalizers(); {
	case t.kind == WordPiece:
		return v, t.describeWordPiece(v)
	case t.kind == Unigram:
		return v, t.describeUnigram(v)
	case err != nil:
		return nil, err
	case t.pipeline.byteLevel:
		return v, t.describeByteLevel(v, architecture)
	case architecture == Gemma4 && t.fitsGemma4():
		t.describeGemma4(v)
		return v, nil
	case t.options.ByteFallback:
		t.describeSentencePiece(v)
		return v, nil
	}
	return nil, errors.New("GGUF cannot hold this tokenizer, which has neither byte-level tokens nor byte fallback; choose another target")
}

func (t *Tokenizer) tokenTypes() []TokenType {
	types := slices.Repeat([]TokenType{Normal}, t.Len())
	for _, token := range t.added {
		within := func(open, end string) bool {
			return strings.HasPrefix(token.Content, open) && strings.HasSuffix(token.Content, end)
		}
		switch {
		case token.Special, within("<|", "|>"), within("<｜", "｜>"):
			types[token.ID] = Control
		// llama.cpp prints a user-defined token as it is spelled, so Gemma's runs of spaces must stay normal.
		case t.pipeline.byteLevel || !strings.Contains(token.Content, spaceMark):
			types[token.ID] = UserDefined
		}
	}
	for id, token := range t.tokens {
		if _, ok := byteValue(token); ok && !t.pipeline.byteLevel {
			types[id] = Byte
		}
	}
	return types
}

func (t *Tokenizer) describeByteLevel(v *Vocabulary, architecture string) error {
	v.Model, v.Pre = ByteLevel, t.splittingNameIn(architecture)
	if v.Pre == "" || v.AddSpacePrefix {
		return errors.New("tokenizer.json splits words in a way that has no known name in llama.cpp, " +
			"so a GGUF would be tokenized wrongly; choose another target")
	}
	if v.Pre == "glm4" {
		t.nameGLMTokens(v)
	}
	v.Merges = t.spelledMerges()
	return nil
}

func (t *Tokenizer) spelledMerges() []string {
	pairs := t.mergeList()
	merges := make([]string, len(pairs))
	for rank, pair := range pairs {
		merges[rank] = pair[0] + " " + pair[1]
	}
	return merges
}

// describeSentencePiece scores each token by the first merge that forms it,
// which keeps the order of the merges, unless the tokens came with scores.
func (t *Tokenizer) describeSentencePiece(v *Vocabulary) {
	v.Model, v.Pre = SentencePiece, "default"
	v.Scores = slices.Repeat([]float32{-float32(len(t.merges))}, t.Len())
	ids := indexTokens(t.tokens)
	for rank, pair := range slices.Backward(t.merges) {
		if id, ok := ids[pair[0]+pair[1]]; ok {
			v.Scores[id] = -float32(rank)
		}
	}
	copy(v.Scores, t.scores)
	if id, ok := ids[t.options.UnknownToken]; ok {
		v.Unknown, v.Types[id] = id, Unknown
	}
}

// pad copies the lists at the given length, and fills the ids that have no token.
func (v *Vocabulary) pad(rows int) {
	v.Tokens = extend(v.Tokens, rows, "")
	v.Types = extend(v.Types, rows, Normal)
	if len(v.Scores) > 0 {
		v.Scores = extend(v.Scores, rows, slices.Min(v.Scores))
	}
	for id, token := range v.Tokens {
		if token == "" {
			v.Tokens[id], v.Types[id] = paddingToken(id), Unused
		}
	}
}

func paddingToken(id int) string { return fmt.Sprintf("[PAD%d]", id) }

func extend[T any](list []T, length int, filler T) []T {
	list = list[:min(len(list), length)]
	return slices.Concat(list, slices.Repeat([]T{filler}, length-len(list)))
}

// placeStops fills GGUF's two places for stop tokens besides EOS. Tokens that
// llama.cpp knows by their text yield them to the others.
func (t *Tokenizer) placeStops(v *Vocabulary) error {
	others := slices.DeleteFunc(t.Stops(), func(id int32) bool { return id == v.EOS || int(id) >= len(v.Tokens) })
	slices.SortStableFunc(others, func(a, b int32) int {
		return cmp.Compare(slices.Index(stopTexts, v.Tokens[a]), slices.Index(stopTexts, v.Tokens[b]))
	})
	if len(others) > 2 && !slices.Contains(stopTexts, v.Tokens[others[2]]) {
		return fmt.Errorf("GGUF has places for three stop tokens, so llama.cpp would not stop at id %d; "+
			"take it out of eos_token_id in the configs, or choose another target", others[2])
	}
	others = append(others, NoToken, NoToken)
	v.EOT, v.EOM = others[0], others[1]
	return nil
}
