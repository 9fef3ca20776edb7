package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// A unigram cuts a word into the pieces whose scores add up to the most.
type unigram struct {
	index        map[string]int32
	scores       []float32
	unknown      int32
	unknownScore float64
	longest      int
}

func newUnigram(d *definition) (*unigram, error) {
	const unknownPenalty = 10
	u := &unigram{index: indexTokens(d.tokens), scores: d.scores, longest: longestToken(d.tokens)}
	var known bool
	if u.unknown, known = u.index[d.options.UnknownToken]; !known {
		return nil, errors.New("the tokenizer's vocabulary lacks its unk_id")
	}
	for _, score := range d.scores {
		if score > addedScore {
			u.unknownScore = min(u.unknownScore, float64(score)-unknownPenalty)
		}
	}
	return u, nil
}

// A cut is the best way found to an offset, by its last piece.
type cut struct {
	score  float64
	length int
	id     int32
}

func (u *unigram) appendWord(ids []int32, word string) []int32 {
	best := make([]cut, len(word)+1)
	offer := func(from, to int, id int32, score float64) {
		if score += best[from].score; best[to].length == 0 || score > best[to].score {
			best[to] = cut{score, to - from, id}
		}
	}
	for from, r := range word {
		next := from + utf8.RuneLen(r)
		if _, known := u.index[word[from:next]]; !known {
			offer(from, next, u.unknown, u.unknownScore)
		}
		for to := next; to <= min(from+u.longest, len(word)); to++ {
			if to < len(word) && !utf8.RuneStart(word[to]) {
				continue
			}
			if id, known := u.index[word[from:to]]; known {
				offer(from, to, id, float64(u.scores[id]))
			}
		}
	}
	before := len(ids)
	for end := len(word); end > 0; end -= best[end].length {
		if id := best[end].id; id != u.unknown || len(ids) == before || ids[len(ids)-1] != id {
			ids = append(ids, id)
		}
	}
	slices.Reverse(ids[before:])
	return ids
}

func (d *definition) readUnigram(model map[string]gjson.Result) (err error) {
	if model["byte_fallback"].Bool() {
		return notImplemented("Unigram option", "byte_fallback")
	}
	d.kind, d.scores = Unigram, []float32{}
	for _, piece := range model["vocab"].ForEach {
		id, pair := len(d.tokens), piece.Array()
		if len(pair) != 2 || pair[1].Type != gjson.Number {
			return fmt.Errorf("piece %d is not a text and a score", id)
		}
		if err := d.setToken(int64(id), pair[0].Str); err != nil {
			return err
		}
		if d.scores[id] = float32(pair[1].Num); float64(id) == model["unk_id"].Num {
			d.options.UnknownToken = pair[0].Str
		}
	}
	return nil
}

const manySpaces = " {2,}"

func (t *Tokenizer) describeUnigram(v *Vocabulary) error {
	v.Model, v.Scores, v.Unknown = Unigram, t.scores, t.Find(t.options.UnknownToken)
	marksSpaces := false
	for i, step := range slices.Concat(t.normalizer.steps(), t.preTokenizer.steps()) {
		switch {
		case step.Type == "Precompiled" && i == 0:
			v.CharacterMap = step.CharacterMap
		case step.Type == "WhitespaceSplit", step.Type == "Strip", step.Pattern.Regex == manySpaces && (step.Content == " " || step.Content == spaceMark):
			v.SqueezesSpaces = true
		case step.Type == "Metaspace":
			marksSpaces = true
		default:
			return fmt.Errorf("GGUF cannot hold its step %s, so llama.cpp would tokenize wrongly; choose another target", step.Type)
		}
	}
	if !marksSpaces || v.Unknown == NoToken {
		return errors.New("GGUF holds only a Unigram tokenizer that marks spaces and has an unknown token; choose another target")
	}
	v.Types[v.Unknown] = Unknown
	return nil
}

func (v *Vocabulary) defineUnigram(d *definition) {
	d.kind, d.scores, d.options.UnknownToken = Unigram, extend(v.Scores, len(v.Tokens), 0), v.unknownText()
	if len(v.CharacterMap) > 0 {
		d.normalizer = &component{Type: "Precompiled", CharacterMap: v.CharacterMap}
	}
	d.preTokenizer = &component{Type: "Metaspace", Replacement: spaceMark, PrependScheme: "never"}
	if v.AddSpacePrefix || v.SqueezesSpaces {
		d.preTokenizer.PrependScheme = "always"
	}
	if v.SqueezesSpaces {
		d.preTokenizer = &component{Type: "Sequence", PreTokenizers: []*component{{Type: "WhitespaceSplit"}, d.preTokenizer}}
	}
}
