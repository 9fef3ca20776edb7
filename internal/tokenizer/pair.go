package tokenizer

import (
	"errors"
	"slices"
)

// A pairing is how two texts are joined, within the tokens that go around one.
type pairing struct {
	between    []int32
	secondType int32
}

// EncodeWithin is Encode with the text cut, so that there are at most so many tokens.
func (t *Tokenizer) EncodeWithin(text string, most int) ([]int32, error) {
	ids, err := t.EncodeBare(text)
	return t.framed(ids[:min(len(ids), max(most-len(t.framed(nil)), 0))]), err
}

// EncodePair joins two texts as a reranker reads them, and gives each token's type. The longer is cut first.
func (t *Tokenizer) EncodePair(first, second string, most int) (ids, types []int32, err error) {
	a, errFirst := t.EncodeBare(first)
	b, errSecond := t.EncodeBare(second)
	room := max(most-len(t.framed(t.between)), 0)
	if half := room / 2; len(a) <= len(b) {
		a = a[:min(len(a), half)]
	} else {
		b = b[:min(len(b), half)]
	}
	a = a[:min(len(a), max(room-len(b), room/2))]
	b = b[:min(len(b), room-len(a))]
	ids = t.framed(slices.Concat(a, t.between, b))
	types = slices.Repeat([]int32{t.secondType}, len(ids))
	if firsts := len(a) + len(t.between); t.addBOS {
		clear(types[:firsts+1])
	} else {
		clear(types[:firsts])
	}
	return ids, types, errors.Join(errFirst, errSecond)
}

func (t *Tokenizer) framed(ids []int32) []int32 {
	if t.addBOS {
		ids = slices.Insert(slices.Clip(ids), 0, t.bos)
	}
	if t.addEOS {
		ids = append(slices.Clip(ids), t.eos)
	}
	return ids
}

// A templatePart is a special token or one of the texts, in a post-processor's template.
type templatePart struct {
	SpecialToken *struct{ ID string }
	Sequence     *struct {
		Type int32 `json:"type_id"`
	}
}

func (t *Tokenizer) readPairTemplate(step *component) {
	texts := 0
	for _, part := range step.Pair {
		switch {
		case part.Sequence != nil:
			texts, t.secondType = texts+1, min(max(part.Sequence.Type, 0), 1)
		case part.SpecialToken != nil && texts == 1:
			t.between = append(t.between, slices.DeleteFunc(slices.Clone(step.SpecialTokens[part.SpecialToken.ID].IDs), func(id int32) bool { return !t.has(id) })...)
		}
	}
}

// readSeparators reads the post-processors of BERT and RoBERTa, which name two tokens.
func (t *Tokenizer) readSeparators(step *component) error {
	named := func(token []any) int32 {
		text, _ := append(token, nil)[0].(string)
		return t.Find(text)
	}
	if t.bos, t.eos = named(step.First), named(step.Separator); t.bos == NoToken || t.eos == NoToken {
		return errors.New("the post-processor's cls or sep token is not in the vocabulary")
	}
	t.addBOS, t.addEOS, t.pairing = true, true, pairing{[]int32{t.eos}, 1}
	if step.Type == "RobertaProcessing" {
		t.pairing = pairing{[]int32{t.eos, t.eos}, 0}
	}
	return nil
}

// readPairing follows llama.cpp, which joins a pair by EOS and then a separator, if it adds them.
func (t *Tokenizer) readPairing(v *Vocabulary) {
	if v.Model == WordPiece && t.has(v.Separator) {
		t.eos, t.addEOS, t.pairing = v.Separator, true, pairing{[]int32{v.Separator}, 1}
		return
	}
	if t.addEOS {
		t.between = append(t.between, t.eos)
	}
	if v.AddSeparator && t.has(v.Separator) {
		t.between = append(t.between, v.Separator)
	}
}
